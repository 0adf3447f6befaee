"""A person's verdict on a gate, and when it holds."""

import uuid
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from eval_assets.errors import InputError
from eval_assets.gate.report import GateReport, Reviewed
from eval_assets.store.gates import Decision, GateRecord, Review
from eval_assets.store.run_records import SHORTEST_PREFIX
from eval_assets.store.store import Store
from eval_assets.store.tables import now

TOTAL = "total"


@dataclass(frozen=True)
class Terms:
    """What a gate puts before a reviewer."""

    verdict: str  # before any review
    kinds: list[str]  # of the findings that hold the change
    before: str
    after: str
    deltas: dict[str, float] = field(default_factory=dict)  # of the total and each bucket
    highs: dict[str, float] = field(default_factory=dict)
    subject: str | None = None
    traces: dict[str, dict[str, int]] = field(default_factory=dict)
    allows_self_review: bool = False
    last_merged: str = ""  # when the base last took in this same change

    def is_same_edit(self, reviewed: "Terms") -> bool:
        """The same lines, moved elsewhere in the same text, are a further edit."""
        return self.before != reviewed.before or self.after == reviewed.after

    def is_worse_than(self, accepted: "Terms") -> bool:
        return any(high < min(0, accepted.deltas.get(name, 0)) for name, high in self.highs.items())

    @property
    def accepts_a_drop(self) -> bool:
        return self.verdict != "undecided" and bool({"drop", "bucket", "drift"} & set(self.kinds))


def settle(store: Store, record: GateRecord, report: GateReport, terms: Terms) -> None:
    """Record a gate, with the review that holds."""
    _apply_reviews(store, report, terms)
    store.gates.keep(
        replace(record, verdict=report.verdict, reasons=report.reasons), vars(terms), report.model_dump()
    )


def _apply_reviews(store: Store, report: GateReport, terms: Terms) -> None:
    of_change = reversed(store.reviews.of_change(report.change))
    review = next((review for review in of_change if terms.is_same_edit(Terms(**review.terms))), None)
    report.review = report.lapsed_review = None
    if review and review.decision == "approve" and (why := _why_void(review, terms)):
        report.lapsed_review = f"The approval by {review.by} no longer holds: {why}."
    elif review:
        report.review = Reviewed(**{**vars(review), "time": review.time.isoformat()})


def _why_void(approval: Review, terms: Terms) -> str | None:
    accepted = Terms(**approval.terms)
    if terms.verdict == "pass":
        return None
    if terms.last_merged > approval.time.isoformat():
        return "that change was merged, and has been undone since"
    if terms.verdict == "undecided":
        return (
            None
            if accepted.verdict == "undecided"
            else "it accepted a measured result, and there is none now"
        )
    if accepted.verdict == "undecided" and terms.accepts_a_drop:
        return "it overrode an undecided result, and a drop has been measured since"
    return "the result is now really worse than the one accepted" if terms.is_worse_than(accepted) else None


def report_of(store: Store, gate_id: str) -> GateReport:
    """With today's reviews, which may have come from another store."""
    report = GateReport(**store.gates.details(gate_id, "report"))
    _apply_reviews(store, report, Terms(**store.gates.details(gate_id, "terms")))
    return report


def terms_of(store: Store, gate: GateRecord) -> Terms:
    return Terms(**store.gates.details(gate.gate_id, "terms"))


def close_source(store: Store, source: str) -> None:
    """Take a closed pull request out of the queue."""
    store.facts.keep(f"closed/{source}", now().isoformat())


def approved_drops(store: Store, suite: str) -> list[Review]:
    latest = {review.change: review for review in store.reviews.of(suite)}
    return [r for r in latest.values() if r.decision == "approve" and Terms(**r.terms).accepts_a_drop]


def waiting(store: Store) -> list[GateRecord]:
    """Newest first."""
    return [gate for gate in unsettled(store) if gate.verdict == "review"]


def unsettled(store: Store) -> list[GateRecord]:
    """The current gates that hold a change."""
    closed = store.facts.under("closed/")
    held = sorted(
        (gate for gate in store.gates.current() if gate.verdict != "pass"), key=lambda gate: gate.time
    )
    return [
        gate for gate in reversed(held) if closed.get(f"closed/{gate.source}", "") < gate.time.isoformat()
    ]


def gate_named(store: Store, typed: str) -> GateRecord:
    """By its own id or its run's. One run may have been gated against several bases."""
    typed = typed.strip().lower()
    found = store.gates.starting_with(typed) if len(typed) >= SHORTEST_PREFIX else []
    if not found:
        raise InputError(
            f'No gate has measured a run "{typed}". `eval-assets review list` shows those waiting.'
        )
    held = [gate for gate in unsettled(store) if gate in found]
    if len({gate.change for gate in held}) > 1:
        choices = ", ".join(f"{gate.gate_id} ({gate.source})" for gate in held)
        raise InputError(f"Several changes share this run. Name the gate of one: {choices}.")
    return (held or [gate for gate in found if gate.verdict != "pass"] or found)[0]


def record_review(
    store: Store,
    gate: GateRecord,
    decision: Decision,
    by: str,
    reason: str,
    *,
    by_author: bool = False,
    name: str | None = None,
    time: datetime | None = None,
    terms: Terms | None = None,
) -> Review:
    """A review that has a `name` is recorded once, however often it is read."""
    by, reason = " ".join(by.split()), reason.strip()
    if not (by and by.isprintable() and reason):
        raise InputError("A review says who gave it and why. Give a name and a reason.")
    terms = terms or terms_of(store, gate)
    if terms.verdict == "pass":
        raise InputError(f"The gate passes run {gate.run_id} by itself, so there is nothing to review.")
    review = Review(
        name or uuid.uuid4().hex, gate.gate_id, gate.run_id, gate.suite, gate.change,
        decision, by, reason, by_author, time or now(), vars(terms),
    )  # fmt: skip
    store.reviews.add(review)
    for covered in store.gates.of_change(gate.change):
        # A moment later, so that this state wins where stores are merged, and its place in time stays.
        later = replace(covered, time=covered.time + timedelta(microseconds=1))
        settle(store, later, report_of(store, covered.gate_id), terms_of(store, covered))
    return review
