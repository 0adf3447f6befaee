"""The diff that a gate shows, and the marks on the words in which two texts differ."""

import re
from dataclasses import dataclass
from itertools import groupby

from eval_assets.core.diffs import MOST_PAIRS_IN_A_GAP, REMARK, Diff, changed_blocks, runs_of
from eval_assets.gate.report import GateReport
from eval_assets.gate.suite_diffs import diff_index, diff_snapshots
from eval_assets.store.store import Store

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: each character is a word
WORD = re.compile(rf"(?:[^\W{UNSPACED}]+|\S)\s*|\s+")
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
    blocks = list(changed_blocks([*map(str.strip, old)], [*map(str.strip, new)], MOST_PAIRS_IN_A_GAP))
    return (
        _spans(old, {i for start, end, _, _ in blocks for i in range(start, end)}),
        _spans(new, {j for _, _, start, end in blocks for j in range(start, end)}),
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
    diff_stored = diff_index if report.diff else diff_snapshots
    stored = diff_stored(store.snapshots, base.versions, change.versions) if base and change else Diff()
    if report.diff:
        return Diff.joined(report.diff, stored)
    note = "This gate is old, and has no diff of files. Gate again to see it."
    return Diff.joined(stored, Diff(notes=[note] if report.gate_id else []))


def _spans(words: list[str], marked: set[int]) -> Spans:
    runs = groupby(enumerate(words), lambda numbered: numbered[0] in marked)
    return [("".join(word for _, word in run), is_marked) for is_marked, run in runs]
