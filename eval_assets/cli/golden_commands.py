"""Filling a golden set, checking it, and reading its versions."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_assets.cli.shared import AsJson, OneSuite, add_commands, print_json, show
from eval_assets.errors import ExitCode, InputError

if TYPE_CHECKING:
    from eval_assets.config.project import Project

KINDS_HELP = (
    "instruction-override, off-topic, false-premise, empty, very-long or other-languages. Repeatable."
)
FORMATS_HELP = "promptfoo, openai-evals, deepeval, inspect or langfuse. Detected by default."


def templates(
    suite: OneSuite = None,
    only: Annotated[list[str] | None, typer.Option(metavar="KIND", help=KINDS_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Add model-written adversarial and edge cases that suit any assistant."""
    from eval_assets.golden.destination import Destination
    from eval_assets.golden.templates import add_templates
    from eval_assets.reports.figures import counted

    destination = Destination.of_suite(*_project_and(suite))
    added, present = add_templates(destination, only or [])
    if as_json:
        print_json({"file": destination.name, "added": [case.id for case in added]})
    else:
        show(
            f"Added {counted(len(added), 'model-written case')} to {destination.name}; {present} already there."
        )


def diff(
    suite: OneSuite = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Defaults to the merge base.")] = None,
    to: Annotated[str | None, typer.Option(metavar="REF", help="Defaults to the working tree.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the cases that were added, removed and edited."""
    from eval_assets.golden.describing import difference_lines
    from eval_assets.golden.differences import Difference
    from eval_assets.golden.history import compared

    project, name = _project_and(suite)
    before, after = compared(project, name, base, to)
    difference = Difference.between(before, after)
    old, new = (golden.version if golden else None for golden in (before, after))
    if as_json:
        print_json({"suite": name, "base_version": old, "version": new, **difference.to_json()})
    else:
        show(
            f"{name}: {old or 'no version'} to {new or 'no version'}", "\n".join(difference_lines(difference))
        )


def log(suite: OneSuite = None, as_json: AsJson = False) -> None:
    """List the commits that changed the set's content, newest first."""
    from eval_assets.golden.describing import revision_lines
    from eval_assets.golden.history import revisions

    project, name = _project_and(suite)
    found = revisions(project.workspace, name)
    if as_json:
        print_json({"suite": name, "versions": [revision.to_json() for revision in found]})
    else:
        show(
            "\n".join(line for each in found for line in revision_lines(each))
            or "No version is committed yet."
        )


def check(suite: OneSuite = None, as_json: AsJson = False) -> None:
    """Warn of empty buckets, duplicates, and answers that stand in the prompt."""
    from eval_assets.config.yardsticks import suite_golden
    from eval_assets.golden.describing import flaw_lines
    from eval_assets.golden.destination import prompt_template
    from eval_assets.golden.flaws import flaws_of

    project, name = _project_and(suite)
    flaws = flaws_of(suite_golden(project, name), prompt_template(project, name))
    if as_json:
        print_json({"suite": name, **asdict(flaws)})
    else:
        show(*flaw_lines(flaws))


def import_(
    file: Path,
    suite: Annotated[str | None, typer.Option(help="Defaults to the only suite.")] = None,
    tool: Annotated[str | None, typer.Option("--from", metavar="FORMAT", help=FORMATS_HELP)] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add to this file, with no project.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Add another tool's cases, and list what could not be carried over."""
    from eval_assets.golden.describing import import_lines
    from eval_assets.golden.destination import Destination
    from eval_assets.golden.importing.merging import import_file

    if out and suite:
        raise InputError("--suite and --out both say where the cases go. Give one.")
    destination = Destination(out, str(out)) if out else Destination.of_suite(*_project_and(suite))
    report = import_file(file, tool, destination)
    if as_json:
        print_json(asdict(report))
    else:
        show("\n".join(import_lines(report)))
    return ExitCode.DONE if report.added or report.already_there else ExitCode.BAD_INPUT


def _project_and(suite: str | None) -> "tuple[Project, str]":
    from eval_assets.config.locations import find_root
    from eval_assets.config.project import Project
    from eval_assets.git import workspace_of

    project = Project(workspace_of(find_root()), [])
    return project, project.only_suite(suite)


def register(feedback: typer.Typer, golden: typer.Typer) -> None:
    add_commands(golden, templates, diff, log, check, import_)
