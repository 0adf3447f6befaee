"""Recorded calls, and what was paid for them."""

import hashlib
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

import sqlalchemy as sa

from eval_assets.core.answers import Usage
from eval_assets.core.compact import Compact
from eval_assets.core.hashing import digest
from eval_assets.store.database import Database, in_batches
from eval_assets.store.runs import runs
from eval_assets.store.tables import Name, calls, now, table_of

Purpose = Literal["generation", "judge", "retrieval", "check", "tool"]
TOKENS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
SUMS = ("calls", *TOKENS, "cost", "unpriced_calls")


class Call(Compact, frozen=True):
    """The result of one call, with its usage and cost."""

    result: Any
    model: str | None = None  # as the server reports it
    usage: Usage | None = None
    cost: float | None = None
    latency: float | None = None
    paid_by: str | None = None  # the id of the run that was billed for it
    time: float | None = None  # when the work that paid for it began, in seconds since the epoch
    fingerprint: str | None = None  # the server's `system_fingerprint`
    looks_cut: bool = False  # the server counted fewer tokens than the prompt can have

    def to_json(self) -> dict[str, Any]:
        """Return the call as it is stored. The rows of an outputs file are hashed in this form."""
        data = self.to_dict()
        data["usage"] = self.usage and self.usage.to_dict()
        for name in ("paid_by", "time", "fingerprint", "looks_cut"):
            if not data[name]:
                del data[name]
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Read back what `to_json` gave."""
        return cls(**{**data, "usage": Usage(**data["usage"])} if data["usage"] else data)


def oldest_time(calls: Sequence[Call]) -> float | None:
    """Date what rests on one or more calls. The time is None if that of any is unknown."""
    times = [call.time for call in calls if call.time is not None]
    return min(times) if len(times) == len(calls) else None


@dataclass(frozen=True)
class Account:
    """Whose bill a call goes on, and why it was made."""

    run_id: str
    suite: str
    team: str | None
    activity: str = "run"
    work: str = field(default_factory=lambda: uuid.uuid4().hex)  # so that no other process adds to its rows


@dataclass(frozen=True)
class Charge:
    """One reply that was paid for, whether or not it became the recorded answer."""

    account: Account
    purpose: Purpose
    call: Call

    def sums(self) -> dict[str, float]:
        """Return what this charge adds to each of SUMS."""
        usage, cost = self.call.usage or Usage(), self.call.cost
        tokens = {f"{kind}_tokens": count for kind, count in usage.counts().items()}
        return {"calls": 1, **tokens, "cost": cost or 0.0, "unpriced_calls": int(cost is None)}


class Spending(Compact, frozen=True):
    """The summed charges of one piece of work on one day in UTC, for one purpose and model."""

    run_id: str
    suite: str
    team: str | None
    purpose: str
    activity: str
    model: str | None
    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost: float  # of the calls whose price is known
    unpriced_calls: int
    time: datetime  # of the latest of them

    @property
    def dollars(self) -> float | None:
        return None if self.unpriced_calls else self.cost


# Running sums, which are raised in the transaction that records a call.
charges = table_of(Spending, "eval_charges", ["id"], index=["run_id"], id=Name)


class Calls:
    """The recorded calls and their charges."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert(calls).on_conflict_do_nothing().returning(calls.c.key)
        charging = database.insert(charges)
        raised = {name: charges.c[name] + charging.excluded[name] for name in SUMS}
        self._charge = charging.on_conflict_do_update(
            index_elements=["id"], set_={**raised, "time": charging.excluded.time}
        )
        self._select = sa.select(calls).where(calls.c.key.in_(sa.bindparam("keys", expanding=True)))

    def find(self, keys: Collection[str]) -> dict[str, Call]:
        """Return the calls that are recorded under any of the keys."""
        with self._database.transaction() as connection:
            found = (connection.execute(self._select, {"keys": batch}) for batch in in_batches(keys))
            return {row.key: Call.from_json(row.record) for rows in found for row in rows}

    def fingerprint(self, keys: Collection[str]) -> str:
        """Hash what is recorded under the keys. It changes if any of those calls is removed or replaced."""
        found, as_text = hashlib.sha256(), self._select.with_only_columns(sa.cast(calls.c.record, sa.Text))
        with self._database.transaction() as connection:
            for batch in in_batches(sorted(keys)):
                found.update(
                    "".join(connection.scalars(as_text.order_by(calls.c.key), {"keys": batch})).encode()
                )
        return found.hexdigest()

    def record(self, answers: Mapping[str, Call], paid: Sequence[Charge]) -> dict[str, Call]:
        """Keep answers with their charges, and give back what now stands under each key."""
        # Sorted, so that two writers on Postgres take their row locks in one order.
        rows = [{"key": key, "record": answers[key].to_json()} for key in sorted(answers)]
        with self._database.transaction() as connection:
            won = set(connection.scalars(self._insert, rows)) if rows else set()
            if paid:
                connection.execute(self._charge, _rows_of(paid))
        lost = answers.keys() - won
        return {**answers, **(self.find(lost) if lost else {})}

    def spending(self, since: datetime | None = None) -> list[Spending]:
        """List all spending, or that from a time on, oldest first."""
        query = charges.select().where(charges.c.time >= since if since else sa.true())
        return self._database.records(Spending, query.order_by(charges.c.time))

    def teams(self) -> set[str | None]:
        """Name every team that has a charge or a run."""
        query = sa.union(sa.select(charges.c.team), sa.select(runs.c.team).where(runs.c.draw == 0))
        return set(self._database.values(query))


def _rows_of(paid: Sequence[Charge]) -> list[dict[str, Any]]:
    rows: dict[tuple[str | None, ...], dict[str, Any]] = {}
    time = now()
    day = str(time.date())
    for charge in paid:
        model = charge.call.model
        if (key := (charge.account.work, charge.purpose, model, day)) not in rows:
            names = {name: value for name, value in vars(charge.account).items() if name != "work"}
            rows[key] = dict(id=digest(key, 32), **names, purpose=charge.purpose, model=model, time=time)
        for name, amount in charge.sums().items():
            rows[key][name] = rows[key].get(name, 0) + amount
    return list(rows.values())
