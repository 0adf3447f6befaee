"""The records of runs, their sample numbers, and the trend of those that stand for the default branch."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from eval_assets.core.errors import InputError
from eval_assets.core.formatting import CONTROL_CHARACTERS
from eval_assets.core.hashing import digest
from eval_assets.store import tables
from eval_assets.store.database import Repository
from eval_assets.store.registers import Register
from eval_assets.store.tables import Name, run_notes, samples, table_of

SHORTEST_PREFIX = 6
LONGEST_LABEL = 200

# Every kind but "run" makes its run the anchor.
PointKind = Literal["run", "pin", "approved", "gain", "moved", "cleared"]


@dataclass(frozen=True)
class Experiment:
    """Why a run does not stand for its suite. Such a run is off the trend, and never counts as the latest."""

    kind: Literal["partial", "variant"]
    about: str  # such as "3 of 200 cases"

    def __str__(self) -> str:
        return f"{self.kind}: {self.about}"


@dataclass(frozen=True)
class _RunRow:
    run_id: str
    suite: str
    team: str | None
    versions: dict[str, str]
    sample: int
    draw: int
    score: float | None
    summary: dict[str, Any]
    commit: str | None
    time: datetime


@dataclass(frozen=True)
class RunRecord(_RunRow):
    """A run's versions, score and summary, without its cases, and what has been said of it since."""

    is_baseline: bool = False
    experiment: Experiment | None = None
    label: str | None = None
    commit_subject: str | None = None

    @property
    def annotations(self) -> dict[str, Any]:
        """What tells the run from others, as JSON and DuckDB give it."""
        return {
            "label": self.label,
            "commit_subject": self.commit_subject,
            "partial": bool(self.experiment and self.experiment.kind == "partial"),
            "experiment": self.experiment and str(self.experiment),
        }


@dataclass(frozen=True)
class TrendPoint:
    """A run's place on the default branch."""

    suite: str
    run_id: str
    kind: PointKind
    note: str  # for an approved drop, its change
    commit: str | None
    committed: datetime
    depth: int  # the commit's number of ancestors, which orders commits of one second
    time: datetime


@dataclass(frozen=True)
class PinRequest:
    """A pin of another machine, which CI applies to its own run of that commit."""

    commit: str
    time: datetime


runs = table_of(_RunRow, "eval_runs", ["run_id"], index=["suite"], draw=sa.Integer)
trend = table_of(TrendPoint, "eval_trend", ["id"], index=["suite"], id=Name, depth=sa.Integer)
# What is said of a run can change, so it is kept beside the run.
_EXPERIMENT, _LABEL, _SUBJECT = (
    sa.select(table.c.value).where(table.c[key] == runs.c[key]).scalar_subquery()
    for table, key in (
        (tables.experiments, "run_id"),
        (tables.run_labels, "run_id"),
        (tables.commit_subjects, "commit"),
    )
)


