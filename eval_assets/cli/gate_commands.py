"""The gate, and how much it can see."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_assets.cli.shared import AsJson, Budget, EverySuite, OneSuite, print_json, show

if TYPE_CHECKING:
    from eval_assets.gate.report import Outcome

Markdown = Annotated[
    Path | None, typer.Option(help="Also write the report here, as Markdown.", dir_okay=False)
]
Junit = Annotated[Path | None, typer.Option(help="Also write the report here, as JUnit XML.", dir_okay=False)]
Html = Annotated[
    Path | None, typer.Option(help="Also write the report here, as one HTML page.", dir_okay=False)
]


def gate(
    suite: EverySuite = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Defaults to the default branch.")] = None,
    markdown: Markdown = None,
    junit: Junit = None,
    html: Html = None,
    budget: Budget = None,
    as_json: AsJson = False,
) -> int:
    """Compare the working tree with its merge base. Exit code 0 passes, 1 blocks, 3 waits for a review."""
    from eval_assets.cli.sessions import materialize_all, open_session

    files = {"markdown": markdown, "junit": junit, "html": html}
    with open_session(reports=[path for path in files.values() if path], budget=budget) as session:
        plans = session.plan_gates(suite, base)
        materialize_all(session, plans)
        outcomes = [session.outcome(plan) for plan in plans]
    return report_gates(outcomes, files, as_json)


def report_gates(outcomes: Sequence["Outcome"], files: dict[str, Path | None], as_json: bool) -> int:
    from eval_assets.cli.sessions import remember_outputs
    from eval_assets.gate.report import EXIT_CODES, gravest
    from eval_assets.reports.gate_terminal import gate_report
    from eval_assets.reports.junit import gate_junit
    from eval_assets.reports.markdown import gate_markdown

    reports = [outcome.report for outcome in outcomes]
    for name, render in (("markdown", gate_markdown), ("junit", gate_junit)):
        if path := files[name]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(reports), encoding="utf-8")
    if path := files["html"]:
        _write_html(outcomes, path)
    if as_json:
        print_json({"suites": [outcome.to_json() for outcome in outcomes]})
    else:
        show(*(part for report in reports for part in (gate_report(report), "")))
    remember_outputs(files.values())
    return EXIT_CODES[gravest([report.verdict for report in reports])]


def _write_html(outcomes: Sequence["Outcome"], path: Path) -> None:
    from eval_assets.cli.sessions import open_store
    from eval_assets.web.static_report import gate_html

    path.parent.mkdir(parents=True, exist_ok=True)
    with open_store() as store:
        path.write_bytes(gate_html(outcomes, store))


def power(
    suite: OneSuite = None,
    detect: Annotated[float, typer.Option(min=0.001, max=1, help="The drop to catch, as a fraction.")] = 0.05,
    as_json: AsJson = False,
) -> None:
    """Show the noise and the smallest detectable drop by set size, from the suite's own runs."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.config.yardsticks import read_yardstick
    from eval_assets.gate.power import SOURCES, power_of
    from eval_assets.reports.figures import points
    from eval_assets.reports.terminal import grid

    with open_session() as session:
        name = session.project.only_suite(suite)
        threshold = read_yardstick(session.project, name).yardstick.threshold
        found = session.engine.loop.wait(power_of(session.engine, name, threshold, detect))
    if as_json:
        print_json(asdict(found))
        return
    headings = ["cases", "noise, paired", "noise, unpaired", "smallest drop blocked"]
    rows = [
        [f"{size.cases:,}{' (now)' * (size.cases == found.cases)}", f"±{points(size.noise)}",
         f"±{points(size.unpaired_noise)}", points(size.mde) if size.mde < 1 else "none"]
        for size in found.sizes
    ]  # fmt: skip
    wanted = f"To block a drop of {points(detect)} points four times in five"
    needed = f"use {found.cases_needed:,} cases" if found.cases_needed else "lower `gate.threshold` below it"
    cure = "" if found.source == "repeats" else " `eval-assets run --fresh` measures it."
    show(
        grid(headings, rows, headings),
        "",
        f"{wanted}, {needed}.",
        f"Noise is taken from {SOURCES[found.source]}.{cure}",
    )
