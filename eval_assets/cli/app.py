"""The tree of commands."""

import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from eval_assets.cli import (
    cluster_commands,
    cost_commands,
    curation_commands,
    gate_commands,
    github_commands,
    golden_commands,
    intake_commands,
    judge_commands,
    project_commands,
    review_commands,
    run_commands,
    store_commands,
    ui_commands,
)
from eval_assets.cli.endings import interrupt_on_signals
from eval_assets.cli.shared import add_commands, new_group

app = new_group("Score LLM applications on a versioned golden set, and gate changes on the result.")
add_commands(app, project_commands.init, project_commands.demo)
add_commands(app, run_commands.run, run_commands.replay, run_commands.history, run_commands.sql)
add_commands(app, gate_commands.gate, gate_commands.power, cost_commands.cost, project_commands.dagster)
add_commands(app, ui_commands.ui)
add_commands(app, store_commands.fan_out, store_commands.worker, store_commands.prune)
app.add_typer(judge_commands.judge, name="judge")
app.add_typer(github_commands.github, name="github")
feedback = new_group("Bring in production failures, cluster them, and decide on them.")
golden = new_group("Grow and inspect golden sets.")
for commands in (intake_commands, cluster_commands, curation_commands, golden_commands):
    commands.register(feedback, golden)
app.add_typer(feedback, name="feedback")
app.add_typer(golden, name="golden")
app.add_typer(review_commands.review, name="review")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("eval-assets"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
    project: Annotated[
        Path | None,
        typer.Option("-C", "--project", exists=True, file_okay=False, help="Use the project in this folder."),
    ] = None,
) -> None:
    if project:
        os.environ["EVAL_ASSETS_PROJECT"] = str(project.resolve())


def main(arguments: Sequence[str] | None = None) -> None:
    app(arguments, prog_name="eval-assets")


def process_main() -> None:
    """`main`, in a process that is ours to tune."""
    # Loading libraries and holding a run's cases makes many objects and little garbage.
    gc.set_threshold(200_000, 30, 30)
    # At the default, each socket call of the event loop waits 5 ms while Dagster loads beside it.
    sys.setswitchinterval(0.0002)
    interrupt_on_signals()
    try:
        main()
    finally:
        gc.freeze()  # or Python would search them all for cycles on its way out
