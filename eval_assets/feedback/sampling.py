"""A seeded, stratified sample of a traffic log."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from eval_assets.errors import InputError
from eval_assets.feedback.batches import Layout, read_batch
from eval_assets.feedback.events import content_of, events_of
from eval_assets.feedback.intake import Intake, queue
from eval_assets.feedback.texts import question_of
from eval_assets.hashing import digest
from eval_assets.store.feedback import Event
from eval_assets.store.store import Store

LENGTHS = ((50, "under 50 characters"), (200, "50 to 199 characters"), (1000, "200 to 999 characters"))


def sample_log(
    store: Store,
    suite: str,
    path: Path,
    columns: Mapping[str, str],
    *,
    count: int,
    seed: int,
    by: str | None,
) -> tuple[Intake, list[dict[str, str | int]]]:
    """What went into the queue, and each stratum's `name`, `rows` and `sampled`."""
    layout = Layout(columns, extra=by)
    batch = layout.apply(read_batch(path, str(path), layout.columns), strict=["extra"] if by else [])
    for row in batch.rows:
        row.fields.pop("source", None)  # in a log this is a channel, such as "web"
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
        for pair in heapq.nsmallest(share, strata[name], key=lambda pair: _lot(pair[1], seed))
    ]
    table: list[dict[str, str | int]] = [
        {"name": name, "rows": len(strata[name]), "sampled": share} for name, share in shares.items()
    ]
    return queue(store, suite, batch, drawn), table


def _lot(event: Event, seed: int) -> str:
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
