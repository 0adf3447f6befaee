"""A gate's report as terminal text."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from eval_assets.gate.report import GateReport
from eval_assets.reports import gate_text
from eval_assets.reports.figures import bill_lines, snippet
from eval_assets.reports.terminal import grid

COLOURS = {"pass": "green", "review": "yellow", "block": "red", "undecided": "magenta"}
MOST_CASES = 5


def gate_report(report: GateReport) -> RenderableType:
    return Group(*_lines(report))


def _lines(report: GateReport) -> Iterator[RenderableType]:
    yield Text(gate_text.headline(report), f"bold {COLOURS[report.verdict]}")
    for line in [*report.reasons, *gate_text.answer_lines(report), "", *gate_text.detail_lines(report)]:
        yield Text(snippet(line, 1000))
    if rows := gate_text.bucket_rows(report):
        yield from ("", grid(gate_text.BUCKET_HEADINGS, rows, gate_text.BUCKET_HEADINGS[1:]), "")
    for title, cases in gate_text.moved_groups(report, MOST_CASES):
        yield Text(title, "bold")
        for case in cases:
            yield Text(f"  {snippet(gate_text.case_title(case))}", "bold")
            yield from (
                Text(f"    {name}: {snippet(text)}") for name, text in gate_text.case_fields(case).items()
            )
        yield ""
    if report.bill:
        yield from map(Text, bill_lines(report.bill))
    if command := gate_text.review_command(report):
        yield Text(f"To accept it: {command}")
