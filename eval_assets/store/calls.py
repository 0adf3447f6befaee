"""Recorded calls, and what was paid for them."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import sqlalchemy as sa

from eval_assets.answers import Usage
from eval_assets.store.database import Database
from eval_assets.store.tables import calls, charges, now

Purpose = Literal["generation", "judge", "retrieval", "check"]
KEYS_PER_QUERY = 500


@dataclass(frozen=True)
class Call:
    result: Any
    model: str | None = None  # as the server reports it
    usage: Usage | None = None
    cost: float | None = None
    latency: float | None = None

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "usage": self.usage and vars(self.usage)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "usage": data["usage"] and Usage(**data["usage"])})


@dataclass(frozen=True)
class Account:
    """Whose bill a call goes on, and why it was made."""

    run_id: str
    suite: str
    team: str | None
    activity: str = "run"


@dataclass(frozen=True)
class Charge:
    """One reply that was paid for, whether or not it became the recorded answer."""

    account: Account
    purpose: Purpose
    call: Call

    def to_row(self) -> dict[str, Any]:
        usage = self.call.usage
        return {
            "id": uuid.uuid4().hex,
            **vars(self.account),
            "purpose": self.purpose,
            "model": self.call.model and self.call.model.replace("\0", ""),  # Postgres holds no NUL
            "input_tokens": usage and usage.input,
            "cached_tokens": usage and usage.cached,
            "output_tokens": usage and usage.output,
            "reasoning_tokens": usage and usage.reasoning,
            "cost": self.call.cost,
            "time": now(),
        }


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert(calls).on_conflict_do_nothing().returning(calls.c.key)
        self._select = sa.select(calls).where(calls.c.key.in_(sa.bindparam("keys", expanding=True)))

    def find(self, keys: Collection[str]) -> dict[str, Call]:
        wanted, found = list(keys), {}
        with self._database.transaction() as connection:
            for start in range(0, len(wanted), KEYS_PER_QUERY):
                rows = connection.execute(self._select, {"keys": wanted[start : start + KEYS_PER_QUERY]})
                found.update({row.key: Call.from_json(row.record) for row in rows})
        return found

    def record(self, answers: Mapping[str, Call], paid: Sequence[Charge]) -> dict[str, Call]:
        """Keep answers with their charges, and give back what now stands under each key."""
        # Sorted, so that two writers on Postgres take their row locks in one order.
        rows = [{"key": key, "record": answers[key].to_json()} for key in sorted(answers)]
        with self._database.transaction() as connection:
            won = set(connection.scalars(self._insert, rows)) if rows else set()
            if paid:
                connection.execute(charges.insert(), [charge.to_row() for charge in paid])
        lost = answers.keys() - won
        return {**answers, **(self.find(lost) if lost else {})}

    def spent_on(self, run_id: str) -> float | None:
        """All that a run has cost, over every attempt; None if any price was unknown."""
        totals = sa.select(sa.func.sum(charges.c.cost), sa.func.count() - sa.func.count(charges.c.cost))
        [(dollars, unpriced)] = self._database.rows(totals.where(charges.c.run_id == run_id))
        return None if unpriced else dollars or 0.0
