"""Which runs stand for the default branch, and which of them a change is held against."""

from dataclasses import dataclass
from datetime import datetime

from eval_assets.errors import RunStopped
from eval_assets.gate.branches import Branches, Place
from eval_assets.gate.edits import contains
from eval_assets.gate.reviews import Terms, approved_drops
from eval_assets.judge.bridging import bridge, judging
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.store.run_records import RunRecord
from eval_assets.store.sharing import PIN_REQUEST
from eval_assets.store.tables import now
from eval_assets.store.trend import Kind, TrendPoint

REQUESTED = "requested"  # the note of a pin that another machine asked for


@dataclass(frozen=True)
class Lineage:
    """The trend up to one commit, oldest first."""

    points: list[TrendPoint]
    records: dict[str, RunRecord]

    def last_merged(self, change: str) -> str:
        """When the trend last took in an approved change. Empty if never."""
        return max((point.time.isoformat() for point in self.points if point.note == change), default="")

    def since_anchor(self) -> list[RunRecord]:
        """The anchor, and the runs after it.

        A requested pin moves the anchor alone. The runs before it stay, so that it cannot lift a block.
        """
        kept: list[RunRecord] = []
        requested: list[RunRecord] = []
        for point in self.points:
            record = self.records[point.run_id]
            if point.note == REQUESTED:
                requested = [record]
                continue
            if point.kind != "run" or (kept and is_swap(kept[-1], record)):
                kept, requested = [], []
            kept.append(record)
        return requested + kept


def is_swap(earlier: RunRecord, later: RunRecord | Run) -> bool:
    """Whether the server has put another model behind the same name."""
    if isinstance(later, Run):
        versions, reported = later.suite.versions, later.reported_models
    else:
        versions, reported = later.versions, later.summary["reported_models"]
    old, new = set(earlier.summary["reported_models"]["generation"]), set(reported["generation"])
    return earlier.versions["model"] == versions["model"] and bool(old and new and old != new)


class Trend:
    def __init__(self, engine: Engine, branches: Branches | None) -> None:
        self._engine, self._store, self._branches = engine, engine.store, branches

    def lineage(self, suite: str, place: Place) -> Lineage:
        points = self._store.trend.of(suite)
        if self._branches:
            ranks = self._branches.ranks(place, [Place(point.commit, point.committed) for point in points])
            points = sorted((p for p in points if p.commit in ranks), key=lambda p: ranks[p.commit])
        pin = max((point for point in points if point.kind == "pin"), key=lambda p: p.time, default=None)
        points = [point for point in points if point.kind != "pin" or point is pin]
        return Lineage(points, self._store.run_records.on_trend(suite))

    async def join(self, run: Run, place: Place) -> None:
        """Add a published run of the default branch's committed content, if it is complete."""
        if run.score is None:
            return
        lineage = self.lineage(run.suite.name, place)
        points = lineage.points
        if points and not await self._bridged(lineage.records[points[-1].run_id], run):
            return
        if not points or points[-1].run_id != run.run_id:
            self.mark(run, "run", place)
        self._take_requested_pin(run, place)
        for review in approved_drops(self._store, run.suite.name):
            terms = Terms(**review.terms)
            is_in = terms.subject == run.suite.subject.version or contains(run.suite, terms.traces)
            if is_in and lineage.last_merged(review.change) < review.time.isoformat():
                self.mark(run, "approved", place, review.change)

    def _take_requested_pin(self, run: Run, place: Place) -> None:
        """Pin our own run of the commit at which another machine pinned one, or else the nearest to it."""
        suite, pin = run.suite.name, self._store.trend.latest_pin(run.suite.name)
        if not (self._branches and (request := self._store.facts.read(PIN_REQUEST + suite))):
            return
        time, commit = datetime.fromisoformat(request["time"]), request["commit"]
        if (pin and pin.time >= time) or commit not in self._branches.ranks(place, []):
            return
        pinned = self._branches.place(commit)
        if points := self.lineage(suite, pinned).points:
            run_id, place = points[-1].run_id, pinned
        else:
            run_id = run.run_id
        self._store.trend.add(TrendPoint(suite, run_id, "pin", REQUESTED, **vars(place), time=time))

    async def _bridged(self, previous: RunRecord, run: Run) -> bool:
        """A new judge's scores stay off the trend until it is calibrated and bridged."""
        if judging(previous.versions) == judging(run.suite.versions) or run.suite.yardstick.judge is None:
            return True
        try:
            await bridge(self._engine, await self._engine.replay(previous), run.suite)
        except RunStopped:
            return False
        return True

    def mark(self, run: Run, kind: Kind, place: Place, note: str = "") -> None:
        self._store.trend.add(TrendPoint(run.suite.name, run.run_id, kind, note, **vars(place), time=now()))
