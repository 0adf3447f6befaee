"""Bringing events into the queue: from a file, a sample of a log, or a drop folder."""

import heapq
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.hashing import digest
from eval_assets.core.settings import FeedbackConfig, MonitorConfig
from eval_assets.datasets.inspection import question_of
from eval_assets.feedback.batches import Batch, Layout, Rejection, batch_of, read_batch
from eval_assets.feedback.earlier_events import as_stored
from eval_assets.feedback.event_rows import content_of, events_of, parse_source
from eval_assets.files.rows import format_of
from eval_assets.project.config import Project
from eval_assets.store.feedback import Event, SetAside, Source
from eval_assets.store.store import Store

LENGTHS = ((50, "under 50 characters"), (200, "50 to 199 characters"), (1000, "200 to 999 characters"))

QUIET_SECONDS = 5


@dataclass
class Intake:
    """What became of the rows that were offered."""

    added: int = 0
    already_known: int = 0
    set_aside: int = 0
    reasons: list[Rejection] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)
    # Of the feedback events that were added or known, in the order of their rows.
    ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Drop:
    """A file in a suite's drop folder."""

    suite: str
    file: str  # relative to the suite's folder
    key: str  # changes with the file, and with the columns that it is read by
    path: Path
    is_settled: bool  # nothing was written to it in the last few seconds


def source_named(typed: str | None) -> Source | None:
    """Parse the source that an option names, if it names one."""
    try:
        return parse_source(typed) if typed else None
    except ValueError as error:
        raise InputError(str(error)) from None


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
    """Queue a file's events. The `typed` columns must all be in it; `configured` ones serve many files."""
    layout = Layout({**configured, **(typed or {})})
    batch = layout.apply(read_batch(path, name, layout.columns), strict=typed or ())
    return add_batch(store, suite, batch, source)


def add_batch(store: Store, suite: str, batch: Batch, source: str | None) -> Intake:
    """Queue a batch's events. `source` is for those that name none."""
    return queue(store, suite, batch, events_of(batch, suite, source_named(source) or "thumbs_down"))


def queue(store: Store, suite: str, batch: Batch, events: Sequence[tuple[int, Event]]) -> Intake:
    """Store the new events, and set aside the batch's bad rows and any event whose id is taken."""
    events = as_stored(store, suite, events)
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
    set_aside(store, suite, reasons := batch.rejections)
    if reasons and not events:
        raise InputError(f"No row can be read. {reasons[0].place}: {reasons[0].reason}")
    return Intake(len(new), len(ids) - len(new), len(reasons), reasons, batch.ignored, ids)


def set_aside(store: Store, suite: str, rows: Sequence[Rejection]) -> None:
    """Record why rows could not be added."""
    now = datetime.now(UTC)
    store.feedback.set_aside(
        [SetAside(digest([suite, row.place, row.reason]), suite, row.place, row.reason, now) for row in rows]
    )


def read_log(path: Path, configured: Mapping[str, str], typed: Mapping[str, str], by: str | None) -> Batch:
    """Read a traffic log to sample from, with the column `by` as `extra`."""
    layout = Layout({**configured, **typed}, extra=by)
    batch = layout.apply(
        read_batch(path, str(path), layout.columns), strict=[*typed, "extra"] if by else typed
    )
    for row in batch.rows:
        row.fields.pop("source", None)  # in a log this is a channel, such as "web"
    return batch


def sample_log(
    store: Store,
    suite: str,
    path: Path,
    configured: Mapping[str, str],
    typed: Mapping[str, str],
    *,
    count: int,
    seed: int,
    by: str | None,
) -> tuple[Intake, list[dict[str, str | int]]]:
    """Queue a stratified sample of a log. Also returns each stratum's `name`, `rows` and `sampled`."""
    batch = read_log(path, configured, typed, by)
    strata: dict[str, list[tuple[int, Event]]] = defaultdict(list)
    for line, event in events_of(batch, suite, "traffic"):
        name = event.metadata.get("stratum", "(empty)").strip() if by else _length_band(event)
        strata[name].append((line, replace(event, metadata={"stratum": name})))
    if len(strata) > count:
        raise InputError(
            f"{count} rows cannot cover {len(strata)} strata. Raise --count, or choose another column with --by."
        )
    shares = _shares({name: len(rows) for name, rows in strata.items()}, count)
    drawn = [
        pair
        for name, share in shares.items()
        for pair in heapq.nsmallest(share, strata[name], key=lambda pair: lot_of(pair[1], seed))
    ]
    table: list[dict[str, str | int]] = [
        {"name": name, "rows": len(strata[name]), "sampled": share} for name, share in shares.items()
    ]
    return queue(store, suite, batch, drawn), table


def dropped_files(project: Project, suite: str, settings: FeedbackConfig | MonitorConfig) -> Iterator[Drop]:
    """List the files of a drop folder, without hidden ones."""
    if not settings.folder:
        return
    folder = project.workspace.root / settings.folder
    for path in sorted(folder.rglob("*")):
        file = path.relative_to(folder)
        if any(part.startswith((".", "~")) for part in file.parts):
            continue
        try:
            status = path.stat()
        except OSError:  # renamed since the listing
            continue
        if path.is_file():
            key = digest([suite, str(file), status.st_size, status.st_mtime_ns, settings.columns])
            yield Drop(suite, str(file), key, path, abs(time.time() - status.st_mtime) >= QUIET_SECONDS)


def settled_files(project: Project, suite: str) -> Iterator[Drop]:
    """List the feedback folder's files. One written a moment ago waits, as its last row may be half there."""
    drops = dropped_files(project, suite, project.settings(suite).feedback)
    return (drop for drop in drops if drop.is_settled and format_of(drop.path))


def lot_of(event: Event, seed: int) -> str:
    """A hash in place of a random number, so that the order of the log does not matter."""
    return digest([seed, event.id, content_of(event)])


def _length_band(event: Event) -> str:
    length = len(question_of(event.input))
    return next((name for limit, name in LENGTHS if length < limit), "1,000 characters or more")


def _shares(sizes: Mapping[str, int], count: int) -> dict[str, int]:
    """One for each stratum, and the rest by Webster's method, which favours neither large nor small."""
    shares = dict.fromkeys(sorted(sizes), 1)
    claims = ((-size / (held + 0.5), name) for name, size in sizes.items() for held in range(1, size))
    for _, name in heapq.nsmallest(count - len(shares), claims):
        shares[name] += 1
    return shares
