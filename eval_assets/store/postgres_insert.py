"""Postgres's INSERT, called as SQLite's is."""

from typing import Any, Self

from sqlalchemy.dialects import postgresql


class Insert(postgresql.Insert):
    inherit_cache = True

    def on_conflict_do_update(self, index_elements: Any, **options: Any) -> Self:  # type: ignore[override]
        """Return the original takes a constraint first."""
        return super().on_conflict_do_update(index_elements=index_elements, **options)
