"""A person's verdict on a gate, and when it holds."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime

from eval_assets.errors import InputError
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

    def is_same_edit(self, reviewed: "Terms") -> bool:
        """The same lines, moved elsewhere in the same text, are a further edit."""
        return self.before != reviewed.before or self.after == reviewed.after

    def is_worse_than(self, accepted: "Terms") -> bool:
        return any(high < min(0, accepted.deltas.get(name, 0)) for name, high in self.highs.items())

    @property
    def accepts_a_drop(self) -> bool:
        return self.verdict != "undecided" and bool({"drop", "bucket", "drift"} & set(self.kinds))


def latest_review(store: Store, suite: str, change: str, terms: Terms) -> Review | None:
    of_change = (review for review in reversed(store.reviews.of(suite)) if review.change == change)
    return next((review for review in of_change if terms.is_same_edit(Terms(**review.terms))), None)


def why_void(approval: Review, terms: Terms) -> str | None:
    accepted = Terms(**approval.terms)
    if terms.verdict == "undecided":
        return (
            None
            if accepted.verdict == "undecided"
            else "it accepted a measured result, and there is none now"
        )
    return "the result is now really worse than the one accepted" if terms.is_worse_than(accepted) else None


def approved_drops(store: Store, suite: str) -> dict[str, Terms]:
    """By change."""
    latest = {review.change: review for review in store.reviews.of(suite)}
    approved = {change: Terms(**r.terms) for change, r in latest.items() if r.decision == "approve"}
    return {change: terms for change, terms in approved.items() if terms.accepts_a_drop}


def waiting(store: Store) -> list[GateRecord]:
    """Newest first."""
    return [gate for gate in unsettled(store) if gate.verdict == "review"]


def unsettled(store: Store) -> list[GateRecord]:
    """The current gates that hold a change, and that nobody has answered since."""
    answered = {review.change: review.time for review in store.reviews.of()}
    held = [gate for gate in store.gates.current() if gate.verdict != "pass"]
    return sorted(
        (gate for gate in held if gate.change not in answered or answered[gate.change] < gate.time),
        key=lambda gate: gate.time,
        reverse=True,
    )


def gate_named(store: Store, typed: str) -> GateRecord:
    """By its own id or its run's. Changes that edit only the yardstick share a run."""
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
) -> Review:
    """A review that has a `name` is recorded once, however often it is read."""
    by, reason = " ".join(by.split()), reason.strip()
    if not (by and by.isprintable() and reason):
        raise InputError("A review says who gave it and why. Give a name and a reason.")
    terms = store.gates.details(gate.gate_id, "terms")
    if terms["verdict"] == "pass":
        raise InputError(f"The gate passes run {gate.run_id} by itself, so there is nothing to review.")
    review = Review(
        name or uuid.uuid4().hex, gate.gate_id, gate.run_id, gate.suite, gate.change,
        decision, by, reason, by_author, time or now(), terms,
    )  # fmt: skip
    store.reviews.add(review)
    return review
