"""JSON and JSON Lines, with the line of each row."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import TOO_DEEP, typed_float
from eval_assets.files.names import Columns, Record, key_of_rows, quoted

_STRICT = json.JSONDecoder(
    object_pairs_hook=lambda pairs: _unique_keys(pairs),
    parse_float=typed_float,
    parse_constant=lambda word: None if word == "NaN" else word,
)
# Finds where values end. It lets a fault inside one row pass, so that the other rows can be read.
_OUTLINE = json.JSONDecoder(parse_int=str)
_NEXT_VALUE = re.compile(r"[^\s,:]|\Z")
_NEXT_DOCUMENT = re.compile(r"\S|\Z")


def parse_json(text: str) -> Any:
    """Parse one JSON value, with scalars that remember their text. Raises ValueError."""
    try:
        return _STRICT.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(_syntax_problem(error)) from None
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def json_lines_records(text: str, name: str, columns: Columns) -> Iterator[Record]:
    """Read each line of JSON Lines as a row, or as its fault."""
    if text.lstrip().startswith("[") and text.rstrip().endswith("]"):  # a JSON list under the name .jsonl
        yield from json_records(text, name, columns)
        return
    for line, row in enumerate(text.split("\n"), start=1):
        if row.strip():
            yield _record(row, name, line)


def json_records(text: str, name: str, columns: Columns) -> Iterator[Record]:
    """Read each row of a JSON file, or its fault."""
    line, counted = 1, 0
    try:
        for start, end in row_spans(text, name, columns):
            line, counted = line + text.count("\n", counted, start), start
            yield _record(text[start:end], name, line)
    except json.JSONDecodeError as error:
        raise InputError(_syntax_problem(error), file=name, line=error.lineno) from None
    except RecursionError:
        raise InputError(TOO_DEEP, file=name) from None


def row_spans(text: str, name: str, columns: Columns) -> list[tuple[int, int]]:
    """Find where each row starts and ends, in any layout of a JSON file."""
    documents = []
    end = 0
    while (start := _find(_NEXT_DOCUMENT, text, end)) < len(text):
        document, end = _OUTLINE.raw_decode(text, start)
        documents.append((start, end))
    if len(documents) != 1:  # JSON Lines under the name .json, as pandas and Hugging Face write it
        return documents
    [(start, end)] = documents
    if isinstance(document, list):
        return inner_spans(text, start)
    line = text.count("\n", 0, start) + 1
    if not isinstance(document, dict) or (key := key_of_rows(document, columns, name, line)) is None:
        return documents
    spans = inner_spans(text, start)
    members = [(json.loads(text[slice(*spans[at])]), spans[at + 1][0]) for at in range(0, len(spans), 2)]
    try:
        return inner_spans(text, _unique_keys(members)[key])
    except ValueError as error:
        raise InputError(str(error), file=name, line=line) from None


def inner_spans(text: str, opening: int) -> list[tuple[int, int]]:
    """Find where each item of a valid list lies; for an object, each key and each value in turn."""
    spans = []
    end = opening + 1
    while text[start := _find(_NEXT_VALUE, text, end)] not in "]}":
        _, end = _OUTLINE.raw_decode(text, start)
        spans.append((start, end))
    return spans


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quoted(key)} appears twice in one object. Keep one.")
    return members


def _record(text: str, name: str, line: int) -> Record:
    try:
        return line, parse_json(text)
    except ValueError as error:
        return InputError(str(error), file=name, line=line)


def _find(pattern: re.Pattern[str], text: str, start: int) -> int:
    return next(pattern.finditer(text, start)).start()


def _syntax_problem(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not after:
        cure = "Close every bracket. In JSON Lines, keep each row on one line."
    elif after.startswith(("//", "/*", "#")):
        cure = "Remove the comment."
    elif after == "," or (before.endswith(",") and after[0] in "]}"):
        cure = "Remove the last comma."
    elif after[0] in "'‘’“”":
        cure = "Use straight double quotes."
    else:
        cure = "Correct the quotes, commas or backslashes there."
    return f"this is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}). {cure}"
