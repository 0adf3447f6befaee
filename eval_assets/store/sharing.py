"""The rows that must outlive one machine, as packs that any store can take in, in any order."""

import gzip
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from eval_assets.core.errors import InputError
from eval_assets.store import tables
from eval_assets.store.calls import Call, Calls
from eval_assets.store.database import FORMAT, Repository, in_batches
from eval_assets.store.tables import shared

REPLACEABLE = (tables.gates, tables.facts, tables.charges)  # the later row wins
WHOLE = (*REPLACEABLE, tables.trend, tables.reviews, tables.samples)
BEHIND_RUNS = (tables.calls, tables.snapshots, tables.run_notes, tables.runs)
BY_NAME = {table.name: table for table in (*BEHIND_RUNS, *WHOLE)}
LARGEST_PACK = 40_000_000  # bytes before compression; GitHub takes files of up to 100 MB
PACK = "pack"
PIN_REQUEST = "pin request/"  # with a suite's name, the key of a fact


class Sharing(Repository):
    """Packs and unpacks rows for the data branch, and remembers which the branch has."""

    def packs(self) -> set[str]:
        """List the names of the packs that were taken in."""
        return self._known(PACK)

    def runs(self) -> set[str]:
        """List the ids of the runs that the data branch has."""
        return self._known(tables.runs.name)

    def forget(self) -> None:
        """Treat every row and pack as not shared."""
        self._database.execute(shared.delete())

    def new_packs(
        self, run_ids: Collection[str], versions: Collection[str], calls: Collection[str]
    ) -> Iterator[bytes]:
        """Pack all that is not shared yet, with these runs and what is behind them."""
        wanted = zip(BEHIND_RUNS, (calls, versions, run_ids, run_ids), strict=True)
        parts = [self._unshared(table, list(keys)) for table, keys in wanted]
        return _packs(itertools.chain(*parts, *map(self._unshared, WHOLE)))

    def new_packs_without_results(self, suites: Collection[str]) -> Iterator[bytes]:
        """Pack the spending and the requests for pins that are not shared yet. No verdict rests on these."""
        requests = self._unshared(tables.facts, [PIN_REQUEST + suite for suite in suites])
        return _packs(itertools.chain(self._unshared(tables.charges), requests))

    def take_in(self, name: str, pack: bytes) -> bool:
        """Merge a pack, and tell whether its calls replaced any of ours. They were recorded first, so they win."""
        header, *lines = gzip.decompress(pack).decode().split("\n")
        if json.loads(header)["format"] > FORMAT:
            raise InputError("The data branch was written by a later release. Upgrade eval-assets.")
        by_table: dict[sa.Table, list[dict[str, Any]]] = {}
        for table_name, row in map(json.loads, lines):
            by_table.setdefault(BY_NAME[table_name], []).append(_with_times(BY_NAME[table_name], row))
        marks = [{"kind": PACK, "key": name, "time": None}]
        with self._database.work_lock(), self._database.transaction() as connection:
            theirs = {row["key"]: Call.from_json(row["record"]) for row in by_table.get(tables.calls, [])}
            replaced = any(ours != theirs[key] for key, ours in Calls(self._database).find(theirs).items())
            for table, rows in by_table.items():
                connection.execute(self._merging(table), rows)
                marks += [
                    {"kind": table.name, "key": row[_key(table).name], "time": row.get("time")}
                    for row in rows
                ]
            connection.execute(self._merging(shared), marks)
        return replaced

    def _merging(self, table: sa.Table) -> Any:
        insert = self._database.insert(table)
        if table in (*REPLACEABLE, shared):
            replaces = insert.excluded.time > table.c.time
        elif table is tables.runs:
            replaces = table.c.score.is_(None)
        elif table is tables.calls:
            replaces = None
        else:
            return insert.on_conflict_do_nothing()
        return insert.on_conflict_do_update(
            index_elements=table.primary_key, set_=dict(insert.excluded), where=replaces
        )

    def _unshared(
        self, table: sa.Table, keys: list[str] | None = None
    ) -> Iterator[tuple[sa.Table, dict[str, Any]]]:
        is_shared = [shared.c.kind == table.name, shared.c.key == _key(table)]
        if table in REPLACEABLE:
            is_shared.append(shared.c.time >= table.c.time)
        query = sa.select(table).where(~sa.exists().where(*is_shared))
        queries = [query] if keys is None else [query.where(_key(table).in_(b)) for b in in_batches(keys)]
        for narrowed in queries:
            yield from ((table, dict(row._mapping)) for row in self._database.rows(narrowed))

    def _known(self, kind: str) -> set[str]:
        return {row.key for row in self._database.rows(sa.select(shared.c.key).where(shared.c.kind == kind))}


def _key(table: sa.Table) -> sa.Column[Any]:
    return next(iter(table.primary_key))


def _packs(rows: Iterable[tuple[sa.Table, dict[str, Any]]]) -> Iterator[bytes]:
    lines, size = [], 0
    for table, row in rows:
        lines.append(json.dumps([table.name, row], default=datetime.isoformat))
        if (size := size + len(lines[-1])) > LARGEST_PACK:
            yield _packed(lines)
            lines, size = [], 0
    if lines:
        yield _packed(lines)


def _packed(lines: Iterable[str]) -> bytes:
    return gzip.compress("\n".join([json.dumps({"format": FORMAT}), *lines]).encode(), mtime=0)


def _with_times(table: sa.Table, row: Mapping[str, Any]) -> dict[str, Any]:
    times = {column.name for column in table.c if isinstance(column.type, tables.Time)}
    return {name: datetime.fromisoformat(value) if name in times else value for name, value in row.items()}
