"""The `gate` command, and the printing of a gate's reports."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from eval_assets.cli.common import AsJson, BudgetOption, EverySuite, print_json, show
from eval_assets.cli.report_files import Html, Junit, Markdown, write_reports
from eval_assets.cli.scoring import launching
from eval_assets.core.errors import ExitCode
from eval_assets.defs.workers import reach_workers
from eval_assets.gate.report import BAD_INPUT, EXIT_CODES, Outcome, gravest
from eval_assets.pipeline.planning import gate_plans
from eval_assets.pipeline.steps import gate_each
from eval_assets.project.opening import open_project, remember_outputs
from eval_assets.reports.gate_text import gate_json
from eval_assets.reports.terminal import gate_report

Base = Annotated[str | None, typer.Option(metavar="REF", help="Defaults to the default branch.")]
Shards = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Have the workers make the calls, in this many shards.")
]
Blame = Annotated[
    bool, typer.Option("--blame", help="If the change is held, find the edits that did the harm.")
]


def gate(
    suite: EverySuite = None,
    base: Base = None,
    blame: Blame = False,
    markdown: Markdown = None,
    junit: Junit = None,
    html: Html = None,
    shards: Shards = None,
    budget: BudgetOption = None,
    as_json: AsJson = False,
) -> int:
    """Compare the working tree with its merge base. Exit code 0 passes, 1 blocks, 3 waits for a review."""
    workers = reach_workers(shards, partial(typer.echo, err=True)) if shards else None
    project = open_project(reports=filter(None, (markdown, junit, html)))
    with (
        launching(budget) as launcher,
        gate_plans(launcher.store, project, suite, base, blames="held" if blame else "never") as plans,
    ):
        outcomes = gate_each(launcher.store, plans, replace(launcher, workers=workers).gate)
    outcomes = [replace(each, report=each.report.but(base_option=base)) for each in outcomes]
    return report_gates(outcomes, markdown, junit, html, as_json)


def report_gates(
    outcomes: Sequence[Outcome], markdown: Path | None, junit: Path | None, html: Path | None, as_json: bool
) -> int:
    """Write and print the reports of gates, and give their exit code."""
    reports = [outcome.report for outcome in outcomes]
    write_reports(outcomes, markdown, junit, html)
    if as_json:
        print_json({"suites": [gate_json(outcome) for outcome in outcomes]})
    else:
        show(gate_report(reports))
    with suppress(OSError):  # the disk that refused a report may refuse this too
        remember_outputs(filter(None, (markdown, junit, html)))
    if any(f.kind == BAD_INPUT for report in reports if report.verdict != "pass" for f in report.findings):
        return ExitCode.BAD_INPUT
    return EXIT_CODES[gravest([report.verdict for report in reports])]
