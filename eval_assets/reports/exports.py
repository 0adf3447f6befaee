"""Cases and costs as tables. In a spreadsheet, no text runs as a formula."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence

from eval_assets.core.answers import Answer
from eval_assets.core.formatting import money
from eval_assets.core.secrets import Secrets
from eval_assets.files.csv_files import guarded
from eval_assets.gate.drawn_cases import DrawnCase
from eval_assets.reports.case_lists import CasePair
from eval_assets.runs.case_results import CaseResult
from eval_assets.runs.run import Run
from eval_assets.runs.yardstick import SCORE
from eval_assets.store.spending import NO_TEAM, Change, Cost, RunCost

CASE_COLUMNS = [
    "id", "bucket", "status", "score", "input", "expected", "output", "decided_by", "reason",
    "base_status", "base_score", "base_output", "latency", "cost", "must_pass", "difference",
    "vars", "tool_calls", "context", "transcript", "base_tool_calls", "base_context", "base_transcript",
    "first_score", "base_first_score", "in_reserve",
]  # fmt: skip

HEADINGS = [
    "runs",
    "spent",
    "generation",
    "judge",
    "generation tokens",
    "judge tokens",
    "kept from judge",
    "reuse saved",
]
CHANGE_HEADINGS = ["this period", "period before", "change"]


def cases_csv(
    pairs: Sequence[CasePair],
    run: Run,
    base: Run | None,
    metric: str = SCORE,
    drawn: Sequence[DrawnCase] = (),
) -> bytes:
    """Export a run's cases beside their base's as CSV, on one metric, with two columns for each other one.

    The reserve cases that a gate drew for that metric follow them.
    """
    names = [name for name in run.metrics if name != metric]

    def row(pair: CasePair) -> dict[str, object]:
        now, before, case = pair.now, pair.before, pair.now.case
        base_score, score = pair.scores or (before and before.score, now.score)
        sides = {
            "": run.metric_scores(case.id),
            "base_": base.metric_scores(case.id) if base and before else {},
        }
        return {
            **now.outcome,
            **_sample(now),
            **{f"base_{name}": value for name, value in _sample(before).items()},
            **{f"{side}metric_{name}": scores.get(name) for side, scores in sides.items() for name in names},
            "input": case.input,
            "expected": list(case.expected) if len(case.expected) > 1 else "".join(case.expected),
            "vars": dict(case.vars) or None,
            "must_pass": pair.must_pass,
            "in_reserve": False,
            "score": score,
            "base_score": base_score,
            "difference": pair.delta if pair.scores else None,
        }

    metrics = [f"{side}metric_{name}" for name in names for side in ("", "base_")]
    return _table([*CASE_COLUMNS, *metrics], [*map(row, pairs), *map(_drawn_row, drawn)])


def _drawn_row(case: DrawnCase) -> dict[str, object]:
    return {
        **vars(case),
        "id": case.case_id,
        "base_score": case.baseline_score,
        "base_output": case.baseline_output,
        "difference": case.delta,
        "must_pass": False,
        "in_reserve": True,
    }


def _sample(result: CaseResult | None) -> dict[str, object]:
    """The cells that each side has of its first sample."""
    if result is None:
        return {}
    answer = result.generation.answer if result.generation else Answer("")
    return {
        "status": result.status,
        "first_score": result.score,
        "output": result.output,
        "tool_calls": [*map(vars, answer.tool_calls)] or None,
        "context": [*map(vars, answer.context)] or None,
        "transcript": result.messages,
    }


def costs_csv(costs: Sequence[RunCost]) -> bytes:
    """Export costs as CSV, a row for each run, day and team. A cost that is unknown is an empty cell."""
    columns = ["run_id", "suite", "team", "time", *Cost.__struct_fields__]
    return _table(columns, map(RunCost.to_json, costs))


def cost_cells(cost: Cost) -> list[str]:
    """Format a cost as one cell for each of HEADINGS."""
    return [
        f"{cost.runs:,}",
        spent_text(cost),
        money(cost.generation_spent),
        money(cost.judge_spent),
        f"{cost.generation_tokens:,}",
        f"{cost.judge_tokens:,}",
        "" if cost.kept_share is None else f"{cost.kept_share:.0%}",
        money(cost.saved),
    ]


def spent_text(cost: Cost) -> str:
    """Format what was spent, with the known part of an unknown sum."""
    at_least = f" (over {money(cost.known_spent)})" if cost.spent is None and cost.known_spent else ""
    return money(cost.spent) + at_least


def name_text(kind: str, name: str | None) -> str:
    """Name a team, suite, model or activity in a table."""
    return name or (NO_TEAM if kind == "team" else "(not reported)")


def change_cells(change: Change, in_tokens: bool = False) -> list[str]:
    """Format a change as one cell for each of CHANGE_HEADINGS."""
    if in_tokens:
        return [f"{change.now.tokens:,}", f"{change.before.tokens:,}", f"{change.tokens:+,}"]
    signed = money(change.dollars)
    if change.dollars:
        signed = ("+" if change.dollars > 0 else "-") + money(abs(change.dollars)).replace("under ", "<")
    return [spent_text(change.now), spent_text(change.before), signed]


def _table(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet which splits at semicolons cannot start a cell inside a text.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows(
        Secrets().withhold([columns, *([_cell(row.get(name)) for name in columns] for row in rows)])
    )
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return guarded(value) if isinstance(value, str) else value
