"""A diff as it is stored and shown, and matching two lists of lines in less than quadratic time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from os.path import commonprefix
from typing import Self

from eval_assets.core.cutting import cut, fair_shares
from eval_assets.core.formatting import CONTROL_CHARACTERS, counted
from eval_assets.core.settings import Frozen

MOST_PAIRS = 1_000_000  # of lines that difflib may compare
MOST_PAIRS_IN_A_GAP = 2_500
CONTEXT_LINES = 3
LONGEST_LINE = 1000
ROOM, LEAST_SHARE = 150_000, 2_500  # bytes of a whole diff's lines, and of one difference that is shown
REMARK = "@"  # starts a line that is no content: a place in the file, or the mark of a cut

Block = tuple[int, int, int, int]  # the start and end of some old lines, and of the new ones in their place


class DiffPart(Frozen):
    """How one file, case or group of settings differs."""

    title: str
    note: str = ""  # such as "added", or why no lines are shown
    lines: list[str] = []  # each starts with " ", "-", "+" or REMARK


class Diff(Frozen):
    """All that differs between two sides, with secrets masked."""

    differences: list[DiffPart] = []
    notes: list[str] = []

    @classmethod
    def joined(cls, *diffs: "Diff") -> Self:
        """Put diffs one after another."""
        parts = [part for diff in diffs for part in diff.differences]
        return cls(differences=parts, notes=[note for diff in diffs for note in diff.notes])

    def bounded(self, room: int = ROOM) -> Self:
        """Cut the lines to `room` bytes in all. Every difference keeps its title."""
        shortened = [list(_short_lines(each.lines)) for each in self.differences]
        shares = fair_shares([*map(_size, shortened)], room, LEAST_SHARE)
        shares += [0] * (len(shortened) - len(shares))
        fitted = zip(self.differences, map(_fitted, shortened, shares), strict=True)
        return self.but(
            differences=[each.but(title=cut(each.title, 200), lines=kept) for each, kept in fitted]
        )


def changed_blocks(old: Sequence[str], new: Sequence[str], most_pairs: int = MOST_PAIRS) -> Iterator[Block]:
    """Find where two lists of lines differ. Long ones are first split at lines that each has once."""
    if len(old) == len(new) == 1 and old != new:  # as most rows of a file are
        yield 0, 1, 0, 1
        return
    if len(old) * len(new) <= most_pairs:
        yield from _matched(old, new, 0, 0)
        return
    for (i1, j1), (i2, j2) in pairwise([(-1, -1), *_anchors(old, new), (len(old), len(new))]):
        i1, j1 = i1 + 1, j1 + 1
        while i1 < i2 and j1 < j2 and old[i1] == new[j1]:
            i1, j1 = i1 + 1, j1 + 1
        while i1 < i2 and j1 < j2 and old[i2 - 1] == new[j2 - 1]:
            i2, j2 = i2 - 1, j2 - 1
        if 1 < (i2 - i1) * (j2 - j1) <= MOST_PAIRS_IN_A_GAP:
            yield from _matched(old[i1:i2], new[j1:j2], i1, j1)
        elif i1 < i2 or j1 < j2:
            yield i1, i2, j1, j2


def unified(old: Sequence[str], new: Sequence[str], *, names_places: bool = False) -> list[str]:
    """Give the lines of a DiffPart between two lists of lines. Those of a file say at which line they go on."""
    lines: list[str] = []
    done = 0
    for i1, i2, j1, j2 in changed_blocks(old, new, MOST_PAIRS_IN_A_GAP):
        same = [f" {line}" for line in old[done:i1]]
        after_last = same[:CONTEXT_LINES] if lines else []
        if len(same) > len(after_last) + CONTEXT_LINES:
            place = f"line {j1 - CONTEXT_LINES + 1}" if names_places else ""
            same = [*after_last, REMARK + place, *same[-CONTEXT_LINES:]]
        lines += [*same, *(f"-{line}" for line in old[i1:i2]), *(f"+{line}" for line in new[j1:j2])]
        done = i2
    return lines and [*lines, *(f" {line}" for line in old[done : done + CONTEXT_LINES])]


def runs_of(lines: Iterable[str]) -> list[tuple[str, list[str]]]:
    """Group neighbouring lines by their sign, and take it off them."""
    return [(sign, [line[1:] for line in run]) for sign, run in groupby(lines, lambda line: line[0])]


def _matched(old: Sequence[str], new: Sequence[str], i: int, j: int) -> Iterator[Block]:
    for kind, i1, i2, j1, j2 in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield i + i1, i + i2, j + j1, j + j2


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The places of the most lines that occur once on each side, in the same order (a patience diff)."""
    in_old, in_new, place = Counter(old), Counter(new), {line: j for j, line in enumerate(new)}
    pairs = {place[line]: i for i, line in enumerate(old) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []  # of the best rising sequence of each length
    previous: dict[int, int] = {}
    for j in pairs:
        length = bisect_left(ends, j)
        previous[j] = ends[length - 1] if length else -1
        ends[length : length + 1] = [j]
    found, j = [], ends[-1] if ends else -1
    while j >= 0:
        found.append((pairs[j], j))
        j = previous[j]
    return found[::-1]


def _short_lines(lines: list[str]) -> Iterator[str]:
    """A long line that replaces another starts shortly before they differ. Unseen characters are spelled out."""
    runs = runs_of(lines)
    for (sign, old), (next_sign, new) in pairwise(runs):
        for n in range(min(len(old), len(new))) if (sign, next_sign) == ("-", "+") else ():
            if max(len(old[n]), len(new[n])) > LONGEST_LINE:
                skipped = len(commonprefix([old[n], new[n]])) - LONGEST_LINE // 5  # noqa: RUF071 (no paths)
                if skipped > 0:
                    old[n], new[n] = (f"[{skipped:,} characters cut …] {s[n][skipped:]}" for s in (old, new))
    for sign, run in runs:
        for line in run:
            yield sign + CONTROL_CHARACTERS.sub(
                lambda found: found[0] if found[0] == "\t" else ascii(found[0])[1:-1], cut(line, LONGEST_LINE)
            )


def _fitted(lines: list[str], room: int) -> list[str]:
    """Long runs are shortened first, so that what was removed does not crowd out what was added."""
    if _size(lines) <= room:
        return lines
    runs = runs_of(lines)
    for most in (1000, 300, 100, 30, 10, 3):
        kept = [
            (line, count)
            for sign, run in runs
            for line, count in [*((sign + each, 1) for each in run[:most]), *_mark(len(run) - most)]
        ]
        if _size(line for line, _ in kept) <= room:
            break
    kept = kept[: len(fair_shares([_size([line]) for line, _ in kept], room, room + 1))]
    return [line for line, _ in [*kept, *_mark(len(lines) - sum(count for _, count in kept))]]


def _mark(count: int) -> list[tuple[str, int]]:
    return [(f"{REMARK}[{counted(count, 'line')} cut]", count)] if count > 0 else []


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 4 for line in lines)
