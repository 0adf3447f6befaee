"""The one comparison of two suites. A change's identity, its edits to review and its diff follow from it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eval_assets.core.keyed_diff import KeyedDiff
from eval_assets.runs.subject import PARTS
from eval_assets.runs.suite import Suite
from eval_assets.runs.yardstick import SCORE

CODE, LABELS, RESERVE, RESERVE_RULES = "code", "labels", "reserve", "reserve rules"


@dataclass(frozen=True)
class SuiteComparison:
    """A suite at the base, if it is there, beside the suite as a change leaves it."""

    base: Suite | None
    changed: Suite

    @cached_property
    def content(self) -> KeyedDiff:
        """All that the two hold, less the parts of the tuple in which they have the same version."""
        known, versions = _versions(self.base) if self.base else {}, _versions(self.changed)
        parts = [part for part in (*PARTS, RESERVE) if known.get(part) != versions.get(part)]
        return KeyedDiff(content_of(self.base, parts) if self.base else {}, content_of(self.changed, parts))

    @property
    def labels(self) -> dict[str, KeyedDiff]:
        """The label sets that differ, by their key in `content`."""
        return {key: self.content.within(key) for key in self.content.differing if key.endswith(LABELS)}

    @property
    def thresholds(self) -> KeyedDiff:
        """Each metric's threshold as it applies, whether it is stated or not."""
        sides = (suite.yardstick.metrics if suite else {} for suite in (self.base, self.changed))
        return KeyedDiff(*({name: metric.threshold for name, metric in side.items()} for side in sides))


def _versions(suite: Suite) -> dict[str, str]:
    reserve = suite.yardstick.reserve
    return suite.versions | ({RESERVE: reserve.version} if reserve else {})


def content_of(suite: Suite, parts: Collection[str]) -> dict[str, Any]:
    """Give these parts of a suite's tuple, and all that is outside it. Stored approvals bind to these keys."""
    yardstick = suite.yardstick
    content = {
        part: by_id(case.to_json() for case in yardstick.golden.cases)
        if part == "golden"
        else suite.content(part)
        for part in parts
        if part != RESERVE
    }
    if RESERVE in parts and yardstick.reserve:
        content[RESERVE] = by_id(case.to_json() for case in yardstick.reserve.cases)
    if (rules := yardstick.reserve_rules).code or rules.models:
        content[RESERVE_RULES] = {"code": dict(rules.code), "models": dict(rules.models)}
    for name, scoring in yardstick.scorings.items():
        if scoring.labels:
            content[LABELS if name == SCORE else f"{name}/{LABELS}"] = scoring.labels.to_json()
    return content | {
        CODE: dict(suite.subject.code_files),
        "gate": yardstick.gate.model_dump(),
        "limits": {name: each.model_dump() for name, each in yardstick.limits.items()},
        "declared": vars(yardstick.declared),
    }


def by_id(cases: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Key the stored cases of a golden set."""
    return {case["id"]: case for case in cases}


def of_metric(labels_key: str) -> str:
    """Say whose labels a key of the content holds, as the end of a phrase. Empty for those of `score`."""
    name = labels_key.rpartition("/")[0]
    return name and f" of the metric {name}"
