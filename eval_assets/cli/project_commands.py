"""Starting a project, and opening Dagster on it."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from eval_assets.cli.shared import show


def init(
    github: Annotated[bool, typer.Option("--github", help="Also write a GitHub Actions workflow.")] = False,
    install: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Where the workflow gets eval-assets: a URL, a wheel or a folder."),
    ] = None,
) -> None:
    """Write a starter project here. It runs with no key."""
    from eval_assets.starter.writing import write_starter

    if install is not None and not github:
        raise typer.BadParameter("--install is for the workflow. Add --github.")
    for name in write_starter(Path.cwd()):
        show(f"Wrote {name}")
    if github:
        from eval_assets.starter.workflow import write_workflow

        for line in write_workflow(Path.cwd(), install):
            show(line)
    show("Next: eval-assets run")


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to make the demo's repository.")] = Path(
        "eval-assets-demo"
    ),
) -> None:
    """Score a help desk on local models: a baseline, a harmful change and its fix."""
    from eval_assets.demo.story import tell_story

    tell_story(folder)


def dagster(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000) -> None:
    """Open Dagster's UI on this project."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.defs.instance import dagster_home, open_instance

    with open_session() as session:
        open_instance(session.store.path).dispose()
        settings = {
            "DAGSTER_HOME": dagster_home(session.store.path),
            "EVAL_ASSETS_PROJECT": session.workspace.root,
            "EVAL_ASSETS_STORE": session.store.path,
        }
    command = [sys.executable, "-m", "dagster", "dev", "-m", "eval_assets.definitions"]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    # Dagster treats SIGTERM as it finds SIGINT treated, and a shell starts a background job with that ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(
        sys.executable, [*command, *address], {**os.environ, **{k: str(v) for k, v in settings.items()}}
    )