class RunRecords(Repository):
    """The stored runs."""

    def keep(self, record: RunRecord, notes: dict[str, Any]) -> None:
        """Add a run, or complete one. A run keeps its first time and commit, and a score never changes."""
        outcome = {"score": record.score, "summary": record.summary}
        insert = self._database.insert(runs).values({c.name: getattr(record, c.name) for c in runs.c})
        upsert = insert.on_conflict_do_update(
            index_elements=["run_id"], set_=outcome, where=runs.c.score.is_(None)
        )
        noting = self._database.insert(run_notes).values(run_id=record.run_id, notes=notes)
        with self._database.transaction() as connection:
            if connection.execute(upsert.returning(runs.c.run_id)).all():
                connection.execute(
                    noting.on_conflict_do_update(index_elements=["run_id"], set_={"notes": notes})
                )

    def classify(self, run_id: str, experiment: Experiment | None) -> None:
        """Note why a run is about to be kept. It is an experiment until ordinary work makes the same run."""
        known = self.find(run_id)
        if known is None or known.experiment:
            Register(self._database, tables.experiments, Experiment).change(experiment, run_id=run_id)

    def label(self, run_id: str, text: str) -> None:
        """Give a run a label, in place of any that it has. An empty text removes it."""
        Register(self._database, tables.run_labels, str).change(text or None, run_id=run_id)

    def commits_without_subject(self) -> set[str]:
        """List the runs' commits whose subjects are not noted."""
        query = sa.select(runs.c.commit).distinct().where(_SUBJECT.is_(None))
        return set(filter(None, self._database.values(query)))

    def find(self, run_id: str) -> RunRecord | None:
        """Return the run with exactly this id, or None."""
        return next(iter(self._select(runs.c.run_id == run_id)), None)

    def named(self, typed: str) -> RunRecord:
        """Return the run whose id is, or starts with, what a user typed."""
        typed = typed.strip().lower()
        prefixed = runs.c.run_id.startswith(typed, autoescape=True)
        matches = self._select(prefixed, limit=2) if len(typed) >= SHORTEST_PREFIX else []
        if len(matches) != 1:
            problem = "Several runs start with" if matches else "This store has no run"
            raise InputError(f'{problem} "{typed}". `eval-assets history` lists the ids.')
        return matches[0]

    def notes(self, run_id: str) -> dict[str, Any]:
        """Read the part of a run's record that grows with its cases. It is empty if missing."""
        return next(iter(self._database.values(sa.select(run_notes.c.notes).filter_by(run_id=run_id))), {})

    def of(self, suite: str, limit: int | None = None, experiments: bool = False) -> list[RunRecord]:
        """List a suite's runs, newest first, without gates' extra samples. Experiments come only if asked for."""
        is_wanted = (
            sa.true() if experiments else sa.func.coalesce(sa.cast(_EXPERIMENT, sa.Text), "null") == "null"
        )
        return self._select(runs.c.suite == suite, runs.c.draw == 0, is_wanted, limit=limit)

    def all(self, since: datetime | None = None) -> list[RunRecord]:
        """List every suite's runs, or those from a time on, newest first, without gates' extra samples."""
        return self._select(runs.c.draw == 0, runs.c.time >= since if since else sa.true())

    def with_draws(self) -> list[RunRecord]:
        """List every run and extra sample, newest first."""
        return self._select()

    def on_trend(self, suite: str) -> dict[str, RunRecord]:
        """Return the runs on a suite's trend, by id."""
        joined = sa.select(trend.c.run_id).where(trend.c.suite == suite)
        return {record.run_id: record for record in self._select(runs.c.run_id.in_(joined))}

    def draws_of(self, *records: RunRecord) -> list[RunRecord]:
        """Return the extra samples that gates took of these runs."""
        wanted = {(record.suite, record.sample, digest(record.versions)) for record in records}
        found = self._select(runs.c.suite.in_({record.suite for record in records}), runs.c.draw > 0)
        return sorted(
            (r for r in found if (r.suite, r.sample, digest(r.versions)) in wanted), key=lambda r: r.draw
        )

    def ids(self) -> set[str]:
        """List the id of every run and extra sample."""
        return set(self._database.values(sa.select(runs.c.run_id)))

    def suites(self) -> list[str]:
        """List the suites that have runs."""
        return sorted(self._database.values(sa.select(runs.c.suite).distinct()))

    def _select(self, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[RunRecord]:
        query = sa.select(
            runs, _EXPERIMENT.label("experiment"), _LABEL.label("label"), _SUBJECT.label("commit_subject")
        )
        rows = self._database.rows(query.where(*conditions).order_by(runs.c.time.desc()).limit(limit))
        return [
            RunRecord(**{**row._mapping, "experiment": row.experiment and Experiment(**row.experiment)})
            for row in rows
        ]


def checked_label(typed: str | None) -> str | None:
    """Make one line of a label. Raises InputError for one that is too long."""
    label = typed and " ".join(CONTROL_CHARACTERS.sub(" ", typed).split())
    if label and len(label) > LONGEST_LABEL:
        raise InputError(f"The label has {len(label):,} characters. Shorten it to {LONGEST_LABEL}.")
    return label


class Samples(Repository):
    """The sample numbers that each subject has been run under."""

    def latest(self, suite: str, subject: str, beside: int | None = None) -> int:
        """Return the subject's latest sample.

        A new subject joins `beside` or else the suite's latest, so that their shared calls are reused.
        """
        query = sa.select(samples.c.subject, sa.func.max(samples.c.number)).where(samples.c.suite == suite)
        newest: dict[str, int] = {row[0]: row[1] for row in self._database.rows(query.group_by("subject"))}
        if subject not in newest:
            newest[subject] = max(newest.values(), default=0) if beside is None else beside
            self.add(suite, subject, newest[subject])
        return newest[subject]

    def unused(self) -> int:
        """Give a number that no call has used. It comes from the clock, so that merged stores do not share it."""
        [(highest,)] = self._database.rows(sa.select(sa.func.max(samples.c.number)))
        return max(time.time_ns() // 1000, int(highest or 0) + 1)

    def fresh(self, suite: str, subject: str) -> int:
        """Make an unused number the subject's latest sample."""
        self.add(suite, subject, number := self.unused())
        return number

    def add(self, suite: str, subject: str, number: int) -> None:
        """Note that a subject has this sample."""
        row_id = digest([suite, subject, number], 32)
        self._database.add(samples, [{"id": row_id, "suite": suite, "subject": subject, "number": number}])


class Trend(Repository):
    """The runs that stand for each suite's default branch."""

    def add(self, point: TrendPoint) -> None:
        """Add a point, unless it is there already."""
        again = point.time.isoformat() if point.kind == "pin" else None  # a run may be pinned twice
        name = digest([point.run_id, point.kind, point.note, point.commit, again], 32)
        self._database.add(trend, [{"id": name, **vars(point)}])

    def hand_over(self, run_id: str, successor: str | None) -> None:
        """Give a run's points to another run, or with none, remove them."""
        change = trend.update().values(run_id=successor) if successor else trend.delete()
        self._database.execute(change.where(trend.c.run_id == run_id))

    def of(self, suite: str) -> list[TrendPoint]:
        """List a suite's points, oldest first."""
        return self._select(trend.c.suite == suite)

    def latest_pin(self, suite: str) -> TrendPoint | None:
        """Return the point that was last pinned as the baseline, or None."""
        pins = self._select(trend.c.suite == suite, trend.c.kind == "pin")
        return max(pins, key=lambda pin: pin.time, default=None)

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[TrendPoint]:
        query = trend.select().where(*conditions).order_by(trend.c.committed, trend.c.depth, trend.c.time)
        return self._database.records(TrendPoint, query)
