"""New rows as splices into a file's text, in its own style, so that every other byte stays as it is."""

import json
import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import yaml

from eval_assets.core.scalars import text_or_json
from eval_assets.files.csv_files import SEPARATORS, find_table, guarded
from eval_assets.files.json_files import inner_spans, row_spans
from eval_assets.files.names import Columns, key_of_rows
from eval_assets.files.yaml_files import LOADER

Rows = list[dict[str, Any]]


class Splice(NamedTuple):
    """New text at a place in what `read_text` gives: no BOM, and every line end as \\n."""

    at: int
    text: str
    removes: int = 0


def apply_splices(saved: str, splices: Iterable[Splice]) -> str:
    """Splice the text into the file as it was saved, in its own line ends."""
    bom = "\ufeff" if saved.startswith("\ufeff") else ""
    body = saved.removeprefix(bom)
    line_end = first[0] if (first := re.search(r"\r\n?|\n", body)) else "\n"
    pairs = [found.start() - count for count, found in enumerate(re.finditer("\r\n", body))]
    pieces, done = [bom], 0
    for splice in sorted(splices, key=lambda splice: splice.at):
        start, end = (at + bisect_left(pairs, at) for at in (splice.at, splice.at + splice.removes))
        pieces += [body[done:start], splice.text.replace("\n", line_end)]
        done = end
    return "".join(pieces) + body[done:]


def json_lines_splices(text: str, name: str, columns: Columns, rows: Rows) -> list[Splice]:
    """Add rows to JSON Lines, laid out like the last one."""
    if text.lstrip().startswith("["):
        return json_splices(text, name, columns, rows)
    last = text.strip().rpartition("\n")[2]
    return [_at_end(text, "".join(_like(last, row, text) + "\n" for row in rows))]


def json_splices(text: str, name: str, columns: Columns, rows: Rows) -> list[Splice]:
    """Add rows to a JSON file, laid out like the last one."""
    if not text.strip():
        return [_at_end(text, json.dumps(rows, ensure_ascii=False, indent=2) + "\n")]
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
        return [Splice(end, "".join(f",{gap}{row}" for row in new))]
    if len(spans) == 1:  # a lone row becomes a list, so that the file stays JSON
        return [
            Splice(_line_start(text, start), "[\n"),
            Splice(end, "".join(f",\n{row}" for row in new) + "\n]"),
        ]
    return [_at_end(text, "".join(row + "\n" for row in new))]


def _fill_empty_list(text: str, rows: Rows) -> Splice:
    opening = len(text) - len(text.lstrip())
    if text[opening] == "{":
        opening = next(start for start, _ in inner_spans(text, opening) if text[start] == "[")
    margin = _margin(text, opening)
    listed = json.dumps(rows, ensure_ascii=False, indent=margin or 2).replace("\n", "\n" + margin)
    return Splice(opening, listed, removes=text.index("]", opening) + 1 - opening)


def _margin(text: str, at: int) -> str:
    before = text[_line_start(text, at) : at]
    return before[: len(before) - len(before.lstrip())]


def _like(last: str, row: dict[str, Any], text: str, margin: str = "") -> str:
    indent = found[1].removeprefix(margin) if (found := re.match(r"\{\s*\n([ \t]*)", last)) else None
    is_tight = re.match(r'\s*\{\s*"[^"]*":\S', last)
    separators = ("," if is_tight or indent is not None else ", ", ":" if is_tight else ": ")
    escapes = text.isascii() and "\\u" in text
    dumped = json.dumps(row, ensure_ascii=escapes, indent=indent, separators=separators)
    return dumped.replace("\n", "\n" + margin)


def yaml_splices(text: str, name: str, columns: Columns, rows: Rows) -> list[Splice]:
    """Add rows to a YAML file, around its comments and anchors."""
    if not (roots := yaml_roots(text)):
        return [_at_end(text, _items(rows, "- "))]
    listed, kept = list_of_rows(roots[-1], name, columns), _keep_last_text(text, roots[-1])
    if listed is None:
        return [*kept, _at_end(text, "".join(f"---\n{yaml_text(row)}\n" for row in rows))]
    start, end = listed.start_mark.index, listed.end_mark.index
    if not listed.flow_style:
        dash = next(re.compile(r"^ *-( +|$)", re.MULTILINE).finditer(text, _line_start(text, start)))
        is_flow = bool(getattr(listed.value[-1], "flow_style", False))
        new = _items(rows, dash[0] if dash[1] else dash[0] + " ", is_flow)
        if end >= len(text):
            return [*kept, _at_end(text, new)]
        return [Splice(_above_comments(text, _line_start(text, end), dash[0].index("-")), new)]
    if listed.value:
        last = listed.value[-1]
        is_on_own_line = not text[_line_start(text, last.start_mark.index) : last.start_mark.index].strip()
        gap = "\n" + " " * last.start_mark.column if is_on_own_line else " "
        return [Splice(last.end_mark.index, "".join(f",{gap}{yaml_text(row, True)}" for row in rows))]
    # `[]` gives way to a list with a row under each dash.
    start = len(text[:start].rstrip(" "))
    line_end = (text + "\n").index("\n", end)
    new = _items(rows, "- " if listed is roots[-1] else " " * (roots[-1].start_mark.column + 2) + "- ")
    if roots[-1].flow_style and listed is not roots[-1]:
        return [Splice(end - 1, ", ".join(yaml_text(row, True) for row in rows))]
    rest = text[end:line_end]
    gap = "\n" if rest or _line_start(text, start) < start else ""
    return [Splice(start, rest + gap + new.removesuffix("\n"), removes=line_end - start)]


