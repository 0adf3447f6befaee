"""How two suites differ in what they hold: cases, labels, rules and settings, each with its old and new value."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from eval_assets.core.diffs import Diff, DiffPart, unified
from eval_assets.core.formatting import counted, some_of
from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets
from eval_assets.runs.subject import ABSENT, PARTS
from eval_assets.runs.yardstick import SCORE, Yardstick
from eval_assets.store.database import StoreError
from eval_assets.store.documents import Snapshots

MOST_ITEMS = 50  # of each kind, such as removed cases
HIDDEN = ("rows", "later_rows", "documents", "messages")  # shown one by one, or parsed from the template
TITLES = {"prompt": "The prompt", "model": "The target", "retrieval": "Retrieval", "judge": "The judge",
          "rubric": "The rubric", "checks": "The checks and metrics"}  # fmt: skip


def diff_yardsticks(old: Yardstick, new: Yardstick) -> Diff:
    """Diff the rules, the gate's settings, the cases and the labels. A rubric shows as its file."""

    def settings(yardstick: Yardstick) -> dict[str, Any]:
        limits = {name: each.model_dump() for name, each in yardstick.limits.items()}
        return {**yardstick.gate.model_dump(), "threshold": yardstick.score.threshold, "metrics": limits}

    def cases(ours: Yardstick, theirs: Yardstick) -> dict[str, Any]:
        others = {case.id: case for case in theirs.golden.cases}
        return {case.id: case.to_json() for case in ours.golden.cases if others.get(case.id) != case}

    def labels(yardstick: Yardstick) -> dict[str, Any]:
        return {
            name if metric == SCORE else f"{name} of the metric {metric}": row
            for metric, scoring in yardstick.scorings.items()
            for name, row in (scoring.labels.to_json() if scoring.labels else {}).items()
        }

    return joined(
        *(_values(TITLES[part], old.content(part), new.content(part)) for part in ("checks", "judge")),
        _values("The gate's settings", settings(old), settings(new)),
        _items("case", cases(old, new), cases(new, old)),
        _items("label", labels(old), labels(new)),
    )


def diff_snapshots(snapshots: Snapshots, before: Mapping[str, str], after: Mapping[str, str]) -> Diff:
    """Diff each part in which two tuples differ, as far as the store has kept both sides."""
    found = []
    for part in (part for part in PARTS if before[part] != after[part]):
        try:
            old, new = _content(snapshots, before[part]), _content(snapshots, after[part])
        except StoreError:
            found.append(Diff(notes=[f"The part `{part}` differs too, but this store lacks its content."]))
            continue
        if part == "golden":
            found.append(_items("case", *({case["id"]: case for case in side} for side in (old, new))))
            continue
        was, now = (
            {name: value for name, value in side.items() if name not in HIDDEN} for side in (old, new)
        )
        found.append(_values(TITLES[part], was, now))
        was, now = _unmoved(old, new), _unmoved(new, old)
        found.append(_items("document", was, now))
        if moved := len(new.get("documents", {})) - len(now):
            found.append(
                Diff(notes=[f"Under another name, with the same text: {counted(moved, 'document')}."])
            )
        if part == "model" and old.get("code") != new.get("code"):
            found.append(
                Diff(notes=["The code differs. A run keeps only its hash, and a gate keeps its diff."])
            )
    return joined(*found).bounded()


def diff_index(snapshots: Snapshots, before: Mapping[str, str], after: Mapping[str, str]) -> Diff:
    """Name the documents that retrieval gains and loses, which a new `index` does with no edit to them."""
    if before["retrieval"] == after["retrieval"]:
        return Diff()
    try:
        old, new = (_content(snapshots, side["retrieval"]) for side in (before, after))
    except StoreError:
        return Diff()
    was, now = _unmoved(old, new), _unmoved(new, old)
    groups = {"now searches": now.keys() - was.keys(), "no longer searches": was.keys() - now.keys()}
    return Diff(
        notes=[
            f"Retrieval {how} {counted(len(names), 'document')}: {some_of(Secrets().mask(sorted(names)))}."
            for how, names in groups.items()
            if names
        ]
    )


def joined(*diffs: Diff) -> Diff:
    """Put diffs one after another."""
    return Diff(
        differences=[each for diff in diffs for each in diff.differences],
        notes=[note for diff in diffs for note in diff.notes],
    )


def _content(snapshots: Snapshots, version: str) -> Any:
    return {} if version == ABSENT else snapshots.read(version)


def _unmoved(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, str]:
    """One side's documents, without those whose text the other side has only under a name of its own."""
    own, others = ours.get("documents", {}), theirs.get("documents", {})
    renamed = {text for name, text in others.items() if name not in own}
    return {name: text for name, text in own.items() if name in others or text not in renamed}


def _items(noun: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Diff:
    groups = {
        "removed": [name for name in old if name not in new],
        "edited": [name for name in old if name in new and digest(old[name]) != digest(new[name])],
        "added": [name for name in new if name not in old],
    }
    found = []
    for how, names in groups.items():
        for name in names[:MOST_ITEMS]:
            found.append(_values(f"{noun.capitalize()} {name}", old.get(name), new.get(name), how))
        if rest := Secrets().mask(names[MOST_ITEMS:]):
            found.append(
                Diff(notes=[f"Not shown: {counted(len(rest), f'more {how} {noun}')} ({some_of(rest)})."])
            )
    return joined(*found)


def _values(title: str, old: Any, new: Any, how: str = "edited") -> Diff:
    if digest(old) == digest(new):  # to Python, `true` equals 1
        return Diff()
    before, after = (Secrets().scrub("\n".join(_lines(side))) for side in (old, new))
    lines = unified(*(text.split("\n") if text else [] for text in (before, after)))
    return Diff(differences=[DiffPart(title=Secrets().mask(title), note=how, lines=lines)])


def _lines(value: Any, name: str = "") -> Iterator[str]:
    """Spell a JSON value with one setting a line, and prose as it is written. What is not set is left out."""
    if isinstance(value, dict):
        for key in sorted(value, key=lambda key: (key != "input", key)):
            if name or key not in ("id", "revision"):
                yield from _lines(value[key], f"{name}.{key}" if name else key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _lines(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False), name)
    elif value is not None and value != "":
        is_prose = name in ("", "template", "instructions")
        text = value if isinstance(value, str) else json.dumps(value)
        yield text if is_prose else f"{name}: {text}"
