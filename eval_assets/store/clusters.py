"""What clustering keeps: each text's embedding, and a suite's latest clusters."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from eval_assets.store.database import Database, in_batches
from eval_assets.store.tables import clusters, embeddings


class Embeddings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, keys: Collection[str]) -> dict[str, bytes]:
        queries = (sa.select(embeddings).where(embeddings.c.key.in_(batch)) for batch in in_batches(keys))
        return {row.key: row.vector for query in queries for row in self._database.rows(query)}

    def keep(self, vectors: Mapping[str, bytes]) -> None:
        self._database.add(embeddings, [{"key": key, "vector": vectors[key]} for key in sorted(vectors)])


class Clusters:
    def __init__(self, database: Database) -> None:
        self._database = database

    def replace(self, suite: str, ranked: Sequence[Mapping[str, Any]]) -> None:
        self._database.put(clusters, {"suite": suite, "ranked": ranked})

    def of(self, suite: str) -> list[dict[str, Any]]:
        rows = self._database.rows(sa.select(clusters.c.ranked).where(clusters.c.suite == suite))
        return list(rows[0].ranked) if rows else []
