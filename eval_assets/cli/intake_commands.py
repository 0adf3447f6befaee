"""Bringing events into the queue."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eval_assets.cli.shared import AsJson, OneSuite, add_commands, print_json, show
from eval_assets.errors import InputError

if TYPE_CHECKING:
    from eval_assets.feedback.intake import Intake

File = Annotated[Path, typer.Argument(help="JSON Lines, JSON, CSV or Parquet.")]
Suite = Annotated[str | None, typer.Option("--suite", metavar="SUITE", help="Defaults to the only suite.")]
Column = Annotated[list[str] | None, typer.Option(metavar="FIELD=NAME", help="Your name for a field.")]
REASONS_SHOWN = 5


def add(
    file: File,
    suite: Suite = None,
    column: Column = None,
    source: Annotated[str | None, typer.Option(help="For rows that name none. Default: thumbs_down.")] = None,
    origin: Annotated[str | None, typer.Option("--from", metavar="langfuse", help="Read traces.")] = None,
    scores: Annotated[Path | None, typer.Option(metavar="FILE", help="The traces' scores.")] = None,
    below: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LIMIT", help="Which scores are complaints.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Redact the events of a file, and queue the new ones."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.feedback.intake import add_batch, add_file
    from eval_assets.feedback.langfuse_traces import read_traces

    if origin and (origin.lower() != "langfuse" or column):
        raise InputError("--from takes only langfuse, whose columns need no --column.")
    if (scores or below) and not origin:
        raise InputError("--scores and --below are for traces. Add --from langfuse.")
    with open_session() as session:
        suite = session.project.only_suite(suite)
        if not origin:
            configured = session.project.settings(suite).feedback.columns
            intake = add_file(session.store, suite, file, str(file), configured, _columns(column), source)
            _report(intake, as_json, {}, [])
            return
        traces = read_traces(file, scores, _limits(below))
        intake = add_batch(session.store, suite, traces.batch, source)
    left_out = "Traces left out: {no_complaint} with no complaint, {unscored} with no score."
    more = {"left_out": sum(traces.left_out.values()), **traces.left_out, "rule": traces.rule}
    _report(intake, as_json, more, [left_out.format(**traces.left_out), traces.rule])


def set_aside(name: OneSuite = None, suite: Suite = None, as_json: AsJson = False) -> None:
    """List the rows that could not be added, and why."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.reports.terminal import grid

    with open_session() as session:
        found = session.store.feedback.rows_set_aside(session.project.only_suite(name or suite))
    rows = [(row.time.isoformat(timespec="seconds"), row.place, row.reason) for row in found]
    names = ["time", "place", "reason"]
    if as_json:
        print_json({"set_aside": [dict(zip(names, row, strict=True)) for row in rows]})
    else:
        show(grid(names, rows) if rows else "No row was set aside.")


def sample(
    log: File,
    suite: Suite = None,
    count: Annotated[int, typer.Option(min=1, help="How many rows to draw.")] = 50,
    seed: Annotated[int, typer.Option(help="The same seed draws the same rows.")] = 0,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Defaults to the input's length.")] = None,
    column: Column = None,
    as_json: AsJson = False,
) -> None:
    """Draw a stratified, redacted sample of a traffic log into the queue."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.feedback.sampling import sample_log

    with open_session() as session:
        suite = session.project.only_suite(suite)
        columns = {**session.project.settings(suite).feedback.columns, **_columns(column)}
        intake, strata = sample_log(session.store, suite, log, columns, count=count, seed=seed, by=by)
    lines = ["{name}: {sampled} of {rows}".format(**stratum) for stratum in strata]
    _report(intake, as_json, {"strata": strata, "ids": intake.ids}, lines)


def _pairs(typed: list[str] | None, form: str) -> dict[str, str]:
    pairs = [[part.strip() for part in pair.split("=", 1)] for pair in typed or []]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError(f"Write it as {form}.")
    return {pair[0]: pair[1] for pair in pairs}


def _columns(typed: list[str] | None) -> dict[str, str]:
    return _pairs(typed, "--column FIELD=NAME, such as --column input=question")


def _limits(typed: list[str] | None) -> dict[str, float]:
    form = "--below NAME=LIMIT, such as --below stars=3"
    try:
        return {name: float(limit) for name, limit in _pairs(typed, form).items()}
    except ValueError:
        raise InputError(f"Write it as {form}.") from None


def _report(intake: "Intake", as_json: bool, more: dict[str, Any], more_lines: list[str]) -> None:
    from eval_assets.reports.figures import snippet, some_of

    if as_json:
        counts = {name: value for name, value in vars(intake).items() if name != "ids"}
        print_json({**counts, "reasons": [vars(row) for row in intake.reasons], **more})
        return
    lines = [f"{intake.added} added, {intake.already_known} already known, {intake.set_aside} set aside."]
    lines += [f"{row.place}: {row.reason}" for row in intake.reasons[:REASONS_SHOWN]]
    if intake.set_aside > REASONS_SHOWN:
        lines.append("`eval-assets feedback set-aside` lists them all.")
    if intake.ignored_columns:
        lines.append(f"Columns not stored: {some_of(intake.ignored_columns)}.")
    show(*(snippet(line, 500) for line in [*lines, *more_lines]))


def register(feedback: typer.Typer, golden: typer.Typer) -> None:
    add_commands(feedback, add, set_aside)
    add_commands(golden, sample)
