"""Recognizing the events that were stored when redaction removed less than it does today."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets
from eval_assets.feedback.event_rows import cleaned, content_of
from eval_assets.feedback.redaction import safe_id
from eval_assets.store.feedback import Event
from eval_assets.store.store import Store

_NEWER_MARKS = re.compile(r"\[(?:IBAN|SSN|IP|secret)\]")


def as_stored(store: Store, suite: str, events: Sequence[tuple[int, Event]]) -> list[tuple[int, Event]]:
    """Put in each event's place the stored one that today's rules would turn into it, if there is one.

    Otherwise the rows of a file that is added again would get new ids, or clash with their own.
    """
    has_marks = any(_NEWER_MARKS.search(f"{e.input}{e.output}{e.comment}") for _, e in events)
    hashed = {event.id for _, event in events if event.id.startswith("fb-")}
    if has_marks:
        stored = store.feedback.of(suite)
    else:  # then only an id can have changed
        ids = [brief.id for brief in store.feedback.briefs(suite)] if hashed else []
        stored = store.feedback.find(
            [old for old in ids if old != (new := safe_id(old)) and new in hashed], suite
        )
    contents = Counter(map(content_of, stored))
    # An event that came with no id has one made of its content and its number among equal rows.
    derived = {f"fb-{digest([content, n + 1])}" for content, count in contents.items() for n in range(count)}
    earlier, seen, secrets = {}, Counter[str](), Secrets()
    for event in stored:
        texts = {name: cleaned(getattr(event, name), secrets) for name in ("input", "output", "comment")}
        content = content_of(replace(event, **texts))
        seen[content] += event.id in derived
        new_id = f"fb-{digest([content, seen[content]])}" if event.id in derived else safe_id(event.id)
        earlier[new_id, content] = event
    return [(line, earlier.get((event.id, content_of(event)), event)) for line, event in events]