def yaml_roots(text: str) -> list[Any]:
    """List the top node of each document that could hold rows."""
    documents = yaml.compose_all(text, LOADER)
    return [root for root in documents if not isinstance(root, yaml.ScalarNode)]


def list_of_rows(root: Any, name: str, columns: Columns) -> Any:
    """Find the list that the reader takes its rows from, or None where the document is itself a row."""
    if isinstance(root, yaml.SequenceNode):
        return root
    document = yaml.constructor.BaseConstructor().construct_document(root)
    key = key_of_rows(document, columns, name, root.start_mark.line + 1)
    return next((value for typed, value in root.value if typed.value == key), None)


def _keep_last_text(text: str, node: Any) -> list[Splice]:
    """A `|` text that ends the file would gain the missing final newline, unless it becomes `|-`."""
    while not isinstance(node, yaml.ScalarNode) and node.value:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    opening = re.compile(r"[|>](?![0-9]?[-+])").match(text, node.start_mark.index)
    return [Splice(opening.end(), "-")] if opening and not node.value.endswith("\n") else []


def _above_comments(text: str, at: int, column: int) -> int:
    """Comments that stand no deeper than the list belong to what follows it."""
    while re.fullmatch(rf" {{0,{column}}}(#.*)?\n", text[(above := _line_start(text, at - 1)) : at]):
        at = above
    return at


def _items(rows: Rows, dash: str, flow: bool = False) -> str:
    margin = " " * len(dash)
    return "".join(dash + re.sub(r"\n(?=[^\n])", "\n" + margin, yaml_text(row, flow)) + "\n" for row in rows)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if re.search("[\r\x85\u2028\u2029]", text) or text.endswith("\n\n") or text.isspace():
            style = '"'  # any other form would lose these, or depend on the lines that follow
        elif "\n" in text:
            style = "|"
        elif re.fullmatch(r"[-+.0-9][-+.0-9eE]*", text):  # PyYAML leaves 1e5 bare
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_blank(self, _: None) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:null", "null" if self.default_flow_style else "")


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(type(None), _Dumper.represent_blank)


def yaml_text(row: dict[str, Any], flow: bool = False) -> str:
    """Spell an object in YAML. With `flow`, it takes one line."""
    dumped = yaml.dump(
        row, Dumper=_Dumper, default_flow_style=flow, allow_unicode=True, sort_keys=False, width=sys.maxsize
    )
    return dumped.removesuffix("\n")


def csv_splices(text: str, name: str, columns: Columns, rows: Rows, separator: str = ",") -> list[Splice]:
    """Add rows to a table, and any column that they need."""
    needed = list(dict.fromkeys(field for row in rows for field in row))
    if not text.strip():
        grid: list[list[Any]] = [needed, *([row.get(field) for field in needed] for row in rows)]
        return [_at_end(text, "".join(joined_cells(cells, separator) + "\n" for cells in grid))]

    table = find_table(text, name, columns)
    lines = table.lines
    ends = [end - 1 for end in accumulate(map(len, lines))]
    joint = table.separator + " " * table.padded
    quote_all = lines[table.header_start - 1].startswith('"') and not table.is_unquoted
    added = [field for field in needed if field not in table.names]
    names = table.names + added
    width, splices = len(names), []
    above = table.header_start - 1
    reader = table.reader(table.header_start)
    for cells in reader:
        end = ends[above + reader.line_num - 1]
        stripped = [cell.strip() for cell in cells]
        if reader.line_num <= table.header_end - above or stripped == table.names:
            if added:
                splices.append(Splice(end, joint + joined_cells(added, joint, quote_all)))
        elif any(stripped):
            width = max(width, len(cells))  # every row may end in a separator that the header lacks
            if added:
                splices.append(Splice(end, table.separator * (len(names) - len(cells))))
    names += [""] * (width - len(names))
    grid = [[row.get(field) for field in names] for row in rows]
    new = (joined_cells(cells, joint, quote_all, table.is_unquoted) + "\n" for cells in grid)
    return [*splices, _at_end(text, "".join(new))]


def joined_cells(values: Sequence[Any], joint: str, quote_all: bool = False, as_typed: bool = False) -> str:
    """Spell values as the cells of a row."""
    # Any separator gets quotes: a spreadsheet that splits on another one would start a cell there.
    special = set(SEPARATORS + joint[0] + '"\n\r')
    cells = [guarded(text_or_json(value)) for value in values]
    if as_typed and not any(re.search(r"[\t\n\r]", cell) for cell in cells):
        return joint.join(cells)
    return joint.join(
        '"' + cell.replace('"', '""') + '"'
        if quote_all or cell != cell.strip() or special & set(cell)
        else cell
        for cell in cells
    )


def _at_end(text: str, lines: str) -> Splice:
    return Splice(len(text), lines if not text or text.endswith("\n") else "\n" + lines)


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1
