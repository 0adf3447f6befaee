"""Starting a project."""

from typing import Annotated

import typer

from eval_assets.cli.common import show
from eval_assets.project.locations import starting_folder
from eval_assets.starter.writing import write_starter, write_workflow


def init(
    agent: Annotated[bool, typer.Option("--agent", help="Start with an agent that uses tools.")] = False,
    github: Annotated[bool, typer.Option("--github", help="Also write a GitHub Actions workflow.")] = False,
    install: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Where the workflow gets eval-assets: a URL, a wheel or a folder."),
    ] = None,
) -> None:
    """Write a starter project here. It runs with no key."""
    if install is not None and not github:
        raise typer.BadParameter("--install is for the workflow. Add --github.")
    for name in write_starter(starting_folder(), agent):
        show(f"Wrote {name}")
    if github:
        for line in write_workflow(starting_folder(), install):
            show(line)
    show(
        "Next: commit these files, push, and make the status `eval-assets` required."
        if github
        else "Next: eval-assets run"
    )
