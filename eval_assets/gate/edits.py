"""What a change edits, apart from any commit: the lines that a review binds to, and the yardstick."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

from eval_assets.checks import Check
from eval_assets.checks.refusal import model_of
from eval_assets.core.cases import GoldenSet
from eval_assets.core.diffs import changed_blocks
from eval_assets.core.formatting import counted, some_of
from eval_assets.core.hashing import digest
from eval_assets.runs.subject import PARTS, SUBJECT_PARTS
from eval_assets.runs.suite import Suite
from eval_assets.runs.yardstick import SCORE, Scoring, Yardstick, checks_for, is_judged, scorer_for

LARGEST_DIFFED_FILE = 1_000_000  # bytes; a larger one counts as one line
LEAST_PAIRS = 4  # that are traced in a file, as one edited line has
MOST_TRACED = 2000  # files, rows or pairs of lines, spread over an edit; so many are enough to know it again
CODE = "code"
NOTHING: dict[str, Any] = {}  # flattens to no path
Lines = tuple[str, ...]  # the hash of each


@dataclass(frozen=True)
class Edit:
    """The lines that a change adds and removes."""

    id: str  # of the lines added and removed, wherever they stand
    before: str  # of the whole edited content, on each side
    after: str
    traces: dict[str, dict[str, int]]  # in the subject: how often each edited pair of lines occurs afterwards

    @classmethod
    def between(cls, base: Suite | None, changed: Suite | None, name: str, base_commit: str) -> Self:
        """Find the edit from a base to a changed suite."""
        differing = [p for p in PARTS if not (base and changed and base.versions[p] == changed.versions[p])]
        old, new = _Content(base), _Content(changed)
        before, after = (_parts(suite, differing) for suite in (base, changed))
        for part in differing:
            _mark_differences(part, before.get(part, NOTHING), after.get(part, NOTHING), old.marks, new.marks)
        paths = sorted(
            path for path in {*old.marks, *new.marks} if old.marks.get(path) != new.marks.get(path)
        )
        lines = {path: tuple(_changed_lines(old.lines(path), new.lines(path))) for path in paths}
        traced = [path for path in paths if base and path.split("/")[0] in (*SUBJECT_PARTS, CODE)]
        traced = _spread(traced, MOST_TRACED)
        return cls(
            # With no edit to tell it by, a review must not cover every later change.
            digest([name, lines or base_commit]),
            digest([old.marks.get(path) for path in paths]),
            digest([new.marks.get(path) for path in paths]),
            {path: _trace(old.lines(path), new.lines(path), MOST_TRACED // len(traced)) for path in traced},
        )


def contains(suite: Suite, traces: Mapping[str, Mapping[str, int]]) -> bool:
    """Tell whether a suite holds an edit, as it does once that is merged."""
    content = _Content(suite)
    for part, value in _parts(suite, SUBJECT_PARTS).items():
        content.marks.update(_flattened(part, value))
    counts = {path: _neighbours(content.lines(path)) for path in traces}
    wanted = [(counts[path][line], count) for path, trace in traces.items() for line, count in trace.items()]
    return bool(wanted) and all(found == count for found, count in wanted)


def _parts(suite: Suite | None, names: Iterable[str]) -> dict[str, Any]:
    parts = {name: suite.content(name) for name in names} if suite else {}
    if "code" in parts.get("model", ()):  # only the hash of the files
        parts["model"] = {name: value for name, value in parts["model"].items() if name != "code"}
    if "golden" in parts:
        parts["golden"] = {case["id"]: json.dumps(case, sort_keys=True) for case in parts["golden"]}
    return parts


class _Content:
    """A suite as texts by path, to which the caller adds the parts of its tuple. Code is read only when asked for."""

    def __init__(self, suite: Suite | None) -> None:
        self._suite = suite
        self.marks: dict[str, str] = {}
        if suite is None:
            return
        self.marks = {f"{CODE}/{name}": mark for name, mark in suite.subject.code_files.items()}
        self.marks.update(_flattened("gate", suite.yardstick.gate.model_dump()))
        self.marks.update(_flattened("declared", vars(suite.yardstick.declared)))
        self.marks.update(
            _flattened("limits", {n: each.model_dump() for n, each in suite.yardstick.limits.items()})
        )
        for name, scoring in suite.yardstick.scorings.items():
            if scoring.labels:
                self.marks.update(
                    _flattened("labels" if name == SCORE else f"{name}/labels", scoring.labels.to_json())
                )

    def lines(self, path: str) -> Lines:
        text = self.marks.get(path, "")
        if (
            text
            and path.startswith(f"{CODE}/")
            and self._suite
            and (workspace := self._suite.subject.workspace)
        ):
            file = workspace.repository / path.removeprefix(f"{CODE}/")
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_DIFFED_FILE:
                text = f"{text.split()[0]}\n{file.read_text(encoding='latin-1')}"  # the mode, and any bytes
        return tuple([digest(line, 12) for line in text.split("\n")]) if path in self.marks else ()


def _flattened(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(f"{path}/{key}", item)
    else:
        yield path, value if isinstance(value, str) else _json_lines(value)


def _json_lines(value: Any) -> str:
    """An item a line. Only Python's slow encoder indents, so it gets only the values that have items."""
    has_items = value and isinstance(value, list | tuple)
    return json.dumps(value, sort_keys=True, indent=0) if has_items else json.dumps(value)


