"""Typed values that are looked up by a few names, such as a calibration by its suite, judge, rubric and labels."""

from functools import cache
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from eval_assets.store.database import Database, Repository
from eval_assets.store.tables import now

Value = TypeVar("Value")


class Register(Repository, Generic[Value]):
    """The values in a table that `tables.register` made. Each method takes the key's columns as keywords."""

    def __init__(self, database: Database, table: sa.Table, kind: type[Value]) -> None:
        super().__init__(database)
        self._table, self._kind = table, kind

    def keep(self, value: Value | None, **key: str) -> None:
        """Store a value as the newest. None withdraws one, since a merge would bring a deleted row back."""
        stored = _adapter(self._kind).dump_python(value)
        self._database.put(self._table, {**key, "value": stored, "time": now()})

    def change(self, value: Value | None, **key: str) -> None:
        """Store a value, unless it is there already."""
        if value != self.find(**key):
            self.keep(value, **key)

    def find(self, **key: str) -> Value | None:
        """Return the newest value whose key has these parts, or None."""
        found = self._database.values(self._newest_first(key).limit(1))
        return self._parsed(found[0]) if found else None

    def all(self, **key: str) -> list[Value]:
        """List the values whose keys have these parts, newest first."""
        found = map(self._parsed, self._database.values(self._newest_first(key)))
        return [value for value in found if value is not None]

    def by(self, part: str) -> dict[str, Value]:
        """Map one column of the keys to the newest value of each."""
        rows = self._database.rows(self._newest_first({}).add_columns(self._table.c[part]))
        return {name: value for stored, name in reversed(rows) if (value := self._parsed(stored)) is not None}

    def _newest_first(self, key: dict[str, str]) -> sa.Select[Any]:
        return sa.select(self._table.c.value).filter_by(**key).order_by(self._table.c.time.desc())

    def _parsed(self, stored: Any) -> Value | None:
        value: Value | None = _adapter(self._kind).validate_python(stored)
        return value


_adapter: Any = cache(lambda kind: TypeAdapter(kind | None))
