"""From rows to redacted events."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from eval_assets.feedback.batches import Batch
from eval_assets.feedback.redaction import redact, redact_value
from eval_assets.feedback.texts import text_key
from eval_assets.feedback.times import Times
from eval_assets.files.names import quoted
from eval_assets.files.scalars import as_text, is_blank, plain
from eval_assets.golden.values import parse_input
from eval_assets.hashing import canonical_json, digest
from eval_assets.store.feedback import Event, Source

SPELLINGS: dict[Source, str] = {
    "thumbs_down": r"thumbs?down|downvoted?|down|disliked?|negative|👎",
    "escalation": r"(support)?escalat(ions?|ed)",
    "incident": r"incidents?(replays?)?",
    "traffic": r"traffic",
}
LONGEST_ID = 200


def parse_source(value: Any) -> Source:
    typed = re.sub(r"[^a-z👎]", "", unicodedata.normalize("NFKC", as_text(value)).lower())
    for source, spellings in SPELLINGS.items():
        if re.fullmatch(spellings, typed):
            return source
    raise ValueError(
        f"{quoted(redact(as_text(value)))} is not a source. Use thumbs_down, escalation or incident."
    )


def events_of(batch: Batch, suite: str, source: Source) -> list[tuple[int, Event]]:
    """Each good row's line and event. The batch takes note of the bad ones."""
    times = Times(row.fields.get("time") for row in batch.rows)
    parsers = {"id": _id, "input": _input, "output": _text, "comment": _text, "extra": _text}
    readers: dict[str, Any] = {**parsers, "source": parse_source, "time": times.read}
    now, seen, events = datetime.now(UTC), Counter[str](), []
    for row in batch.rows:
        try:
            fields = _read(row.fields, readers)
        except ValueError as error:
            batch.reject(row.line, str(error))
            continue
        event = Event(
            suite=suite,
            id=fields.get("id", ""),
            source=fields.get("source", source),
            text_key=text_key(fields["input"]),
            input=fields["input"],
            output=fields.get("output"),
            comment=fields.get("comment"),
            metadata={"stratum": fields["extra"]} if "extra" in fields else {},
            time=fields.get("time"),
            added=now,
        )
        if not event.id:
            # Equal rows are several people with one complaint, so each is numbered.
            content = content_of(event)
            seen[content] += 1
            event = replace(event, id="fb-" + digest([content, seen[content]]))
        events.append((row.line, event))
    return events


def content_of(event: Event) -> str:
    time = event.time and event.time.timestamp()
    return digest([event.source, event.input, event.output, event.comment, time])


def _read(fields: dict[str, Any], readers: dict[str, Any]) -> dict[str, Any]:
    if is_blank(fields.get("input")):
        raise ValueError("the row has no input. Give what the user asked.")
    values = {}
    for name, value in fields.items():
        try:
            if not is_blank(value):
                values[name] = readers[name](value)
        except ValueError as error:
            raise ValueError(f"`{name}`: {error}") from None
    return values


def _id(value: Any) -> str:
    typed = as_text(value).strip()
    if len(typed) > LONGEST_ID or not typed.isprintable():
        raise ValueError(f"give one line of at most {LONGEST_ID} characters.")
    # Many ticket numbers are also somebody's phone number.
    is_serial = typed.isdigit() and len(typed) < 13 and not typed.startswith("0")
    return typed if is_serial or redact(typed) == typed else "fb-" + digest(typed)


def _input(value: Any) -> Any:
    return redact_value(parse_input(value))


def _text(value: Any) -> str:
    if isinstance(value, dict) and "role" in value and isinstance(value.get("content"), str):
        value = value["content"]
    if isinstance(value, dict | list | tuple):
        return canonical_json(redact_value(plain(value)))
    return redact(as_text(value))
