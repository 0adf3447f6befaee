"""Reading one row as a feedback event."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, cast

from dateutil import parser  # type: ignore[import-untyped]

from eval_assets.core.hashing import canonical_json, digest
from eval_assets.core.scalars import as_text, is_blank, plain
from eval_assets.core.secrets import ISSUED_KEY, Secrets, map_texts
from eval_assets.datasets.inspection import text_key
from eval_assets.datasets.values import parse_input
from eval_assets.feedback.batches import Batch
from eval_assets.feedback.redaction import redact, redact_value, safe_id
from eval_assets.files.names import quoted
from eval_assets.store.feedback import Event, Source

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([-/. ]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?![\d:])")
_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS |= {"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST = 80

SPELLINGS: dict[Source, str] = {
    "thumbs_down": r"thumbs?down|downvoted?|down|disliked?|negative|👎",
    "escalation": r"(support)?escalat(ions?|ed)",
    "incident": r"incidents?(replays?)?",
    "traffic": r"traffic",
}
LONGEST_ID = 200


class Times:
    """Reads the times of one file, which together settle whether the day or the month comes first."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = values  # read only if some date leaves it open

    @cached_property
    def _day_first(self) -> set[bool]:
        texts = (value for value in self._values if isinstance(value, str))
        pairs = ((int(found[1]), int(found[3])) for found in map(_DAY_AND_MONTH.search, texts) if found)
        return {first > 12 for first, second in pairs if (first > 12) != (second > 12)}

    def read(self, value: Any) -> datetime:
        """Parse one of the file's times. Raises ValueError."""
        text = value.isoformat() if isinstance(value, date) else as_text(value).strip()
        day_first = self._is_day_first(text)
        try:
            time = _parse(text, day_first)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except (ValueError, ArithmeticError):
            raise ValueError(
                f"{quoted(redact(text))} is not a time. Write it as 2025-03-31 or 2025-03-31T14:05:00Z."
            ) from None

    def _is_day_first(self, text: str) -> bool:
        if not (found := _DAY_AND_MONTH.search(text)):
            return False
        first, second = int(found[1]), int(found[3])
        if max(first, second) > 12 or first == second:
            return first > 12
        if len(self._day_first) == 1:
            return True in self._day_first
        if found[2] == "." and not self._day_first:  # no country writes month.day.year
            return True
        raise ValueError(
            f"{quoted(found[0])} may have the day or the month first, and the other rows do not settle it. "
            "Write dates as 2025-03-31."
        )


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
    times = Times(row.fields.get("time") for row in batch.rows)
    parsers = {"id": parse_id, "input": _input, "output": _text, "comment": _text, "extra": _text}
    readers: dict[str, Any] = {**parsers, "source": parse_source, "time": times.read}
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


def _parse(text: str, day_first: bool) -> datetime:
    if len(text) > _LONGEST:
        raise ValueError(text)
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86_400))
    if found := re.fullmatch(r"(\d{9,10})((?:\d{3}){0,3})(\.\d+)?", text):  # seconds, down to nanoseconds
        return datetime.fromtimestamp(float(text) / 10 ** len(found[2]), UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        # dateutil reads GMT+2 as POSIX does, two hours behind.
        text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\([A-Za-z ]+\)$", "", text)
    # It also fills in what is missing, so two defaults show whether the date was whole.
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if first != second:
        raise ValueError(text)
    return cast(datetime, first)


def _offset(zone: str | None, seconds: int | None) -> int:
    if seconds is None and zone and zone not in _HOURS:
        raise ValueError(zone)
    return seconds if seconds is not None else _HOURS[zone or "UTC"] * 3600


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


def cleaned(value: Any) -> Any:
    """Take secrets and then personal data out of a JSON value. Redacted first, a secret could stay in part."""
    # A provider's key has the mark that redaction gives it, since the ids of stored events rest on that.
    marked = map_texts(value, lambda text: ISSUED_KEY.sub("[KEY]", text))
    return redact_value(Secrets().mask(marked))


def _input(value: Any) -> Any:
    return cleaned(parse_input(value))


def _text(value: Any) -> str:
    if isinstance(value, dict) and "role" in value and isinstance(value.get("content"), str):
        value = value["content"]
    if isinstance(value, dict | list | tuple):
        return canonical_json(cleaned(plain(value)))
    return str(cleaned(as_text(value)))
