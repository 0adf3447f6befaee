"""Changes to a file's text that leave every other byte as it is."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, NamedTuple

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
