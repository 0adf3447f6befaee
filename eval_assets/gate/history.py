"""A suite's runs as people read them: which are on the trend, and what happened at each."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from eval_assets.core.formatting import signed_points
from eval_assets.gate.trend import is_swap
from eval_assets.judge.calibration import bridges_of, judging
from eval_assets.store.runs import RunRecord
from eval_assets.store.store import Store

KIND_MARKS = {"pin": "pinned", "approved": "approved drop", "gain": "confirmed gain"}
PART_MARKS = {"golden": "new golden version", "checks": "new checks"}


@dataclass
class Entry:
    """A run, with what happened on the trend at it."""

    record: RunRecord
    on_trend: bool = False
    marks: list[str] = field(default_factory=list)
    judge_shift: float | None = None  # at a seam: what the new judge alone does to the score

    def to_json(self) -> dict[str, Any]:
        record = self.record
        return {
            "run_id": record.run_id,
            "score": record.score,
            "is_baseline": record.is_baseline,
            "time": record.time.isoformat(),
            "commit": record.commit,
            "on_trend": self.on_trend,
            "marks": self.marks,
            "judge_shift": self.judge_shift,
        }


def trend_of(store: Store, suite: str) -> list[Entry]:
    """List the runs on the trend, in the order of the default branch."""
    records = {record.run_id: record for record in store.runs(suite, None)}
    entries: list[Entry] = []
    for point in store.trend.of(suite):
        if not entries or entries[-1].record.run_id != point.run_id:
            entries.append(Entry(records[point.run_id], on_trend=True))
        if point.kind in KIND_MARKS and KIND_MARKS[point.kind] not in entries[-1].marks:
            entries[-1].marks.append(KIND_MARKS[point.kind])
    bridges = {(*found.old, *found.new): found for found in bridges_of(store.facts, suite)}
    for earlier, later in pairwise(entries):
        old, new = earlier.record, later.record
        later.marks += [mark for part, mark in PART_MARKS.items() if old.versions[part] != new.versions[part]]
        if is_swap(old, new):
            later.marks.append("the server reports another model")
        if judging(old.versions) != judging(new.versions):
            found = bridges.get((*judging(old.versions), *judging(new.versions)))
            later.judge_shift = found.shift if found else None
            shift = "" if later.judge_shift is None else f", shift {signed_points(later.judge_shift)}"
            is_calibrated = found and found.new_agreement is not None
            later.marks.append(f"judge seam{shift}{'' if is_calibrated else ', uncalibrated'}")
    return entries


def history_of(store: Store, suite: str, limit: int | None) -> list[Entry]:
    """Every run, newest first."""
    on_trend = {entry.record.run_id: entry for entry in trend_of(store, suite)}
    return [on_trend.get(record.run_id) or Entry(record) for record in store.runs(suite, limit)]
