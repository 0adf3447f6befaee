"""The store: a ledger of what happened, and results that can be rebuilt from it."""

import os
import weakref
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from eval_assets.core.errors import InputError
from eval_assets.core.temporary import temporary_folder
from eval_assets.store import tables
from eval_assets.store.calls import Calls
from eval_assets.store.database import Database, in_batches
from eval_assets.store.documents import Facts, Labels, Plans, Snapshots
from eval_assets.store.feedback import Clusters, CoverageRecords, Embeddings, Feedback
from eval_assets.store.gates import Gates, Reviews
from eval_assets.store.ledger_views import LedgerViews
from eval_assets.store.production import ProductionScores
from eval_assets.store.results import Results
from eval_assets.store.runs import EXPERIMENT, LABEL, RunRecord, RunRecords, Samples, Trend
from eval_assets.store.sharing import Sharing
from eval_assets.store.sites import Sites
from eval_assets.store.traffic import Traffic
from eval_assets.store.work_cache import WorkCache


@dataclass(frozen=True)
class Removal:
    """The keys of the rows that pruning removes."""

    runs: Collection[str]
    draws: Collection[str]  # their extra samples
    calls: Collection[str]
    snapshots: Collection[str]
    plans: Collection[str]


class Store:
    """A folder of results, with its ledger inside it or in the Postgres at `database_url`.

    `database_url` defaults to EVAL_ASSETS_DATABASE_URL. An empty one means SQLite.
    """

    def __init__(self, path: str | os.PathLike[str], database_url: str | None = None) -> None:
        self.path = Path(path).expanduser().resolve()
        self._make_folder()
        if database_url is None:
            database_url = os.environ.get("EVAL_ASSETS_DATABASE_URL")
        self.database = Database(self.path, database_url)
        self.snapshots = Snapshots(self.database)
        self.plans = Plans(self.database)
        self.samples = Samples(self.database)
        self.calls = Calls(self.database)
        self.run_records = RunRecords(self.database)
        self.trend = Trend(self.database)
        self.gates = Gates(self.database)
        self.reviews = Reviews(self.database)
        self.facts = Facts(self.database)
        self.feedback = Feedback(self.database)
        self.embeddings = Embeddings(self.database)
        self.clusters = Clusters(self.database)
        self.traffic = Traffic(self.database)
        self.coverage = CoverageRecords(self.database)
        self.production = ProductionScores(self.database)
        self.sharing = Sharing(self.database)
        self.labels = Labels(self.database)
        self.results = Results(self.path)
        self.sites = Sites(self.database, self.path, self.results)
        self.cache = WorkCache(self.path)
        self.ledger_views = LedgerViews(self.database, self.results)

    @classmethod
    def in_memory(cls) -> Self:
        """Make a store that is gone when the program ends."""
        cleanup = ExitStack()
        store = cls(cleanup.enter_context(temporary_folder()), database_url="")
        weakref.finalize(store, cleanup.close)
        return store

    def runs(self, suite: str, limit: int | None = 20, experiments: bool = False) -> list[RunRecord]:
        """List a suite's runs, newest first. `is_baseline` marks the pinned one.

        Partial runs and variants are left out, unless `experiments` is true.
        """
        pin = self.trend.latest_pin(suite)
        pinned = pin.run_id if pin else None
        return [
            replace(run, is_baseline=True) if run.run_id == pinned else run
            for run in self.run_records.of(suite, limit, experiments)
        ]

    def close(self) -> None:
        """Close the ledger, and bring the DuckDB views up to date."""
        try:
            self.ledger_views.follow_writes()
        finally:
            self.database.close()
        self.results.refresh_views()  # they name the store's folder, which may have moved

    def _make_folder(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # Only in a folder of our own: in one that holds other files it would hide them from git.
            if not any(self.path.iterdir()):
                (self.path / ".gitignore").write_text("*\n")
        except OSError as error:
            problem = f"the store cannot be made here: {error.strerror}. Set EVAL_ASSETS_STORE."
            raise InputError(problem, file=str(self.path)) from None


def remove(database: Database, removal: Removal) -> None:
    """Delete the rows, all of them or none."""
    keyed = (
        (tables.runs.c.run_id, [*removal.runs, *removal.draws]),
        (tables.run_notes.c.run_id, [*removal.runs, *removal.draws]),
        (tables.facts.c.key, [prefix + run_id for run_id in removal.runs for prefix in (EXPERIMENT, LABEL)]),
        (tables.calls.c.key, removal.calls),
        (tables.snapshots.c.version, removal.snapshots),
        (tables.plans.c.key, removal.plans),
    )
    with database.transaction() as connection:
        for column, keys in keyed:
            for batch in in_batches(sorted(keys)):
                connection.execute(column.table.delete().where(column.in_(batch)))
