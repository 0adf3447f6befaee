"""The sentences of a gate's report, which every format shares. They may hold other people's text."""

from dataclasses import asdict
from typing import Any

from eval_assets.calls.cache import Bill
from eval_assets.core.formatting import counted, money, points, signed_points, some_of, with_interval
from eval_assets.gate.report import GateReport, MovedCase, Outcome
from eval_assets.judge.calibration import standing_lines

HEADLINES = {"pass": "passed", "review": "waits for review", "block": "blocked", "undecided": "undecided"}
BUCKET_HEADINGS = ["bucket", "cases", "baseline", "change", "interval"]


def headline(report: GateReport) -> str:
    """Name the suite and its verdict."""
    return f"{report.suite}: {HEADLINES[report.verdict]}"


def answer_lines(report: GateReport) -> list[str]:
    """State the difference, and the smallest drop that this set can see."""
    if report.delta is None or report.low is None or report.high is None or report.mde is None:
        return ceiling_lines(report)
    scores = f"{points(report.baseline_score)} to {points(report.mean_score)}"
    reach = (
        f"The smallest drop that this set would block four times in five: {points(report.mde)} points."
        if report.mde < 1
        else "This set is too small to block a drop of any size four times in five."
    )
    difference = with_interval(report.delta, report.low, report.high)
    if report.raw_delta != report.delta:
        difference = f"{signed_points(report.raw_delta)} points raw, and after length control {difference}"
    return [f"Score {scores}: {difference}.", reach, *ceiling_lines(report)]


def detail_lines(report: GateReport) -> list[str]:
    """State what was compared, and what was left out."""
    parts = ", ".join("model or code" if part == "model" else part for part in report.changed)
    changed = f" Changed: {parts}." if parts else ""
    lines = [f"The base is commit {report.base_commit[:10]}.{changed}"] if report.base_commit else []
    if report.samples:
        samples, runs = counted(report.samples, "sample"), counted(report.baseline_runs, "run")
        lines.append(f"Run {report.run_id}: {samples} of the change, and a baseline of {runs}.")
    if new := report.new_cases:
        lines.append(f"New, and compared once merged: {counted(len(new), 'case')} ({some_of(new, 20)}).")
    if labels := report.new_labels:
        lines.append(f"New, and used once merged: {counted(len(labels), 'label')} ({some_of(labels)}).")
    if own := report.own_yardstick:
        score = f"{points(own.score)}, on {counted(own.cases, 'case')}"
        lines.append(f"On its own yardstick the change scores {score} (run {own.run_id}).")
    if shared := report.shared_yardstick:
        scores = f"{points(shared.baseline_score)} to {points(shared.score)}"
        lines.append(f"On the part that both yardsticks share: {scores}, on {counted(shared.cases, 'case')}.")
    return [*lines, *report.notes]


def bucket_rows(report: GateReport) -> list[list[str]]:
    """Format each bucket's change as one cell for each of BUCKET_HEADINGS."""
    return [
        [row.bucket, f"{row.cases:,}", points(row.baseline_score), signed_points(row.delta),
         f"{signed_points(row.low)} to {signed_points(row.high)}"]
        for row in report.bucket_changes
    ]  # fmt: skip


def moved_groups(report: GateReport, most: int) -> list[tuple[str, list[MovedCase]]]:
    """List the cases that got worse and better, each group under its title."""
    groups = [
        ("Worse", report.worse[:most], report.worse_count),
        ("Better", report.better[:most], report.better_count),
    ]
    return [
        (f"{title} ({len(cases)} of {counted(count, 'case')})", cases)
        for title, cases, count in groups
        if cases
    ]


def case_title(case: MovedCase) -> str:
    """Name a case with its scores before and after."""
    return f"{case.id} ({case.bucket}): {points(case.baseline_score)} to {points(case.score)}"


def case_fields(case: MovedCase) -> dict[str, str]:
    """Return the texts to show of a case, by heading."""
    before, after = (
        "(no answer)" if text is None else text or "(empty)" for text in (case.baseline_output, case.output)
    )
    return {"input": case.input, "before": before, "after": after, "reason": case.reason}


def review_command(report: GateReport) -> str | None:
    """Return the command that approves the change, unless it passed."""
    if report.verdict == "pass":
        return None
    return f'eval-assets review approve {report.run_id} --by NAME --reason "WHY"'


def all_lines(report: GateReport, most_cases: int) -> list[str]:
    """Return the report below its headline, as plain text."""
    lines = [*report.reasons, *answer_lines(report), *detail_lines(report)]
    for title, cases in moved_groups(report, most_cases):
        lines += ["", title]
        for case in cases:
            lines += [f"case: {case_title(case)}", *map(": ".join, case_fields(case).items())]
    return lines


def ceiling_lines(report: GateReport) -> list[str]:
    """State how far the judge limits what the gate can see."""
    if not report.is_judged:
        return []
    lines = standing_lines(report.calibration)
    if report.true_delta is not None and report.true_mde is not None:
        change = signed_points(report.true_delta)
        reach = points(report.true_mde) if report.true_mde < 1 else "none"
        lines.append(
            f"In true points, this change is about {change}, and the smallest drop blocked is {reach}."
        )
    return lines


def bill_lines(bill: Bill) -> list[str]:
    """Say how many calls were made and reused, and what they cost."""
    counts = "; ".join(
        f"{name} {count.made:,} made, {count.reused:,} reused" for name, count in bill.calls.items()
    )
    cost = f"{money(bill.spent)} now, {money(bill.full)} with nothing reused"
    if bill.full is None:
        cost = "unknown. To see it, give the model a `price`, or have your code return its `cost`."
    return [f"Calls: {counts}", f"Cost: {cost}"]


def gate_json(outcome: Outcome) -> dict[str, Any]:
    """Give a gate as `--json` prints it."""
    report, bill = outcome.report, outcome.report.bill
    assert bill
    unmeasured = {
        "tuple": outcome.versions,
        "score": None,
        "score_range": [0.0, 1.0],
        "counts": dict.fromkeys(("total", "passed", "failed", "errors"), 0),
        "cases": [],
    }
    return {
        "suite": report.suite,
        "verdict": report.verdict,
        "reasons": report.reasons,
        **report.model_dump(exclude={"bill"}),
        **(outcome.run.to_json() if outcome.run else unmeasured),
        "metrics": {
            name: {**row.model_dump(), "calibration": row.calibration and row.calibration.to_json()}
            for name, row in report.metrics.items()
        },
        "calibration": report.calibration and report.calibration.to_json(),
        "notes": report.notes,
        "ceiling": ceiling_lines(report),
        "cost": {"spent": bill.spent, "full": bill.full},
        "calls": {purpose: asdict(count) for purpose, count in bill.calls.items()},
    }
