"""New rows for JSON and JSON Lines, laid out like the last row that is there."""

import json
import re
from typing import Any

from eval_assets.files.appending.edits import Edit, Rows, at_end, line_start
from eval_assets.files.json_files import inner_spans, row_spans
from eval_assets.files.names import Columns


def json_lines_edits(text: str, name: str, columns: Columns, rows: Rows) -> list[Edit]:
    if text.lstrip().startswith("["):
        return json_edits(text, name, columns, rows)
    last = text.strip().rpartition("\n")[2]
    return [at_end(text, "".join(_like(last, row, text) + "\n" for row in rows))]


def json_edits(text: str, name: str, columns: Columns, rows: Rows) -> list[Edit]:
    if not text.strip():
        return [at_end(text, json.dumps(rows, ensure_ascii=False, indent=2) + "\n")]
    if not (spans := row_spans(text, name, columns)):
        return [_fill_empty_list(text, rows)]
    start, end = spans[-1]
    last, margin = text[start:end], _margin(text, start)
    new = [_like(last, row, text, margin) for row in rows]
    if text[end:].strip():
        before = text[:start]
        gap = before[len(before.rstrip()) :]
        if "\n" in gap:
            gap = "\n" + margin
        elif len(spans) == 1 and '": ' in last:
            gap = " "
        return [Edit(end, "".join(f",{gap}{row}" for row in new))]
    if len(spans) == 1:  # a lone row becomes a list, so that the file stays JSON
        return [Edit(line_start(text, start), "[\n"), Edit(end, "".join(f",\n{row}" for row in new) + "\n]")]
    return [at_end(text, "".join(row + "\n" for row in new))]


def _fill_empty_list(text: str, rows: Rows) -> Edit:
    opening = len(text) - len(text.lstrip())
    if text[opening] == "{":
        opening = next(start for start, _ in inner_spans(text, opening) if text[start] == "[")
    margin = _margin(text, opening)
    listed = json.dumps(rows, ensure_ascii=False, indent=margin or 2).replace("\n", "\n" + margin)
    return Edit(opening, listed, removes=text.index("]", opening) + 1 - opening)


def _margin(text: str, at: int) -> str:
    before = text[line_start(text, at) : at]
    return before[: len(before) - len(before.lstrip())]


def _like(last: str, row: dict[str, Any], text: str, margin: str = "") -> str:
    indent = found[1].removeprefix(margin) if (found := re.match(r"\{\s*\n([ \t]*)", last)) else None
    is_tight = re.match(r'\s*\{\s*"[^"]*":\S', last)
    separators = ("," if is_tight or indent is not None else ", ", ":" if is_tight else ": ")
    escapes = text.isascii() and "\\u" in text
    dumped = json.dumps(row, ensure_ascii=escapes, indent=indent, separators=separators)
    return dumped.replace("\n", "\n" + margin)
