"""What gates decided, and what people said of it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from eval_assets.core.secrets import Secrets
from eval_assets.store.database import Repository
from eval_assets.store.tables import Json, table_of

Decision = Literal["approve", "reject", "reopen"]
COMMENTS = "/comments/"  # in the id of a review that was read from a comment


@dataclass(frozen=True)
class GateRecord:
    """A gate's verdict on one change to one suite."""

    gate_id: str
    suite: str
    run_id: str
    source: str  # the branch or pull request; its later gate supersedes this one
    change: str
    verdict: str
    time: datetime
    reasons: list[str]


@dataclass(frozen=True)
class Review:
    """A person's approval or rejection of a change, or its reopening, which withdraws either."""

    id: str
    gate_id: str
    run_id: str
    suite: str
    change: str
    decision: Decision
    by: str
    reason: str
    by_author: bool
    time: datetime
    terms: dict[str, Any]  # what the reviewer was shown

    @property
    def is_comment(self) -> bool:
        return COMMENTS in self.id


gates = table_of(GateRecord, "eval_gates", ["gate_id"], index=["suite", "run_id"], terms=Json, report=Json)
reviews = table_of(Review, "eval_reviews", ["id"], index=["suite"], reason=Json)


class Gates(Repository):
    """The stored gates. Every list of them is newest first."""

    def keep(self, record: GateRecord, terms: dict[str, Any], report: dict[str, Any]) -> None:
        """Store a gate, in place of any with its id."""
        self._database.put(gates, {**vars(record), "terms": terms, "report": report})

    def details(self, gate_id: str, part: Literal["terms", "report"]) -> dict[str, Any]:
        """Read a gate's terms or its report."""
        [found] = self._database.values(sa.select(gates.c[part]).where(gates.c.gate_id == gate_id))
        # A value may have become known as a secret since the report was made.
        return dict(Secrets().withhold(found) if part == "report" else found)

    def named(self, gate_id: str) -> GateRecord:
        """Return the gate with this id, which must exist."""
        return self._select(gates.c.gate_id == gate_id)[0]

    def starting_with(self, prefix: str) -> list[GateRecord]:
        """List the gates whose id, or whose run's id, starts with the prefix."""
        return self._select(
            sa.or_(*(gates.c[name].startswith(prefix, autoescape=True) for name in ("gate_id", "run_id")))
        )

    def of_change(self, change: str) -> list[GateRecord]:
        """List the gates of one change."""
        return self._select(gates.c.change == change)

    def ids_from(self, source: str) -> set[str]:
        """List the ids of a branch's or pull request's gates."""
        return {gate.gate_id for gate in self._select(gates.c.source == source)}

    def of_runs(self, run_ids: Collection[str]) -> list[GateRecord]:
        """List the gates of a few runs."""
        return self._select(gates.c.run_id.in_(run_ids))

    def current(self, only_held: bool = False) -> list[GateRecord]:
        """Return the latest gate of each suite on each source, or only those of them that do not pass."""
        place = sa.func.row_number().over(
            partition_by=[gates.c.suite, gates.c.source], order_by=gates.c.time.desc()
        )
        ranked = sa.select(gates.c.gate_id, place.label("place")).subquery()
        is_latest = gates.c.gate_id.in_(sa.select(ranked.c.gate_id).where(ranked.c.place == 1))
        return self._select(is_latest, gates.c.verdict != "pass" if only_held else sa.true())

    def latest_from(self, source: str) -> dict[str, GateRecord]:
        """Return the latest gate of each suite on one source."""
        return {gate.suite: gate for gate in reversed(self._select(gates.c.source == source))}

    def of(self, suite: str, limit: int | None = None) -> list[GateRecord]:
        """List a suite's gates."""
        return self._select(gates.c.suite == suite, limit=limit)

    def suites(self) -> list[str]:
        """List the suites that have gates."""
        return sorted(self._database.values(sa.select(gates.c.suite).distinct()))

    def _select(self, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[GateRecord]:
        query = gates.select().where(*conditions).order_by(gates.c.time.desc()).limit(limit)
        return self._database.records(GateRecord, query)


class Reviews(Repository):
    """The stored reviews. None is ever changed or removed: a later one of the same change takes over."""

    def add(self, review: Review) -> None:
        """Store a review, unless its id is known."""
        self._database.add(reviews, [vars(review)])

    def count(self) -> int:
        """Count the reviews that were not read from a comment."""
        query = sa.select(sa.func.count()).select_from(reviews).where(~reviews.c.id.contains(COMMENTS))
        return int(self._database.rows(query)[0][0])

    def total(self) -> int:
        """Count all reviews."""
        return int(self._database.rows(sa.select(sa.func.count()).select_from(reviews))[0][0])

    def log(self, start: int = 0, limit: int | None = None) -> list[tuple[Review, str | None]]:
        """List reviews, newest first, each with its gate's source if that gate is stored here."""
        query = sa.select(reviews, gates.c.source).outerjoin(gates, gates.c.gate_id == reviews.c.gate_id)
        query = query.order_by(reviews.c.time.desc(), reviews.c.id.desc()).offset(start).limit(limit)
        return [(Review(*row[:-1]), row.source) for row in self._database.rows(query)]

    def of(self, suite: str | None = None) -> list[Review]:
        """List the reviews of one suite or of all, oldest first."""
        return self._select(reviews.c.suite == suite if suite else sa.true())

    def of_change(self, change: str) -> list[Review]:
        """List the reviews of one change, oldest first."""
        return self._select(reviews.c.change == change)

    def _select(self, condition: sa.ColumnElement[bool]) -> list[Review]:
        query = reviews.select().where(condition).order_by(reviews.c.time, reviews.c.id)
        return self._database.records(Review, query)
