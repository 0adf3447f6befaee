"""Reading one row as a feedback event."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from eval_assets.core.hashing import canonical_json, digest
from eval_assets.core.scalars import as_text, is_blank, plain
from eval_assets.core.secrets import ISSUED_KEY, Secrets, map_texts
from eval_assets.datasets.inspection import text_key
from eval_assets.datasets.values import parse_input
from eval_assets.feedback.batches import Batch
from eval_assets.feedback.redaction import redact, redact_value, safe_id
from eval_assets.files.names import quoted
from eval_assets.files.times import Times
from eval_assets.store.feedback import Event, Source

SPELLINGS: dict[Source, str] = {
    "thumbs_down": r"thumbs?down|downvoted?|down|disliked?|negative|👎",
    "escalation": r"(support)?escalat(ions?|ed)",
    "incident": r"incidents?(replays?)?",
    "traffic": r"traffic",
}
LONGEST_ID = 200


def parse_source(value: Any) -> Source:
    """Parse an event's source in any known spelling. Raises ValueError."""
    typed = re.sub(r"[^a-z👎]", "", unicodedata.normalize("NFKC", as_text(value)).lower())
    for source, spellings in SPELLINGS.items():
        if re.fullmatch(spellings, typed):
            return source
    raise ValueError(
        f"{quoted(redact(as_text(value)))} is not a source. Use thumbs_down, escalation or incident."
    )


def events_of(batch: Batch, suite: str, source: Source) -> list[tuple[int, Event]]:
    """Turn each good row into its line and event. The batch takes note of the bad ones."""
    times = Times((row.fields.get("time") for row in batch.rows), redact)
    secrets = Secrets()
    readers = {
        "id": parse_id,
        "input": lambda value: cleaned(parse_input(value), secrets),
        "source": parse_source,
        "time": times.read,
        **dict.fromkeys(("output", "comment", "extra"), partial(_text, secrets=secrets)),
    }
    now, seen, events = datetime.now(UTC), Counter[str](), []
    for row in batch.rows:
        try:
            fields = read_fields(row.fields, readers)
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
    """Hash what an event says, to tell a repeat from another event with the same id."""
    time = event.time and event.time.timestamp()
    return digest([event.source, event.input, event.output, event.comment, time])


def read_fields(fields: dict[str, Any], readers: dict[str, Any]) -> dict[str, Any]:
    """Parse each field that is not blank with its reader. Raises ValueError."""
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


def parse_id(value: Any) -> str:
    """Parse a row's id. One that holds personal data gives way to its hash. Raises ValueError."""
    typed = as_text(value).strip()
    if len(typed) > LONGEST_ID or not typed.isprintable():
        raise ValueError(f"give one line of at most {LONGEST_ID} characters.")
    return safe_id(typed)


def cleaned(value: Any, secrets: Secrets) -> Any:
    """Take secrets and then personal data out of a JSON value. Redacted first, a secret could stay in part."""
    # A provider's key has the mark that redaction gives it, since the ids of stored events rest on that.
    marked = map_texts(value, lambda text: ISSUED_KEY.sub("[KEY]", text))
    return redact_value(secrets.mask(marked))


def _text(value: Any, secrets: Secrets) -> str:
    if isinstance(value, dict) and "role" in value and isinstance(value.get("content"), str):
        value = value["content"]
    if isinstance(value, dict | list | tuple):
        return canonical_json(cleaned(plain(value), secrets))
    return str(cleaned(as_text(value), secrets))
