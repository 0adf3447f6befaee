"""Changing or removing one row, as splices into a file's text, so that every other byte stays as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from eval_assets.files.csv_files import find_table
from eval_assets.files.json_files import inner_spans, row_spans
from eval_assets.files.names import Columns, fold
from eval_assets.files.splices import Splice, joined_cells, list_of_rows, yaml_roots
from eval_assets.files.text_files import TABLES, YAML

Fields = dict[str, Any]


def json_edits(text: str, name: str, columns: Columns, index: int, fields: Fields) -> list[Splice]:
    """Set fields of the row at `index` in JSON or JSON Lines. New ones are laid out like the last."""
    spans = row_spans(text, name, columns)
    start = [start for start, _ in spans if re.compile(r'\{\s*"').match(text, start)][index]
    inner = inner_spans(text, start)
    keys, values = inner[::2], inner[1::2]
    places = {fold(json.loads(text[slice(*key)])): value for key, value in zip(keys, values, strict=True)}
    colon = text[keys[-1][1] : values[-1][0]]
    comma = text[values[-2][1] : keys[-1][0]] if len(keys) > 1 else ", "
    escapes, splices = text.isascii() and "\\u" in text, []
    for field, value in fields.items():
        spelt = json.dumps(value, ensure_ascii=escapes)
        if place := places.get(fold(field)):
            splices.append(Splice(place[0], spelt, removes=place[1] - place[0]))
        else:
            splices.append(Splice(values[-1][1], comma + json.dumps(field) + colon + spelt))
    return splices


def yaml_edits(text: str, name: str, columns: Columns, index: int, fields: Fields) -> list[Splice]:
    """Set fields of the row at `index` in YAML, around its comments."""
    row = [row for row, *_ in _yaml_rows(text, name, columns) if row.id == "mapping" and row.value][index]
    members = {fold(key.value): (key, value) for key, value in row.value}
    splices, added = [], []
    for field, value in fields.items():
        if fold(field) not in members:
            added.append(f"{_yaml(field)}: {_yaml(value)}")
            continue
        start, end = _value_span(text, *members[fold(field)])
        spelt = "" if value is None and not row.flow_style else " " + _yaml(value)
        splices.append(Splice(start, spelt, removes=end - start))
    gap = ", " if row.flow_style else "\n" + " " * row.value[0][0].start_mark.column
    # A new field can safely follow only a value that ends on its key's line.
    short = [(k, v) for k, v in row.value if v.id == "scalar" and v.end_mark.line == k.start_mark.line]
    if not short:
        return [Splice(row.value[0][0].start_mark.index, "".join(each + gap for each in added)), *splices]
    end = _value_span(text, *short[-1])[1]
    end = end if row.flow_style else (text + "\n").index("\n", end)
    return [*splices, Splice(end, "".join(gap + each for each in added))]


def _yaml_rows(text: str, name: str, columns: Columns) -> Iterator[tuple[Any, Any, int]]:
    """Each row's node, with the list that holds it, if one does, and its place there."""
    for root in yaml_roots(text):
        listed = list_of_rows(root, name, columns)
        yield from ((row, listed, at) for at, row in enumerate(listed.value if listed else [root]))


def _value_span(text: str, key: Any, value: Any) -> tuple[int, int]:
    start = text.index(":", key.end_mark.index) + 1
    if alias := re.compile(r"\s*\*[^\s,}]+").match(text, start):  # its node lies at the anchor
        return start, alias.end()
    return start, start + len(text[start : value.end_mark.index].rstrip())


def _yaml(value: Any) -> str:
    style = '"' if isinstance(value, str) and not re.fullmatch(r"[^\W\d][\w .-]*", value) else None
    listed = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, allow_unicode=True, width=2**30
    )
    return listed.strip()[1:-1]


def csv_edits(text: str, name: str, columns: Columns, line: int, fields: Fields) -> list[Splice]:
    """Set cells of the row that starts on `line`, in a table that has a column for each."""
    table = find_table(text, name, columns)
    values = {fold(field): value for field, value in fields.items()}
    quoted = "" if table.is_unquoted else '"(?:[^"]|"")*+"|'
    cell = re.compile(f"{' *' * table.padded}({quoted}[^{re.escape(table.separator)}\n]*)")
    at, splices = sum(map(len, table.lines[: line - 1])), []
    for column in table.names:
        if (found := cell.match(text, at)) and fold(column) in values:
            spelt = joined_cells(
                [values[fold(column)]], table.separator, found[1].startswith('"'), table.is_unquoted
            )
            splices.append(Splice(found.start(1), spelt, removes=len(found[1])))
        at = found.end() + 1 if found else at
    return splices


def removal(text: str, suffix: str, name: str, columns: Columns, place: int, line: int) -> Splice:
    """Take out the row that has this place among the rows, and starts on this line."""
    if suffix in TABLES:
        table = find_table(text, name, columns)
        next(reader := table.reader(line))
        start, end = (sum(map(len, table.lines[: line - 1 + taken])) for taken in (0, reader.line_num))
        return _whole_lines(text, start, end)
    if suffix in YAML:
        return _yaml_removal(text, name, columns, place)
    if suffix == ".json" or text.lstrip().startswith("["):
        return _item_removal(row_spans(text, name, columns), place)
    start = sum(len(each) + 1 for each in text.split("\n")[: line - 1])
    return _whole_lines(text, start, start + 1)


def _yaml_removal(text: str, name: str, columns: Columns, place: int) -> Splice:
    row, listed, at = list(_yaml_rows(text, name, columns))[place]
    if listed and listed.flow_style:
        return _item_removal([(r.start_mark.index, r.end_mark.index) for r in listed.value], at)
    last = row  # a block's own end lies past the comments that follow it
    while not isinstance(last, yaml.ScalarNode) and not last.flow_style:
        last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
    before = text[: row.start_mark.index].rstrip()
    start = len(before) - 1 if before.endswith("-") else row.start_mark.index  # its dash, or its ---
    return _whole_lines(text, start, last.end_mark.index)


def _item_removal(spans: Sequence[tuple[int, int]], place: int) -> Splice:
    """Take an item out of a list in brackets, with one of its commas."""
    start, end = spans[place]
    if place:
        start = spans[place - 1][1]
    elif len(spans) > 1:
        end = spans[1][0]
    return Splice(start, "", end - start)


def _whole_lines(text: str, start: int, end: int) -> Splice:
    start, end = text.rfind("\n", 0, start) + 1, text.find("\n", end - 1) + 1 or len(text)
    return Splice(start, "", end - start)
