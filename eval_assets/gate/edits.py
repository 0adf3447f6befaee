"""What a change edits, line by line and apart from any commit. A review binds to this."""

import difflib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from eval_assets.hashing import digest
from eval_assets.runs.suite import PARTS, SUBJECT_PARTS, Suite

LARGEST_DIFFED_FILE = 1_000_000  # bytes; a larger one counts as one line
CODE = "code"


@dataclass(frozen=True)
class Edit:
    id: str  # of the lines added and removed, wherever they stand
    before: str  # of the whole edited content, on each side
    after: str
    traces: dict[str, dict[str, int]]  # in the subject: how often each edited pair of lines occurs afterwards

    @classmethod
    def between(cls, base: Suite | None, changed: Suite | None, name: str, base_commit: str) -> Self:
        differing = [p for p in PARTS if not (base and changed and base.versions[p] == changed.versions[p])]
        old, new = _Content(base, differing), _Content(changed, differing)
        paths = sorted(
            path for path in {*old.marks, *new.marks} if old.marks.get(path) != new.marks.get(path)
        )
        sides = {path: (old.lines(path), new.lines(path)) for path in paths}
        lines = {path: list(_changed_lines(*pair)) for path, pair in sides.items()}
        return cls(
            # With no edit to tell it by, a review must not cover every later change.
            digest([name, lines or base_commit]),
            digest([old.marks.get(path) for path in paths]),
            digest([new.marks.get(path) for path in paths]),
            {
                p: _trace(*pair)
                for p, pair in sides.items()
                if base and p.split("/")[0] in (*SUBJECT_PARTS, CODE)
            },
        )


def contains(suite: Suite, traces: Mapping[str, Mapping[str, int]]) -> bool:
    """Whether a suite holds an edit, as it does once that is merged."""
    content = _Content(suite, SUBJECT_PARTS)
    counts = {path: _neighbours(content.lines(path)) for path in traces}
    wanted = [(counts[path][line], count) for path, trace in traces.items() for line, count in trace.items()]
    return bool(wanted) and all(found == count for found, count in wanted)


class _Content:
    """A suite as texts by path. Code is read only where it is asked for."""

    def __init__(self, suite: Suite | None, parts: Iterable[str]) -> None:
        self._suite = suite
        self.marks: dict[str, str] = {}
        if suite is None:
            return
        self.marks = {f"{CODE}/{name}": mark for name, mark in suite.subject.access.code_files.items()}
        for part in parts:
            content = suite.content(part)
            if part == "golden":
                content = {case["id"]: json.dumps(case, sort_keys=True) for case in content}
            self.marks.update(_flattened(part, content))
        self.marks.update(_flattened("gate", suite.yardstick.gate.model_dump()))
        self.marks.update(_flattened("declared", vars(suite.yardstick.declared)))
        if suite.yardstick.labels:
            self.marks.update(_flattened("labels", suite.yardstick.labels.to_json()))
        self.marks.pop("model/code", None)  # only the hash of the files

    def lines(self, path: str) -> list[str]:
        text = self.marks.get(path, "")
        if (
            text
            and path.startswith(f"{CODE}/")
            and self._suite
            and (workspace := self._suite.subject.access.workspace)
        ):
            file = workspace.repository / path.removeprefix(f"{CODE}/")
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_DIFFED_FILE:
                text = f"{text.split()[0]}\n{file.read_text(encoding='latin-1')}"  # the mode, and any bytes
        return [digest(line, 12) for line in text.split("\n")] if path in self.marks else []


def _flattened(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(f"{path}/{key}", item)
    else:
        yield path, value if isinstance(value, str) else json.dumps(value, sort_keys=True, indent=0)


def _changed_lines(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    for kind, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield old[old_start:old_end], new[new_start:new_end]


def _trace(old: list[str], new: list[str]) -> dict[str, int]:
    before, after = _neighbours(old), _neighbours(new)
    return {pair: after[pair] for pair in sorted({*before, *after}) if before[pair] != after[pair]}


def _neighbours(lines: list[str]) -> Counter[str]:
    """Pairs, so that a line that was deleted is not mistaken for one that was reworded."""
    return Counter(map("".join, pairwise(["start", *lines, "end"])))
