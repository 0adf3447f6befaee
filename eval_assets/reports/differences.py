"""The diff that a gate shows, and the marks on the words in which two texts differ."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

from eval_assets.core.diffs import REMARK, Diff, runs_of
from eval_assets.gate.report import GateReport
from eval_assets.gate.suite_diffs import diff_index, diff_snapshots
from eval_assets.store.store import Store

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: each character is a word
WORD = re.compile(rf"(?:[^\W{UNSPACED}]+|\S)\s*|\s+")
MOST_WORD_PAIRS = 400_000  # matching is quadratic, so past this the middle is marked as a whole
KINDS = {" ": "same", "-": "removed", "+": "added", REMARK: "gap"}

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


def marked_lines(lines: list[str]) -> list[Line]:
    """Join the lines of a DiffPart into blocks, and mark the words that one block replaces in another."""
    blocks: list[Line] = []
    for sign, run in runs_of(lines):
        spans = [(text := "\n".join(run), False)]
        if sign == "+" and blocks and blocks[-1].kind == "removed":
            removed, spans = marked_words(blocks[-1].spans[0][0], text)
            blocks[-1] = Line("removed", removed)
        blocks.append(Line(KINDS[sign], spans))
    return blocks


def gate_diff(store: Store, report: GateReport) -> Diff:
    """Give the diff that a gate has kept or, if it kept none, what the snapshots of its runs allow."""
    ids = report.base_run_id, (report.own_yardstick or report).run_id
    base, change = (store.run_records.find(run_id or "") for run_id in ids)
    if report.diff:
        found = [diff_index(store.snapshots, base.versions, change.versions)] if base and change else []
        return Diff.joined(report.diff, *found)
    note = Diff(notes=["This gate is old, and has no diff of files. Gate again to see it."])
    found = [diff_snapshots(store.snapshots, base.versions, change.versions)] if base and change else []
    return Diff.joined(*found, *[note] * bool(report.gate_id))


def _shared(first: list[str], second: list[str]) -> int:
    unequal = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unequal, min(len(first), len(second)))


def _spans(words: list[str], kept: set[int]) -> Spans:
    runs = groupby(enumerate(words), lambda numbered: numbered[0] not in kept)
    return [("".join(word for _, word in run), is_marked) for is_marked, run in runs]
