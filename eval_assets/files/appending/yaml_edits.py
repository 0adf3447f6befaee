"""New rows for a YAML file, spliced into its text so that comments and anchors stay."""

import re
import sys
from typing import Any

import yaml

from eval_assets.files.appending.edits import Edit, Rows, at_end, line_start
from eval_assets.files.names import Columns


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
