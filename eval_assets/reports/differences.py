"""How two texts differ, by word and by line."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from eval_assets.core.secrets import Secrets
from eval_assets.runs.suite import ABSENT
from eval_assets.store.database import StoreError
from eval_assets.store.documents import Snapshots

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: each character is a word
WORD = re.compile(rf"(?:[^\W{UNSPACED}]+|\S)\s*|\s+")
MOST_WORD_PAIRS = 400_000  # matching is quadratic, so past this the middle is marked as a whole
CONTEXT_LINES = 3
MOST_DOCUMENTS = 5
READABLE_PARTS = ("prompt", "model", "retrieval", "judge", "rubric", "checks")

Spans = list[tuple[str, bool]]  # each a piece of text, and whether the other side lacks it


@dataclass(frozen=True)
class Line:
    """One line or block of a diff."""

    kind: str  # same, removed, added or gap
    spans: Spans


def marked_words(before: str, after: str) -> tuple[Spans, Spans]:
    """Split two texts into spans, and mark the words that the other text lacks."""
    old, new = WORD.findall(before), WORD.findall(after)
    old_keys, new_keys = [word.strip() for word in old], [word.strip() for word in new]
    head = _shared(old_keys, new_keys)
    tail = _shared(old_keys[head:][::-1], new_keys[head:][::-1])
    old_middle, new_middle = old_keys[head : len(old) - tail], new_keys[head : len(new) - tail]
    blocks = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    if len(old_middle) * len(new_middle) <= MOST_WORD_PAIRS:
        matches = SequenceMatcher(None, old_middle, new_middle).get_matching_blocks()
        blocks += [(head + i, head + j, size) for i, j, size in matches]
    return (
        _spans(old, {i + step for i, _, size in blocks for step in range(size)}),
        _spans(new, {j + step for _, j, size in blocks for step in range(size)}),
    )


def marked_lines(before: str, after: str) -> list[Line]:
    """Diff two texts by line, with the changed words marked and secrets masked."""
    old, new = (Secrets().mask(text).splitlines() for text in (before, after))
    lines: list[Line] = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        if lines:
            lines.append(Line("gap", []))
        for action, i1, i2, j1, j2 in group:
            was, now = "\n".join(old[i1:i2]), "\n".join(new[j1:j2])
            if action == "replace":
                removed, added = marked_words(was, now)
                lines += [Line("removed", removed), Line("added", added)]
            else:
                kind = {"equal": "same", "delete": "removed", "insert": "added"}[action]
                lines.append(Line(kind, [(now if action == "insert" else was, False)]))
    return lines


def part_edits(snapshots: Snapshots, before: dict[str, str], after: dict[str, str]) -> dict[str, list[Line]]:
    """Diff each readable part in which two tuples differ, by title, where the store has both sides."""
    edits = {}
    for part in (part for part in READABLE_PARTS if before[part] != after[part]):
        try:
            old, new = (_content(snapshots, side[part]) for side in (before, after))
        except StoreError:
            continue
        edits[part] = marked_lines(_readable(old), _readable(new))
        was, now = old.get("documents", {}), new.get("documents", {})
        names = sorted(name for name in was.keys() | now.keys() if was.get(name) != now.get(name))
        # Documents that only moved go last, so that they crowd out no new text.
        on_both_sides = {*was.values()} & {*now.values()}
        names.sort(key=lambda name: {was.get(name), now.get(name)} - {None} <= on_both_sides)
        for number, name in enumerate(names[:MOST_DOCUMENTS], 1):
            place = f" ({number} of {len(names):,} changed)" if len(names) > 1 else ""
            edits[f"document {name}{place}"] = marked_lines(was.get(name, ""), now.get(name, ""))
    return {title: lines for title, lines in edits.items() if lines}


def _content(snapshots: Snapshots, version: str) -> dict[str, Any]:
    return {} if version == ABSENT else dict(snapshots.read(version))


def _readable(part: dict[str, Any]) -> str:
    """Without recorded outputs and documents, which are shown one by one, or a template's parsed messages."""
    content = {
        name: value
        for name, value in part.items()
        if name not in ("rows", "later_rows", "documents", "messages")
    }
    prose = content.pop("template", None) or content.pop("instructions", None)
    settings = {name: value for name, value in content.items() if value is not None}
    rest = json.dumps(settings, indent=2, ensure_ascii=False, sort_keys=True) if settings else None
    return "\n".join(text for text in (prose, rest) if text)


def _shared(first: list[str], second: list[str]) -> int:
    unequal = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unequal, min(len(first), len(second)))


def _spans(words: list[str], kept: set[int]) -> Spans:
    runs = groupby(enumerate(words), lambda numbered: numbered[0] not in kept)
    return [("".join(word for _, word in run), is_marked) for is_marked, run in runs]
