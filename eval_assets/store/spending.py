"""Spending by run, team, suite, model and activity. The command line, the workbench and DuckDB share these figures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

from eval_assets.core.answers import total
from eval_assets.core.compact import Compact
from eval_assets.core.errors import InputError
from eval_assets.store.calls import Calls, Spending
from eval_assets.store.database import Database
from eval_assets.store.runs import RunRecords
from eval_assets.store.tables import now

KINDS = ("team", "suite", "model", "activity")  # what spending is broken down by
NO_TEAM = "(no team)"
Item = TypeVar("Item")


class Cost(Compact, frozen=True):
    """Dollars are None where any call behind them had no known price."""

    runs: int
    spent: float | None
    generation_spent: float | None
    judge_spent: float | None
    known_spent: float  # without the unpriced calls
    unpriced_calls: int
    generation_tokens: int
    judge_tokens: int
    cached_tokens: int
    reasoning_tokens: int
    saved: float | None  # what the calls that runs reused did cost
    judgeable_cases: int  # the cases of judged suites
    kept_from_judge: int  # of those, the ones that the rules decided

    @property
    def kept_share(self) -> float | None:
        return self.kept_from_judge / self.judgeable_cases if self.judgeable_cases else None

    @property
    def tokens(self) -> int:
        return self.generation_tokens + self.judge_tokens

    def to_json(self) -> dict[str, Any]:
        return {**self.to_dict(), "kept_share": self.kept_share}


class RunCost(Compact, frozen=True):
    """What one team paid on one day for a run, or for work that left none. A run counts on its first day."""

    run_id: str
    suite: str
    team: str | None
    time: datetime
    cost: Cost

    def to_json(self) -> dict[str, Any]:
        return {
            "run_id": self.run_id,
            "suite": self.suite,
            "team": self.team,
            "time": self.time,
            **self.cost.to_dict(),
        }


@dataclass(frozen=True)
class Change:
    """What one team, suite, model or activity cost in a period, and in the period before."""

    name: str | None
    now: Cost
    before: Cost

    @property
    def dollars(self) -> float | None:
        if self.now.spent is None or self.before.spent is None:
            return None
        return self.known_dollars

    @property
    def known_dollars(self) -> float:
        return round(self.now.known_spent - self.before.known_spent, 10)

    @property
    def tokens(self) -> int:
        return self.now.tokens - self.before.tokens

    def to_json(self) -> dict[str, Any]:
        return {
            "spent": self.now.spent,
            "spent_before": self.before.spent,
            "change": self.dollars,
            "known_change": self.known_dollars,
            "tokens": self.now.tokens,
            "tokens_before": self.before.tokens,
        }


class _CountedRun(Compact, frozen=True):
    """The figures that come from a run's record, and from no charge."""

    run_id: str
    suite: str
    team: str | None
    time: datetime
    saved: float | None
    judgeable_cases: int
    kept_from_judge: int


_Entry = Spending | _CountedRun


@dataclass(frozen=True)
class Statement:
    """The charges and runs of a period, each at its own time and with its own team."""

    entries: Sequence[_Entry]  # runs first, and then charges from the oldest
    teams: Sequence[str]  # all that the store knows, in any period
    first_day: date | None = None
    before: "Statement | None" = None  # as many days again, up to the day before the first

    @cached_property
    def total(self) -> Cost:
        return _cost(self.entries)

    @property
    def is_told_in_tokens(self) -> bool:
        """Whether no dollar is known, in this period or the one before."""
        return not (self.total.known_spent or (self.before and self.before.total.known_spent))

    @cached_property
    def runs(self) -> list[RunCost]:
        """A row for each run, day and team, newest first."""
        return _run_costs(self.entries, lambda each: (each.run_id, each.time.date(), each.team))

    def whole_runs(self) -> list[RunCost]:
        """List each run once, newest first, with all that it cost in the period."""
        return _run_costs(self.entries, attrgetter("run_id"))

    def by(self, kind: str) -> dict[str | None, Cost]:
        """Sum by one of KINDS, in the order of the names. Only charges have a model and an activity."""
        groups = _groups((each for each in self.entries if hasattr(each, kind)), attrgetter(kind))
        return {name: _cost(groups[name]) for name in sorted(groups, key=str)}

    def changes(self, kind: str, in_tokens: bool = False) -> list[Change]:
        """Compare with the period before by one of KINDS, largest change first."""
        ours, theirs = self.by(kind), self.before.by(kind) if self.before else {}
        found = [Change(name, ours.get(name, NO_COST), theirs.get(name, NO_COST)) for name in ours | theirs]
        return sorted(found, key=lambda c: (0 if in_tokens else -abs(c.known_dollars), -abs(c.tokens)))

    def to_json(self) -> dict[str, Any]:
        def paid(kind: str) -> list[dict[str, Any]]:
            figures = ("spent", "known_spent", "unpriced_calls", "tokens")
            return [{kind: name} | {f: getattr(c, f) for f in figures} for name, c in self.by(kind).items()]

        return {
            "first_day": self.first_day,
            "total": self.total.to_json(),
            "teams": [{"team": name, **cost.to_json()} for name, cost in self.by("team").items()],
            "suites": [{"suite": name, **cost.to_json()} for name, cost in self.by("suite").items()],
            "models": paid("model"),
            "activities": paid("activity"),
            "runs": [run.to_json() for run in self.runs],
            "before": self.before
            and {"first_day": self.before.first_day, "total": self.before.total.to_json()},
            "changes": self.before
            and {kind: [{kind: c.name, **c.to_json()} for c in self.changes(kind)] for kind in KINDS},
        }


