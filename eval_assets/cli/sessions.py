"""Opening the project for a command, with a progress bar on standard error."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from eval_assets.code.history import InputHistory
from eval_assets.config.locations import find_root, find_store, store_path
from eval_assets.config.project import only_one
from eval_assets.errors import InputError
from eval_assets.git import workspace_of
from eval_assets.runs.evaluation import OnCase
from eval_assets.runs.plans import Plan
from eval_assets.session import Session
from eval_assets.store.store import Store


@contextmanager
def open_session(**options: Any) -> Iterator[Session]:
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )

    def new_bar(label: str, total: int) -> OnCase:
        task = bars.add_task(label, total=total)
        return lambda done, _total, _result: bars.update(task, completed=done)

    with bars, Session(find_root(), new_bar, **options) as session:
        yield session


def remember_outputs(reports: Iterable[Path | None] = ()) -> None:
    """Note the files that a finished command wrote its report to, so that they version no target."""
    root = find_root()
    written = [path.resolve() for path in reports if path]
    InputHistory(store_path(root)).remember_outputs(workspace_of(root).repository, written)


def materialize_all(session: Session, plans: Sequence[Plan]) -> None:
    session.get_under_way(plans[0])
    session.store.results.refresh_views()
    from eval_assets.defs.instance import open_instance
    from eval_assets.defs.jobs import materialize

    with open_instance(session.store.path) as instance:
        for plan in plans:
            materialize(instance, session, plan)


@contextmanager
def open_store() -> Iterator[Store]:
    store = Store(find_store())
    try:
        yield store
    finally:
        store.close()


def stored_suite(store: Store, chosen: str | None) -> str | None:
    """The chosen suite or the store's only one. None while the store has no run."""
    known = store.run_records.suites()
    if chosen and known and chosen not in known:
        raise InputError(f'The store has no run of "{chosen}". It has runs of: {", ".join(known)}.')
    return chosen or (only_one(known) if known else None)
