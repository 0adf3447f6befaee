"""Copies of the ledger's own tables, such as spending, gates and traffic, kept up to date for DuckDB."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from eval_assets.core.hashing import digest
from eval_assets.core.secrets import map_texts, storable
from eval_assets.store import tables
from eval_assets.store.calls import Calls
from eval_assets.store.database import Database
from eval_assets.store.documents import Facts
from eval_assets.store.feedback import Clusters, Feedback
from eval_assets.store.parquet import Tables
from eval_assets.store.production import ProductionScores
from eval_assets.store.results import Results
from eval_assets.store.runs import RunRecords
from eval_assets.store.spending import RunCost, statement_of
from eval_assets.store.view_columns import LEDGER_TABLES

Row = Mapping[str, Any]
COMPARISONS = "comparison/"  # how the keys of their facts start
RUN_SOURCES = (tables.charges, tables.runs, tables.facts)
FEEDBACK_SOURCES = (tables.feedback, tables.curations, tables.clusters)


def as_cell(value: Any) -> str | None:
    """Give a text as it is, and any other value as JSON."""
    if value is None:
        return None
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


@dataclass(frozen=True)
class _DailyCopy:
    """A view of one table, copied day by day, so that a new row never costs a copy of all the old ones."""

    view: str
    written: sa.Column[datetime]  # it rises whenever a row changes
    rows_of: Callable[[Row], list[Row]] = lambda row: [row]
    only: sa.ColumnElement[bool] = sa.true()  # noqa: RUF009
    rises_to_now: bool = False  # then a day's count and latest time tell every change


def _gate(row: Row) -> list[Row]:
    report = row["report"]
    return [{**report, "score": report.get("mean_score"), **row}]


def _calibration(row: Row) -> list[Row]:
    found = row["value"]
    estimates = {
        name: each["value"] for name, each in found.items() if isinstance(each, dict) and "value" in each
    }
    versions = {**found["versions"], "labels_version": found["versions"]["labels"], "labels": found["labels"]}
    people = {f"human_{end}": (found.get("human_agreement") or {}).get(end) for end in ("low", "high")}
    named = {**versions, **people, "judge_name": found.get("judge")}
    return [{**found, **found["agreement"], **estimates, **named, **row}]


def _labels(row: Row) -> list[Row]:
    shared = {**row, "labels_version": row["version"]}
    return [
        {**shared, "output": label.get("output_1"), **label, "labeller": label.get("by"), "labelled_at": at}
        for label in row["rows"]
        for at in [datetime.fromisoformat(label["labelled_at"]) if "labelled_at" in label else None]
    ]


def _variants(key: str, comparison: Row) -> list[Row]:
    compared_at = datetime.fromisoformat(comparison["time"])
    shared = {**comparison, "comparison_id": key.rpartition("/")[2], "time": compared_at}
    return [{**shared, **each, "settings": json.dumps(each["settings"])} for each in comparison["variants"]]


DAILY_COPIES = (
    _DailyCopy("gates", tables.gates.c.time, _gate),
    _DailyCopy("reviews", tables.reviews.c.time, lambda row: [{**row, "reviewer": row["by"]}]),
    _DailyCopy(
        "calibrations", tables.facts.c.time, _calibration, tables.facts.c.key.startswith("calibration/")
    ),
    _DailyCopy("labels", tables.labels.c.time, _labels),
    _DailyCopy("traffic", tables.traffic.c.changed, rises_to_now=True),
)


class LedgerViews:
    """Writes the Parquet behind the views that show the ledger's own tables."""

    def __init__(self, database: Database, results: Results) -> None:
        self._database, self._results = database, results

    def follow_writes(self) -> None:
        """Update the views of the tables that this process has written to."""
        self._update(self._database.take_written())

    def update(self) -> None:
        """Update every view, whoever wrote to the ledger."""
        self._update(set(tables.metadata.tables))

    def _update(self, changed: set[str]) -> None:
        for copy in DAILY_COPIES:
            if copy.written.table.name in changed:
                self._results.copy_ledger([copy.view], self._days(copy), partial(self._day, copy))
        if changed & {table.name for table in RUN_SOURCES}:
            self._copy_runs()
        if changed & {table.name for table in FEEDBACK_SOURCES}:
            queues = {digest(suite): self._queue(suite) for suite in Feedback(self._database).suites()}
            self._copy_whole(["feedback", "clusters"], queues)
        if tables.production_scores.name in changed:
            rows = ProductionScores(self._database).rows()
            self._copy_whole(["production_scores"], {"all": {"production_scores": rows}} if rows else {})
        if tables.coverage.name in changed:
            stored = self._database.rows(sa.select(tables.coverage).order_by(tables.coverage.c.suite))
            rows = [{**row.record, "suite": row.suite} for row in stored if "rows" in row.record]
            self._copy_whole(["coverage"], {"all": {"coverage": rows}} if rows else {})

    def _copy_runs(self) -> None:
        """The spending, the runs' labels and the compared variants."""
        calls, records = Calls(self._database), RunRecords(self._database)
        paid, runs, comparisons = calls.state(), records.state(), Facts(self._database).under(COMPARISONS)

        def copy(view: str, state: str, rows: Callable[[], Iterable[Row]]) -> None:
            self._results.copy_ledger([view], {"all": state}, lambda _: {view: _cells(view, rows())})

        copy("spending", paid, lambda: (each.to_dict() for each in calls.spending()))
        copy("costs", f"{paid} {runs}", lambda: map(RunCost.to_json, statement_of(self._database).runs))
        copy("annotations", runs, lambda: ({"run_id": r.run_id, **r.annotations} for r in records.all()))
        copy("variants", digest(comparisons), lambda: (r for c in comparisons.items() for r in _variants(*c)))

    def _copy_whole(self, views: list[str], parts: Mapping[str, Tables]) -> None:
        """For rows that change with no trace in a column, so that only their content tells."""
        cells = {
            part: {view: list(_cells(view, rows[view])) for view in views} for part, rows in parts.items()
        }
        self._results.copy_ledger(
            views, {part: digest(str(cells[part])) for part in cells}, cells.__getitem__
        )

    def _days(self, copy: _DailyCopy) -> dict[str, str]:
        day = sa.func.date(copy.written, type_=sa.Date)
        groups = [day] if copy.rises_to_now else [day, copy.written]
        query = sa.select(day, sa.func.count(), sa.func.max(copy.written)).where(copy.only).group_by(*groups)
        times = defaultdict(list)
        for each, count, latest in self._database.rows(query):
            times[str(each)].append(f"{count} {latest}")
        return {each: digest(sorted(found)) for each, found in times.items()}

    def _day(self, copy: _DailyCopy, day: str) -> Tables:
        start = datetime.combine(date.fromisoformat(day), time(), UTC)
        in_day = (copy.written >= start) & (copy.written < start + timedelta(days=1))
        stored = self._database.stream(sa.select(copy.written.table).where(copy.only, in_day))
        return {copy.view: _cells(copy.view, (each for row in stored for each in copy.rows_of(row._mapping)))}

    def _queue(self, suite: str) -> Tables:
        feedback, clusters = Feedback(self._database), Clusters(self._database).of(suite)
        queued, statuses = feedback.of(suite), feedback.statuses(suite)
        cluster_of = {member: cluster["id"] for cluster in clusters for member in cluster["members"]}
        events = ({**vars(e), **statuses[e.id].to_json(), "cluster_id": cluster_of.get(e.id)} for e in queued)
        ranked = (
            {**near, **cluster, "suite": suite, "rank": rank, "nearest_case_id": near.get("id")}
            for rank, cluster in enumerate(clusters, start=1)
            for near in [cluster["nearest_case"] or {}]
        )
        return {"feedback": events, "clusters": ranked}


def _cells(view: str, rows: Iterable[Row]) -> Iterator[Row]:
    columns = LEDGER_TABLES[view]
    for row in rows:
        yield {
            name: as_cell(row.get(name)) if kind == "string" else map_texts(row.get(name), storable)
            for name, kind in columns.items()
        }
