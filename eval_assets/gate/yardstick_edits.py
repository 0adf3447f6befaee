"""What a change does to the yardstick, and the part of it that both sides share."""

from dataclasses import dataclass, field, replace
from typing import Self

from eval_assets.golden.versions import GoldenSet
from eval_assets.reports.figures import counted, some_of
from eval_assets.runs.applicable import checks_for, is_judged, scorer_for
from eval_assets.runs.suite import Yardstick


@dataclass(frozen=True)
class YardstickEdits:
    new_cases: list[str] = field(default_factory=list)
    new_labels: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)  # each needs a review, and completes "The change ..."

    @classmethod
    def between(cls, old: Yardstick, new: Yardstick) -> Self:
        before, after = ({case.id: case for case in each.golden.cases} for each in (old, new))
        removed = [name for name in before if name not in after]
        edited = [name for name in before if after.get(name, before[name]) != before[name]]
        settings = [
            name for name, value in old.gate if getattr(new.gate, name) != value and name != "threshold"
        ]
        known, given = (each.labels.to_json() if each.labels else {} for each in (old, new))
        relabelled = [name for name in known if given.get(name) != known[name]]
        shared = [entry for entry in new.declared.share if entry not in old.declared.share]
        differences = {
            f"removes {counted(len(removed), 'case')} ({some_of(removed)})": removed,
            f"edits {counted(len(edited), 'case')} ({some_of(edited)})": edited,
            "edits the checks": _checks(old) != _checks(new),
            "edits the scorer": _scorer(old) != _scorer(new),
            "edits the code of a check": _check_code(old, new) != _check_code(new, old),
            "moves the passing score": old.rules.passing_score != new.rules.passing_score,
            "changes the judge": old.judge != new.judge,
            f"removes or edits {counted(len(relabelled), 'label')}": relabelled,
            "edits the rubric": old.rubric != new.rubric,
            f"moves the threshold from {old.threshold:g} to {new.threshold:g}": old.threshold
            != new.threshold,
            f"edits the gate's {', '.join(settings)}": settings,
            "narrows `depends_on`": _narrows(old.declared.depends_on, new.declared.depends_on),
            "narrows `env`": _narrows(old.declared.env, new.declared.env),
            f"shares {some_of(shared)} between both sides, which hides what the change does to it": shared,
        }
        return cls(
            [name for name in after if name not in before],
            [name for name in given if name not in known],
            [edit for edit, is_made in differences.items() if is_made],
        )


def shared_part(old: Yardstick, new: Yardstick) -> Yardstick | None:
    """The cases and rules that the change leaves alone. None if they score nothing."""

    def kept(function: str | None) -> bool:
        return old.rules.code.get(function or "") == new.rules.code.get(function or "")

    checks = tuple(
        c for c in old.rules.checks if c in new.rules.checks and kept(getattr(c, "function", None))
    )
    rules = replace(
        old.rules, checks=checks, scorer=old.rules.scorer if _scorer(old) == _scorer(new) else None
    )
    shared = replace(old, rules=rules)
    if (old.judge, old.rubric) != (new.judge, new.rubric):
        shared = replace(shared, judge=None, rubric=None)
    after = {case.id: case for case in new.golden.cases}
    cases = [
        case
        for case in old.golden.cases
        if after.get(case.id) == case
        and (checks_for(case, rules) or scorer_for(case, rules) or is_judged(case, shared))
    ]
    return replace(shared, golden=GoldenSet.of(cases)) if cases else None


def _narrows(old: tuple[str, ...] | None, new: tuple[str, ...] | None) -> bool:
    return new is not None and (old is None or not set(old) <= set(new))


def _checks(yardstick: Yardstick) -> object:
    return yardstick.rules.to_json()["checks"]


def _scorer(yardstick: Yardstick) -> object:
    return yardstick.rules.scorer, yardstick.rules.code.get(yardstick.rules.scorer or "")


def _check_code(ours: Yardstick, theirs: Yardstick) -> dict[str, str]:
    """Of the functions that both use: a new case may bring a new one."""
    both = ours.rules.code.keys() & theirs.rules.code.keys() - {ours.rules.scorer}
    return {name: ours.rules.code[name] for name in both}
