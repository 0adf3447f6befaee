"""Adding events to a suite's queue."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from eval_assets.errors import InputError
from eval_assets.feedback.batches import Batch, Layout, Rejection, batch_of, read_batch
from eval_assets.feedback.events import content_of, events_of, parse_source
from eval_assets.hashing import digest
from eval_assets.store.feedback import Event, SetAside, Source
from eval_assets.store.store import Store


@dataclass(frozen=True)
class Intake:
    added: int
    already_known: int
    set_aside: int
    reasons: list[Rejection]
    ignored_columns: list[str]
    ids: list[str]  # of the events that were added or known, in the order of their rows


def add_feedback(
    store: Store,
    suite: str,
    events: Iterable[Mapping[str, Any]],
    *,
    columns: Mapping[str, str] | None = None,
    source: str | None = None,
) -> Intake:
    """Redact the events and queue the new ones. `source` is for events that name none.

    A bad event is set aside with its reason. If there are only bad ones, this raises InputError.
    """
    layout = Layout(columns or {})
    records = [events] if isinstance(events, Mapping) else events
    return add_batch(store, suite, layout.apply(batch_of(records, "add_feedback", layout.columns)), source)


def add_file(
    store: Store,
    suite: str,
    path: Path,
    name: str,
    configured: Mapping[str, str],
    typed: Mapping[str, str] | None = None,
    source: str | None = None,
) -> Intake:
    """The `configured` columns serve many files, so only the `typed` ones must all be in this one."""
    layout = Layout({**configured, **(typed or {})})
    batch = layout.apply(read_batch(path, name, layout.columns), strict=typed or ())
    return add_batch(store, suite, batch, source)


def add_batch(store: Store, suite: str, batch: Batch, source: str | None) -> Intake:
    return queue(store, suite, batch, events_of(batch, suite, _default_source(source)))


def queue(store: Store, suite: str, batch: Batch, events: Sequence[tuple[int, Event]]) -> Intake:
    firsts = {event.id: event for _, event in reversed(events)}
    new = store.feedback.add(list(firsts.values()))
    # Read after the write, so that of two processes with one id, the loser finds out.
    holders = firsts | {event.id: event for event in store.feedback.find(firsts.keys() - new, suite)}
    ids = []
    for line, event in events:
        if holders[event.id] is event or content_of(holders[event.id]) == content_of(event):
            ids.append(event.id)
        else:
            batch.reject(line, f'the id "{event.id}" belongs to a different event. Give this one its own id.')
    reasons, now = batch.rejections, datetime.now(UTC)
    store.feedback.set_aside(
        [
            SetAside(digest([suite, row.place, row.reason]), suite, row.place, row.reason, now)
            for row in reasons
        ]
    )
    if reasons and not events:
        raise InputError(f"No row can be read. {reasons[0].place}: {reasons[0].reason}")
    return Intake(len(new), len(ids) - len(new), len(reasons), reasons, batch.ignored, ids)


def _default_source(typed: str | None) -> Source:
    try:
        return parse_source(typed) if typed else "thumbs_down"
    except ValueError as error:
        raise InputError(str(error)) from None
