"""Which runs stand for the default branch, and which of them a change is held against."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from eval_assets.core.errors import InputError, RunStopped
from eval_assets.core.settings import Frozen
from eval_assets.gate.decision import WINDOW
from eval_assets.gate.edits import contains
from eval_assets.gate.reviews import ReviewTerms, approved_drops
from eval_assets.git.branches import Branches, Place
from eval_assets.git.commands import GitError, head_commit
from eval_assets.judge.calibration import judging
from eval_assets.project.config import Project
from eval_assets.runs.calibrating import bridge
from eval_assets.runs.evaluator import Evaluator
from eval_assets.runs.run import Run
from eval_assets.runs.stored import rederive
from eval_assets.runs.suite import Suite
from eval_assets.store.runs import PointKind, RunRecord, TrendPoint
from eval_assets.store.sharing import PIN_REQUEST
from eval_assets.store.store import Store
from eval_assets.store.tables import now

REQUESTED = "requested"  # the note of a pin that another machine asked for


class RequestedPin(Frozen):
    """A pin from another machine, as it applies to this store's own runs."""

    run_id: str | None  # None for the run that is joining
    place: Place
    time: datetime


class TrendEntry(Frozen):
    """How a run of the default branch's committed content joins the trend."""

    place: Place
    previous: str | None  # the latest run on the trend up to that commit
    approved: list[str]  # the approved drops that the commit has taken in
    pin: RequestedPin | None


class EarlierRuns(Frozen):
    """The anchor, and then the latest runs before a base."""

    run_ids: list[str] = []
    anchor_draws: list[int] = []  # the anchor's extra samples
    is_anchored: bool = True  # or else the base itself is about to be pinned


@dataclass(frozen=True)
class Lineage:
    """The trend up to one commit, oldest first."""

    points: list[TrendPoint]
    records: dict[str, RunRecord]

    @property
    def latest(self) -> str | None:
        """The id of the last run."""
        return self.points[-1].run_id if self.points else None

    def last_merged(self, change: str) -> str:
        """Say when the trend last took in an approved change. Empty if never."""
        return max((point.time.isoformat() for point in self.points if point.note == change), default="")

    def earlier_runs(self, store: Store, pin: RequestedPin | None) -> EarlierRuns:
        """Choose the runs that a change is held against.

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
        if pin and pin.run_id:
            requested = [self.records[pin.run_id]]
        if not (requested or kept):
            return EarlierRuns()
        anchor, *later = requested + kept
        return EarlierRuns(
            run_ids=[record.run_id for record in (anchor, *later[-2 * WINDOW :])],
            anchor_draws=[extra.draw for extra in store.run_records.draws_of(anchor)],
            is_anchored=pin is None or pin.run_id is not None,
        )


def is_swap(earlier: RunRecord, later: RunRecord | Run) -> bool:
    """Tell whether the server has put another model behind the same name."""
    if isinstance(later, Run):
        versions, reported = later.suite.versions, later.reported_models
    else:
        versions, reported = later.versions, later.summary["reported_models"]
    old, new = set(earlier.summary["reported_models"]["generation"]), set(reported["generation"])
    return earlier.versions["model"] == versions["model"] and bool(old and new and old != new)


def lineage_of(store: Store, branches: Branches, suite: str, place: Place) -> Lineage:
    """Read the part of a suite's trend that leads up to a commit. Only its latest pin counts."""
    every = store.trend.of(suite)
    ranks = branches.ranks(place, [Place(point.commit, point.committed) for point in every])
    leading = sorted(
        (point for point in every if point.commit in ranks), key=lambda point: ranks[point.commit]
    )
    pin = max((point for point in leading if point.kind == "pin"), key=lambda point: point.time, default=None)
    return Lineage([p for p in leading if p.kind != "pin" or p is pin], store.run_records.on_trend(suite))


def trend_entry(store: Store, branches: Branches, suite: Suite, place: Place, lineage: Lineage) -> TrendEntry:
    """Work out what a suite at a commit of the default branch adds to the trend."""
    approved = []
    for review in approved_drops(store, suite.name):
        terms = ReviewTerms(**review.terms)
        is_in = terms.subject == suite.subject.version or contains(suite, terms.traces)
        if is_in and lineage.last_merged(review.change) < review.time.isoformat():
            approved.append(review.change)
    pin = _requested_pin(store, branches, suite.name, place)
    return TrendEntry(place=place, previous=lineage.latest, approved=approved, pin=pin)


async def join_trend(store: Store, evaluator: Evaluator, run: Run, entry: TrendEntry) -> None:
    """Add a saved run to the trend if it is complete. A new judge's stays off until it is calibrated and bridged."""
    if run.score is None:
        return
    previous = store.run_records.find(entry.previous or "")
    if previous and run.suite.yardstick.judge and judging(previous.versions) != judging(run.suite.versions):
        try:
            await bridge(store, evaluator, await rederive(store, previous), run.suite)
        except RunStopped:
            return
    if entry.previous != run.run_id:
        mark(store, run, "run", entry.place)
    if pin := entry.pin:
        store.trend.add(
            TrendPoint(
                run.suite.name, pin.run_id or run.run_id, "pin", REQUESTED, **vars(pin.place), time=pin.time
            )
        )
    for change in entry.approved:
        mark(store, run, "approved", entry.place, change)


def mark(store: Store, run: Run, kind: PointKind, place: Place, note: str = "") -> None:
    """Add one point to the trend."""
    store.trend.add(TrendPoint(run.suite.name, run.run_id, kind, note, **vars(place), time=now()))


def pin_run(store: Store, project: Project, run: Run) -> None:
    """Make a run the anchor, at the commit where the working tree left the default branch."""
    commit = head_commit(project.workspace)
    with suppress(InputError, GitError):
        commit = project.branches.merge_base(None)
    mark(store, run, "pin", project.branches.place(commit) if commit else Place(None, now()))


def _requested_pin(store: Store, branches: Branches, suite: str, place: Place) -> RequestedPin | None:
    """Pin our own run of the commit at which another machine pinned one, or else the nearest to it."""
    if not (request := store.facts.read(PIN_REQUEST + suite)):
        return None
    time, commit, pin = (
        datetime.fromisoformat(request["time"]),
        request["commit"],
        store.trend.latest_pin(suite),
    )
    if (pin and pin.time >= time) or commit not in branches.ranks(place, []):
        return None
    pinned = branches.place(commit)
    run_id = None if pinned == place else lineage_of(store, branches, suite, pinned).latest
    return RequestedPin(run_id=run_id, place=pinned if run_id else place, time=time)