def _mark_differences(path: str, old: Any, new: Any, before: dict[str, str], after: dict[str, str]) -> None:
    """Flatten two values, less the members that they have alike, so that the work grows with their difference."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        before.update(_flattened(path, old))
        after.update(_flattened(path, new))
        return
    for key in old | new:
        was, now = old.get(key, NOTHING), new.get(key, NOTHING)
        if was is not now and (was != now or repr(was) != repr(now)):  # to Python, `true` equals 1
            _mark_differences(f"{path}/{key}", was, now, before, after)


def _changed_lines(old: Lines, new: Lines) -> Iterator[tuple[Lines, Lines]]:
    for old_start, old_end, new_start, new_end in changed_blocks(old, new):
        yield old[old_start:old_end], new[new_start:new_end]


def _trace(old: Lines, new: Lines, most: int) -> dict[str, int]:
    before, after = _neighbours(old), _neighbours(new)
    edited = sorted(pair for pair in {*before, *after} if before[pair] != after[pair])
    return {pair: after[pair] for pair in _spread(edited, max(most, LEAST_PAIRS))}


def _spread(items: list[str], most: int) -> list[str]:
    return items[:: (len(items) - 1) // most + 1 or 1]


def _neighbours(lines: Lines) -> Counter[str]:
    """Pairs, so that a line that was deleted is not mistaken for one that was reworded."""
    return Counter(map("".join, pairwise(["start", *lines, "end"])))


@dataclass(frozen=True)
class YardstickEdits:
    """What a change does to the yardstick."""

    new_cases: list[str] = field(default_factory=list)
    new_labels: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)  # each needs a review, and completes "The change ..."

    @classmethod
    def between(cls, old: Yardstick, new: Yardstick) -> Self:
        """Sort the differences into additions, which pass, and edits, which need a review."""
        before, after = ({case.id: case for case in each.golden.cases} for each in (old, new))
        removed = [name for name in before if name not in after]
        edited = [name for name in before if after.get(name, before[name]) != before[name]]
        settings = [
            name for name, value in old.gate if getattr(new.gate, name) != value and name != "threshold"
        ]
        shared = [entry for entry in new.declared.share if entry not in old.declared.share]
        added, dropped = (
            [name for name in a.scorings if name not in b.scorings] for a, b in ((new, old), (old, new))
        )
        within = {
            name: cls._of(each, new.scorings[name])
            for name, each in old.scorings.items()
            if name not in dropped
        }
        limits = [
            name
            for name in {**old.limits, **new.limits}
            if name not in (*added, *dropped) and old.limits.get(name) != new.limits.get(name)
        ]
        was, now = old.score.threshold, new.score.threshold
        differences = {
            f"removes {counted(len(removed), 'case')} ({some_of(removed)})": removed,
            f"edits {counted(len(edited), 'case')} ({some_of(edited)})": edited,
            **{
                edit + f" of the metric {name}" * (name != SCORE): True
                for name, each in within.items()
                for edit in each.edits
            },
            f"adds the metric {some_of(added)}": added,
            f"removes the metric {some_of(dropped)}": dropped,
            f"moves the threshold or the floor of {some_of(limits)}": limits,
            "changes the simulated customer": _customer(old) != _customer(new),
            "changes `repeats`": old.episodes.repeats != new.episodes.repeats,
            f"moves the threshold from {was:g} to {now:g}": was != now,
            f"edits the gate's {', '.join(settings)}": settings,
            "narrows `depends_on`": _narrows(old.declared.depends_on, new.declared.depends_on),
            "narrows `env`": _narrows(old.declared.env, new.declared.env),
            f"shares {some_of(shared)} between both sides, which hides what the change does to it": shared,
        }
        return cls(
            [name for name in after if name not in before],
            [name for each in within.values() for name in each.new_labels],
            [edit for edit, is_made in differences.items() if is_made],
        )

    @classmethod
    def _of(cls, old: Scoring, new: Scoring) -> Self:
        known, given = (each.labels.to_json() if each.labels else {} for each in (old, new))
        relabelled = [name for name in known if given.get(name) != known[name]]
        differences = {
            "edits the checks": _checks(old) != _checks(new),
            "edits the scorer": _scorer(old) != _scorer(new),
            "edits the code of a check": _check_code(old, new) != _check_code(new, old),
            "changes the model of a check": any(
                new.rules.models.get(name, spec) != spec for name, spec in old.rules.models.items()
            ),
            "moves the passing score": old.rules.passing_score != new.rules.passing_score,
            "changes the judge": old.versions["judge"] != new.versions["judge"],
            f"removes or edits {counted(len(relabelled), 'label')}": relabelled,
            "edits the rubric": old.rubric != new.rubric,
        }
        return cls(
            [], [name for name in given if name not in known], [e for e, made in differences.items() if made]
        )


def shared_part(base: Yardstick, own: Yardstick) -> Yardstick | None:
    """Keep the cases and rules that the change leaves alone. None if they score nothing."""
    old, new = base.scorings[SCORE], own.scorings[SCORE]

    def kept(function: str | None) -> bool:
        return old.rules.code.get(function or "") == new.rules.code.get(function or "")

    def asks_the_same(check: Check) -> bool:
        return old.rules.models.get(name := model_of(check) or "") == new.rules.models.get(name)

    checks = tuple(
        check
        for check in old.rules.checks
        if check in new.rules.checks and kept(getattr(check, "function", None)) and asks_the_same(check)
    )
    rules = replace(
        old.rules, checks=checks, scorer=old.rules.scorer if _scorer(old) == _scorer(new) else None
    )
    score = (
        replace(old, rules=rules) if (old.judge, old.rubric) == (new.judge, new.rubric) else Scoring(rules)
    )
    after = {case.id: case for case in own.golden.cases}
    cases = [
        case
        for case in base.golden.cases
        if after.get(case.id) == case
        and (checks_for(case, rules) or scorer_for(case, rules) or is_judged(case, score))
    ]
    others = {
        name: each for name, each in base.scorings.items() if name != SCORE and own.scorings.get(name) == each
    }
    return replace(base, golden=GoldenSet.of(cases), scorings={SCORE: score, **others}) if cases else None


def _narrows(old: tuple[str, ...] | None, new: tuple[str, ...] | None) -> bool:
    return new is not None and (old is None or not set(old) <= set(new))


def _checks(yardstick: Scoring) -> object:
    return digest(yardstick.rules.to_json()["checks"])


def _customer(yardstick: Yardstick) -> object:
    return digest(yardstick.episodes.to_json().get("customer"))


def _scorer(yardstick: Scoring) -> object:
    return yardstick.rules.scorer, yardstick.rules.code.get(yardstick.rules.scorer or "")


def _check_code(ours: Scoring, theirs: Scoring) -> dict[str, str]:
    """Of the functions that both use: a new case may bring a new one."""
    both = ours.rules.code.keys() & theirs.rules.code.keys() - {ours.rules.scorer}
    return {name: ours.rules.code[name] for name in both}
