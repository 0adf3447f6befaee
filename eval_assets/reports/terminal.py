"""A run as terminal text."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from eval_assets.reports.figures import bill_lines, counted, points, signed_points, snippet
from eval_assets.reports.judge_text import judge_notes, standing_lines
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.run import Run, Tally

WORST_SHOWN = 5


def grid(headings: Sequence[str], rows: Iterable[Sequence[object]], numbers: Iterable[str] = ()) -> Table:
    """A table whose cells are text, never markup. `numbers` names the columns to align right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    right = set(numbers)
    for heading in headings:
        table.add_column(Text(heading), justify="right" if heading in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(snippet(str(cell), 400)) for cell in row))
    return table


def run_report(run: Run) -> RenderableType:
    return Group(*_run_lines(run))


def score_of(tally: Tally) -> str:
    if tally.score is None:
        return "{} to {}".format(*map(points, tally.score_range))
    return points(tally.score)


def case_lines(result: CaseResult) -> Iterator[Text]:
    yield Text.assemble(
        "  ", (snippet(result.id, 60), "bold"), f"  {result.status}  ", snippet(result.case.question)
    )
    if result.output is not None:
        yield Text(f"    answer: {snippet(result.output) or '(empty)'}")
    yield Text(f"    reason: {snippet(result.reason, 400)}", "dim")


def _run_lines(run: Run) -> Iterator[RenderableType]:
    tally = run.tally
    if run.interval:
        headline = "{} points (95% interval {} to {})".format(*map(points, (run.score, *run.interval)))
    else:
        headline = f"no score: {counted(tally.errors, 'case')} in error (it lies from {score_of(tally)})"
    yield Text(f"{run.suite.name}: {headline}", "bold" if run.interval else "bold red")
    if run.stopped:
        yield Text(f"Stopped: {snippet(run.stopped, 600)}", "red")
    yield Text(f"{tally.passed:,} of {counted(tally.total, 'case')} passed. Run {run.run_id}")
    if run.suite.yardstick.judge:
        yield from (
            Text(snippet(line, 1000)) for line in [*standing_lines(run.calibration), *judge_notes(run)]
        )
    yield from (Text(snippet(note, 1000)) for note in run.notes)
    if moved := run.moved:
        yield Text(
            f"Against the previous sample ({moved.previous_run_id}): {signed_points(moved.delta)} points, "
            f"{counted(moved.answers_changed, 'answer')} changed, "
            f"{counted(moved.statuses_changed, 'case')} flipped"
        )
    headings = ["bucket", "score", "passed", "failed", "errors"]
    rows = [(name, score_of(t), t.passed, t.failed, t.errors) for name, t in run.buckets.items()]
    yield from ("", grid(headings, rows, headings[1:]), "")
    if worst := run.worst():
        yield Text(f"Worst cases ({min(len(worst), WORST_SHOWN)} of {len(worst):,})", "bold")
        for result in worst[:WORST_SHOWN]:
            yield from case_lines(result)
        yield ""
    yield from map(Text, bill_lines(run.bill))
