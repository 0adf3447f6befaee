"""Scores and spending over time, as the lists that a chart draws."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any

from eval_assets.core.cases import BUCKETS
from eval_assets.gate.history import KIND_MARKS, Entry
from eval_assets.gate.trend import is_swap
from eval_assets.judge.calibration import judging
from eval_assets.runs.spending import Cost, RunCost, grouped

MOST_DAILY_BARS = 120
RUNS_CHARTED = 60
NO_TEAM = "(no team)"


def score_series(entries: Sequence[Entry], last: int | None) -> dict[str, Any]:
    """Chart the scores of the `last` entries, in points."""
    start = max(0, len(entries) - last) if last else 0
    records = [entry.record for entry in entries[start:]]
    intervals = [record.summary["interval"] or (None, None) for record in records]
    buckets = {
        name: [_points(record.summary["buckets"].get(name, {}).get("score")) for record in records]
        for name in BUCKETS
    }
    return {
        "runs": [record.run_id for record in records],
        "labels": [f"{record.time:%b %d %H:%M}" for record in records],
        "scores": [_points(record.score) for record in records],
        "lows": [_points(low) for low, _ in intervals],
        "highs": [_points(high) for _, high in intervals],
        "baselines": [_points(score) for score in _anchor_scores(entries)[start:]],
        "buckets": {name: scores for name, scores in buckets.items() if set(scores) - {None}},
        "marks": [entry.marks for entry in entries[start:]],
        "seams": [
            n
            for n, pair in enumerate(pairwise(records), 1)
            if judging(pair[0].versions) != judging(pair[1].versions)
        ],
    }


def team_series(costs: Sequence[RunCost], in_tokens: bool) -> dict[str, Any]:
    """Chart teams' spending by day, or by week over a long time. `costs` are newest first, and not empty."""
    first, span = costs[-1].time.date(), (costs[0].time.date() - costs[-1].time.date()).days
    step = 1 if span < MOST_DAILY_BARS else 7
    sums = grouped(costs, lambda run: (run.team or NO_TEAM, (run.time.date() - first).days // step))
    periods = range(span // step + 1)

    def amount(cost: Cost | None) -> float:
        if cost is None:
            return 0
        return cost.generation_tokens + cost.judge_tokens if in_tokens else cost.known_spent

    return {
        "period": "day" if step == 1 else "week",
        "in_tokens": in_tokens,
        "labels": [f"{first + timedelta(step * n):%Y-%m-%d}" for n in periods],
        "stacks": {
            team: [amount(sums.get((team, n))) for n in periods]
            for team in sorted({team for team, _ in sums})
        },
    }


def run_series(costs: Sequence[RunCost], in_tokens: bool) -> dict[str, Any]:
    """Chart the latest runs' spending on generation and judging."""
    runs = [run for run in costs if run.cost.runs][:RUNS_CHARTED][::-1]
    figure = "tokens" if in_tokens else "spent"
    return {
        "in_tokens": in_tokens,
        "runs": [run.run_id for run in runs],
        "labels": [run.run_id[:8] for run in runs],
        "stacks": {
            purpose: [getattr(run.cost, f"{purpose}_{figure}") for run in runs]
            for purpose in ("generation", "judge")
        },
    }


def _anchor_scores(entries: Sequence[Entry]) -> list[float | None]:
    """Carried over a judge's seam by the measured shift, and unknown past a seam that has none."""
    scores = [entry.record.score if entry.on_trend else None for entry in entries[:1]]
    for earlier, later in pairwise(entries):
        score, old, new = scores[-1], earlier.record, later.record
        if later.on_trend and (set(later.marks) & set(KIND_MARKS.values()) or is_swap(old, new)):
            score = new.score
        elif score is not None and judging(old.versions) != judging(new.versions):
            score = None if later.judge_shift is None else min(1, max(0, score + later.judge_shift))
        scores.append(score)
    return scores


def _points(score: float | None) -> float | None:
    return None if score is None else round(score * 100, 2)
