"""A suite as it is measured: a subject, a yardstick, and the version tuple of the two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from eval_assets.calls.cache import Pricings, Sample
from eval_assets.calls.pricing import Pricing
from eval_assets.checks.refusal_model import pricing_name
from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.hashing import digest
from eval_assets.core.settings import ModelConfig, TargetConfig
from eval_assets.runs.subject import ABSENT, SCORING_PARTS, SUBJECT_PARTS, Subject, stored_parts
from eval_assets.runs.yardstick import Yardstick
from eval_assets.store.documents import Snapshots
from eval_assets.targets.model_calls import other_pricings

CUSTOMER = "customer"  # the name of that model's pricing


@dataclass(frozen=True)
class Opponent:
    """The recorded answers that a pairwise judge sees beside a subject's."""

    subject: Subject
    sample_number: int
    is_redrawn: bool  # for each extra sample of the subject

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "subject": self.subject.versions}


@dataclass(frozen=True)
class Suite:
    """A subject and the yardstick that it is measured with."""

    name: str
    team: str | None
    subject: Subject
    yardstick: Yardstick
    opponent: Opponent | None = None

    def under(self, yardstick: Yardstick) -> Self:
        """Measure the same subject with another yardstick."""
        return replace(self, yardstick=yardstick)

    def on_cases(self, cases: Iterable[Case]) -> Self:
        """Measure the same subject on other cases."""
        return self.under(replace(self.yardstick, golden=GoldenSet.of(cases)))

    @property
    def callers(self) -> list[ModelConfig | TargetConfig]:
        """The settings of its models and its code, each with a `concurrency` of its own."""
        runtimes = [self.subject.runtime, self.yardstick.episodes.runtime]
        runtimes += (each.runtime for each in self.yardstick.scorings.values())
        return [each for r in runtimes for each in (r.model, r.target, *r.check_models.values()) if each]

    @property
    def pricings(self) -> Pricings:
        """How the calls of each purpose are priced."""
        judge, configs = self.yardstick.judge, self.yardstick.runtime.check_models
        customer, its_model = self.yardstick.episodes.customer, self.yardstick.episodes.runtime.model
        runtime, recorded = self.subject.runtime, self.subject.model.get("record_calls")
        generation = Pricing.of(runtime.model, recorded or self.subject.model)
        return {
            "generation": generation,
            **(other_pricings(generation, runtime.other_prices) if recorded else {}),
            **({CUSTOMER: Pricing.of(its_model, customer.model)} if customer else {}),
            "judge": Pricing.of(self.yardstick.runtime.model, judge.model if judge else {}),
            **{
                pricing_name(name): Pricing.of(configs.get(name), spec["model"])
                for name, spec in self.yardstick.rules.models.items()
            },
            **{
                f"{metric}/{name}": pricing
                for metric, scoring in self.yardstick.metrics.items()
                for name, pricing in self.under(scoring).pricings.items()
            },
        }

    @property
    def versions(self) -> dict[str, str]:
        """The version tuple."""
        return {**self.subject.versions, **self.yardstick.versions}

    def content(self, part: str) -> Any:
        """Give one part of the tuple as it is hashed and stored."""
        return getattr(self.subject, part) if part in SUBJECT_PARTS else self.yardstick.content(part)

    def snapshot(self, snapshots: Snapshots) -> None:
        """Keep the content of every part in the store."""
        parts = {version: part for part, version in self.versions.items() if version != ABSENT}
        snapshots.keep({version: self.content(parts[version]) for version in snapshots.lacking(parts)})

    @classmethod
    def restore(cls, snapshots: Snapshots, name: str, team: str | None, versions: Mapping[str, str]) -> Self:
        """Read the suite of a stored tuple. It can reach no model and no code."""
        parts = stored_parts(snapshots, versions, ("golden", *SCORING_PARTS))
        return cls(name, team, Subject.restore(snapshots, versions), Yardstick.from_content(parts))


def run_id_of(suite: Suite, sample: Sample) -> str:
    """Hash a suite's name, its tuple and a sample into the run's id."""
    opponent = [suite.opponent.to_json()] if suite.opponent else []
    return digest(["run", 1, suite.name, suite.versions, sample.number, sample.draw, *opponent])
