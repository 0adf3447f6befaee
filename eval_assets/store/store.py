"""The store: a ledger of what happened, and results that can be rebuilt from it."""

import os
import weakref
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from eval_assets.core.errors import InputError
from eval_assets.core.temporary import temporary_folder
from eval_assets.store import tables
from eval_assets.store.calls import Calls
from eval_assets.store.database import Database
from eval_assets.store.documents import Labels, Plans, Snapshots
from eval_assets.store.feedback import Embeddings, Feedback
from eval_assets.store.files import Files
from eval_assets.store.gates import Gates, Reviews
from eval_assets.store.ledger_views import copy_ledger
from eval_assets.store.migrations.earlier_rows import FIRST_RESULTS, note_outcomes
from eval_assets.store.production import ProductionScores
from eval_assets.store.registers import Register
from eval_assets.store.results import Results
from eval_assets.store.runs import PinRequest, RunRecord, RunRecords, Samples, Trend, runs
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
        self.files = Files(self.database)
        self.plans = Plans(self.database)
        self.samples = Samples(self.database)
        self.calls = Calls(self.database)
        self.run_records = RunRecords(self.database)
        self.trend = Trend(self.database)
        self.gates = Gates(self.database)
        self.reviews = Reviews(self.database)
        self.feedback = Feedback(self.database)
        self.embeddings = Embeddings(self.database)
        self.traffic = Traffic(self.database)
        self.production = ProductionScores(self.database)
        self.sharing = Sharing(self.database)
        self.labels = Labels(self.database)
        self.results = Results(self.path)
        self.sites = Sites(self.database, self.path, self.results)
        self.cache = WorkCache(self.path)
        self.settings = Register(self.database, tables.settings, str)
        self.commit_subjects = Register(self.database, tables.commit_subjects, str)
        self.pin_requests = Register(self.database, tables.pin_requests, PinRequest)
        self.mixed_models = Register(self.database, tables.mixed_models, bool)
        # The ids of approvals whose comments GitHub no longer vouches for.
        self.unvouched = Register(self.database, tables.unvouched, list[str])
        self.closed_sources = Register(self.database, tables.closed_sources, datetime)
        self.abandoned_sources = Register(self.database, tables.abandoned_sources, datetime)  # with no merge
        self.case_moves = Register(self.database, tables.case_moves, dict[str, list[float]])
        self.replaced_labels = Register(self.database, tables.replaced_labels, dict[str, Any])
        self.coverage = Register(self.database, tables.coverage, dict[str, Any])
        self.bookmarks = Register(self.database, tables.traffic_files, dict[str, Any])
        # Not in the ledger's migration, since each machine on a shared ledger has results of its own.
        if (noted := self.path / FIRST_RESULTS / "noted").parent.exists() and not noted.exists():
            with self.database.transaction() as connection:
                note_outcomes(connection, self.path)
            noted.touch()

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

    def refresh_views(self, for_all_writers: bool = False) -> None:
        """Bring DuckDB's views up to date with what this process has written, or with the whole ledger."""
        written = self.database.take_written()
        copy_ledger(self.database, self.results, tables.metadata.tables if for_all_writers else written)
        self.results.build_views_file()

    def remove(self, removal: Removal) -> None:
        """Delete the rows, all of them or none."""
        of_runs = (runs, tables.run_notes, tables.experiments, tables.run_labels)
        self.database.remove(
            {
                **{table.c.run_id: [*removal.runs, *removal.draws] for table in of_runs},
                tables.calls.c.key: removal.calls,
                tables.snapshots.c.version: removal.snapshots,
                tables.plans.c.key: removal.plans,
            }
        )

    def close(self) -> None:
        """Bring the DuckDB views up to date, and close the ledger."""
        with closing(self.database):
            self.refresh_views()

    def _make_folder(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # Only in a folder of our own: in one that holds other files it would hide them from git.
            if not any(self.path.iterdir()):
                (self.path / ".gitignore").write_text("*\n")
        except OSError as error:
            problem = f"the store cannot be made here: {error.strerror}. Set EVAL_ASSETS_STORE."
            raise InputError(problem, file=str(self.path)) from None
