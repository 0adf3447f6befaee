"""Small findings that are worked out once and looked up by name."""

from typing import Any

import sqlalchemy as sa

from eval_assets.store.database import Database
from eval_assets.store.tables import facts, now


class Facts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, key: str, value: Any) -> None:
        self._database.put(facts, {"key": key, "value": value, "time": now()})

    def read(self, key: str) -> Any:
        rows = self._database.rows(sa.select(facts.c.value).where(facts.c.key == key))
        return rows[0].value if rows else None

    def under(self, prefix: str) -> dict[str, Any]:
        """Newest first."""
        query = sa.select(facts).where(facts.c.key.startswith(prefix, autoescape=True))
        rows = self._database.rows(query.order_by(facts.c.time.desc()))
        return {
            row.key: row.value for row in rows if row.key.startswith(prefix)
        }  # SQLite's LIKE ignores case
