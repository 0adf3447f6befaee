"""A judge's standing against a label set, as data."""

from typing import Any

from pydantic import BaseModel

from eval_assets.runs.suite import Yardstick
from eval_assets.stats.agreement import Estimate
from eval_assets.store.facts import Facts

CLEARLY_BETTER_THAN_CHANCE = 0.5
ESTIMATES = (
    "agreement", "kappa", "sensitivity", "specificity", "attenuation",
    "order_agreement", "agreement_when_decided", "padding_gain",
)  # fmt: skip


class Disagreement(BaseModel):
    id: str
    input: str
    outputs: list[str]
    label: str
    verdict: str
    reason: str


class Calibration(BaseModel):
    suite: str
    versions: dict[str, str]  # of the judge, the rubric and the labels
    labels: int
    origin: str  # who gave them: human, model, mixed or unstated
    errors: int  # labels on which the judge gave no verdict; they count against it
    agreement: Estimate
    kappa: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    attenuation: Estimate | None  # None while all labels are alike
    order_agreement: Estimate | None = None
    agreement_when_decided: Estimate | None = None
    padding_gain: Estimate | None = None
    disagreements: list[Disagreement] = []

    @property
    def is_chance(self) -> bool:
        """A handful of labels that all agree are no reason to doubt a judge, though they prove little."""
        if (found := self.attenuation) is None:
            return self.agreement.value <= 0.5
        return found.low <= 0 and found.value < CLEARLY_BETTER_THAN_CHANCE

    def to_json(self) -> dict[str, Any]:
        estimates: dict[str, Estimate | None] = {name: getattr(self, name) for name in ESTIMATES}
        return {
            **self.model_dump(),
            **{name: found.value if found else None for name, found in estimates.items()},
            "intervals": {name: [found.low, found.high] for name, found in estimates.items() if found},
        }

    def keep(self, facts: Facts) -> None:
        facts.keep(_prefix(self.suite, self.versions) + self.versions["labels"], self.model_dump())


def stored_calibration(facts: Facts, suite: str, versions: dict[str, str]) -> Calibration | None:
    """The latest of a tuple's judge and rubric."""
    found = facts.under(_prefix(suite, versions))
    return Calibration(**next(iter(found.values()))) if found else None


def calibration_versions(yardstick: Yardstick) -> dict[str, str]:
    labels = yardstick.labels.version if yardstick.labels else "none"
    return {"judge": yardstick.versions["judge"], "rubric": yardstick.versions["rubric"], "labels": labels}


def _prefix(suite: str, versions: dict[str, str]) -> str:
    return f"calibration/{suite}/{versions['judge']}/{versions['rubric']}/"