def statement_of(ledger: Database, days: int | None = None, team: str | None = None) -> Statement:
    """Gather the spending of the last whole days in UTC, of which today is one, or else of all time.

    Raises InputError for a team that the store does not know.
    """
    today = now().replace(hour=0, minute=0, second=0, microsecond=0)
    entries = _entries(ledger, today - timedelta(2 * days - 1) if days else None)
    teams = sorted({name or NO_TEAM for name in Calls(ledger).teams()})
    if team:
        if teams and team not in teams:
            raise InputError(f'Nothing was ever billed to "{team}". The teams are: {", ".join(teams)}.')
        entries = [each for each in entries if (each.team or NO_TEAM) == team]
    if not days:
        return Statement(entries, teams)
    first = today.date() - timedelta(days - 1)
    earlier = first - timedelta(days)
    before = Statement([each for each in entries if each.time.date() < first], teams, earlier)
    return Statement([each for each in entries if each.time.date() >= first], teams, first, before)


def _entries(ledger: Database, since: datetime | None) -> list[_Entry]:
    runs = []
    for record in RunRecords(ledger).all(since):
        summary, kept = record.summary, record.summary["kept_from_judge"]
        saved = summary["saved"]
        judgeable = 0 if kept is None else summary["counts"]["total"]
        runs.append(
            _CountedRun(record.run_id, record.suite, record.team, record.time, saved, judgeable, kept or 0)
        )
    return [*runs, *Calls(ledger).spending(since)]


def _groups(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _run_costs(entries: Iterable[_Entry], key: Callable[[_Entry], Any]) -> list[RunCost]:
    costs = [
        RunCost(group[0].run_id, group[0].suite, group[0].team, group[0].time, _cost(group))
        for group in _groups(entries, key).values()
    ]
    return sorted(costs, key=attrgetter("time"), reverse=True)


def _cost(entries: Sequence[_Entry]) -> Cost:
    runs = [each for each in entries if isinstance(each, _CountedRun)]
    charges = [each for each in entries if isinstance(each, Spending)]
    generation = [charge for charge in charges if charge.purpose == "generation"]
    judge = [charge for charge in charges if charge.purpose == "judge"]
    return Cost(
        runs=len(runs),
        spent=_dollars(charges),
        generation_spent=_dollars(generation),
        judge_spent=_dollars(judge),
        known_spent=round(sum((charge.cost for charge in charges), 0.0), 10),
        unpriced_calls=sum(charge.unpriced_calls for charge in charges),
        generation_tokens=sum(charge.input_tokens + charge.output_tokens for charge in generation),
        judge_tokens=sum(charge.input_tokens + charge.output_tokens for charge in judge),
        cached_tokens=sum(charge.cached_tokens for charge in charges),
        reasoning_tokens=sum(charge.reasoning_tokens for charge in charges),
        saved=total(run.saved for run in runs),
        judgeable_cases=sum(run.judgeable_cases for run in runs),
        kept_from_judge=sum(run.kept_from_judge for run in runs),
    )


def _dollars(charges: list[Spending]) -> float | None:
    return total(charge.dollars for charge in charges)


NO_COST = _cost([])
