"""Changes to a file's text that leave every other byte as it is."""

import csv
import json
import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import yaml

from eval_assets.files.csv_files import SEPARATORS, find_header, guarded
from eval_assets.files.json_files import inner_spans, row_spans
from eval_assets.files.names import Columns

Rows = list[dict[str, Any]]


class Edit(NamedTuple):
    """New text at a place in what `read_text` gives: no BOM, and every line end as \\n."""

    at: int
    text: str
    removes: int = 0


def at_end(text: str, lines: str) -> Edit:
    return Edit(len(text), lines if not text or text.endswith("\n") else "\n" + lines)


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def apply_edits(saved: str, edits: Iterable[Edit]) -> str:
    """The file as it was saved, with the edits in its own line ends."""
    bom = "\ufeff" if saved.startswith("\ufeff") else ""
    body = saved.removeprefix(bom)
    line_end = first[0] if (first := re.search(r"\r\n?|\n", body)) else "\n"
    pairs = [found.start() - count for count, found in enumerate(re.finditer("\r\n", body))]
    pieces, done = [bom], 0
    for edit in sorted(edits, key=lambda edit: edit.at):
        start, end = (at + bisect_left(pairs, at) for at in (edit.at, edit.at + edit.removes))
        pieces += [body[done:start], edit.text.replace("\n", line_end)]
        done = end
    return "".join(pieces) + body[done:]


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


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", ""))


class _FlowDumper(_Dumper):
    pass


_FlowDumper.add_representer(type(None), yaml.SafeDumper.represent_none)


def yaml_edits(text: str, name: str, columns: Columns, rows: Rows) -> list[Edit]:
    documents = yaml.compose_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    roots: list[Any] = [root for root in documents if not isinstance(root, yaml.ScalarNode)]
    if not roots:
        return [at_end(text, _items(rows, "- "))]
    listed, kept = _list_of_rows(roots[-1], columns), _keep_last_text(text, roots[-1])
    if listed is None:
        return [*kept, at_end(text, "".join(f"---\n{_dumped(row)}\n" for row in rows))]
    start, end = listed.start_mark.index, listed.end_mark.index
    if not listed.flow_style:
        dash = next(re.compile(r"^ *-( +|$)", re.MULTILINE).finditer(text, line_start(text, start)))
        is_flow = bool(getattr(listed.value[-1], "flow_style", False))
        new = _items(rows, dash[0] if dash[1] else dash[0] + " ", is_flow)
        if end >= len(text):
            return [*kept, at_end(text, new)]
        return [Edit(_above_comments(text, line_start(text, end), dash[0].index("-")), new)]
    if listed.value:
        last = listed.value[-1]
        is_on_own_line = not text[line_start(text, last.start_mark.index) : last.start_mark.index].strip()
        gap = "\n" + " " * last.start_mark.column if is_on_own_line else " "
        return [Edit(last.end_mark.index, "".join(f",{gap}{_dumped(row, True)}" for row in rows))]
    # `[]` gives way to a list with a row under each dash.
    start = len(text[:start].rstrip(" "))
    line_end = (text + "\n").index("\n", end)
    new = _items(rows, "- " if listed is roots[-1] else " " * (roots[-1].start_mark.column + 2) + "- ")
    if roots[-1].flow_style and listed is not roots[-1]:
        return [Edit(end - 1, ", ".join(_dumped(row, True) for row in rows))]
    rest = text[end:line_end]
    gap = "\n" if rest or line_start(text, start) < start else ""
    return [Edit(start, rest + gap + new.removesuffix("\n"), removes=line_end - start)]


def _list_of_rows(root: Any, columns: Columns) -> Any:
    """The list that the reader takes its rows from, or None where the document is itself a row."""
    if isinstance(root, yaml.SequenceNode):
        return root
    others = [value for key, value in root.value if not columns.match(key.value)]
    lists = [value for value in others if isinstance(value, yaml.SequenceNode)]
    for listed in lists:
        mappings = (item for item in listed.value if isinstance(item, yaml.MappingNode))
        if any(columns.match(key.value) for item in mappings for key, _ in item.value):
            return listed
    return lists[0] if len(lists) == 1 and len(others) == len(root.value) else None


def _keep_last_text(text: str, node: Any) -> list[Edit]:
    """A `|` text that ends the file would gain the missing final newline, unless it becomes `|-`."""
    while not isinstance(node, yaml.ScalarNode) and node.value:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    opening = re.compile(r"[|>](?![0-9]?[-+])").match(text, node.start_mark.index)
    return [Edit(opening.end(), "-")] if opening and not node.value.endswith("\n") else []


def _above_comments(text: str, at: int, column: int) -> int:
    """Comments that stand no deeper than the list belong to what follows it."""
    while re.fullmatch(rf" {{0,{column}}}(#.*)?\n", text[(above := line_start(text, at - 1)) : at]):
        at = above
    return at


def _items(rows: Rows, dash: str, flow: bool = False) -> str:
    margin = " " * len(dash)
    return "".join(dash + re.sub(r"\n(?=[^\n])", "\n" + margin, _dumped(row, flow)) + "\n" for row in rows)


def _dumped(row: dict[str, Any], flow: bool = False) -> str:
    dumper = _FlowDumper if flow else _Dumper
    dumped = yaml.dump(
        row, Dumper=dumper, default_flow_style=flow, allow_unicode=True, sort_keys=False, width=sys.maxsize
    )
    return dumped.removesuffix("\n")


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def header_names(text: str, name: str, columns: Columns) -> list[str]:
    return find_header([line + "\n" for line in text.split("\n")], name, columns).names


def csv_edits(text: str, name: str, columns: Columns, rows: Rows, separator: str = ",") -> list[Edit]:
    needed = list(dict.fromkeys(field for row in rows for field in row))
    if not text.strip():
        table: list[list[Any]] = [needed, *([row.get(field) for field in needed] for row in rows)]
        return [at_end(text, "".join(_joined(cells, separator) + "\n" for cells in table))]

    lines = [line + "\n" for line in text.split("\n")]
    ends = [end - 1 for end in accumulate(map(len, lines))]
    header = find_header(lines, name, columns)
    joint = header.separator + " " * header.padded
    quote_all = lines[header.first_line - 1].startswith('"')
    added = [field for field in needed if field not in header.names]
    names = header.names + added
    width, edits = len(names), []
    above = header.first_line - 1
    reader = csv.reader(lines[above:], delimiter=header.separator, skipinitialspace=header.padded)
    for cells in reader:
        end = ends[above + reader.line_num - 1]
        stripped = [cell.strip() for cell in cells]
        if reader.line_num <= header.last_line - above or stripped == header.names:
            if added:
                edits.append(Edit(end, joint + _joined(added, joint, quote_all)))
        elif any(stripped):
            width = max(width, len(cells))  # every row may end in a separator that the header lacks
            if added:
                edits.append(Edit(end, header.separator * (len(names) - len(cells))))
    names += [""] * (width - len(names))
    new = (_joined([row.get(field) for field in names], joint, quote_all) + "\n" for row in rows)
    return [*edits, at_end(text, "".join(new))]


def _joined(values: Sequence[Any], joint: str, quote_all: bool = False) -> str:
    # Any separator gets quotes: a spreadsheet that splits on another one would start a cell there.
    special = set(SEPARATORS + joint[0] + '"\n\r')
    cells = (guarded(cell_text(value)) for value in values)
    return joint.join(
        '"' + cell.replace('"', '""') + '"'
        if quote_all or cell != cell.strip() or special & set(cell)
        else cell
        for cell in cells
    )
