"""A plan is a frozen value that holds all that a piece of work needs. A Dagster partition's key names one."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, cast

from pydantic import Field, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from eval_assets.calls.cache import Sample
from eval_assets.core.formatting import settings_text
from eval_assets.core.hashing import digest
from eval_assets.core.settings import Frozen, GateConfig, MetricLimits
from eval_assets.judge.labels import LabelSet
from eval_assets.runs.suite import Suite
from eval_assets.store.documents import Snapshots
from eval_assets.store.store import Store
from eval_assets.store.tables import now


def _store_suite(suite: Suite, info: SerializationInfo) -> dict[str, Any]:
    """Keep the suite's parts as snapshots, and give their names with the settings that are outside the tuple."""
    snapshots, yardstick = cast(Store, info.context).snapshots, suite.yardstick
    labels = {
        name: _keep(snapshots, s.labels.snapshot()) for name, s in yardstick.scorings.items() if s.labels
    }
    suite.snapshot(snapshots)
    return {
        "name": suite.name,
        "team": suite.team,
        "versions": suite.versions,
        "order": _keep(snapshots, [case.id for case in yardstick.golden.cases]),
        "labels": labels,
        "limits": {name: limits.model_dump() for name, limits in yardstick.limits.items()},
        "gate": yardstick.gate.model_dump(),
        "budget": yardstick.budget,
    }


def _keep(snapshots: Snapshots, content: Any) -> str:
    snapshots.keep({digest(content): content})
    return digest(content)


def _restore_suite(stored: Suite | dict[str, Any], info: ValidationInfo) -> Suite:
    if isinstance(stored, Suite):
        return stored
    snapshots = cast(Store, info.context).snapshots
    suite = Suite.restore(snapshots, stored["name"], stored["team"], stored["versions"])
    golden = suite.yardstick.golden
    labels = {name: LabelSet.restore(snapshots.read(kept)) for name, kept in stored.get("labels", {}).items()}
    return suite.under(
        replace(
            suite.yardstick.with_each_scoring(lambda name, each: replace(each, labels=labels.get(name))),
            golden=golden.in_order(snapshots.read(stored["order"])) if stored.get("order") else golden,
            limits={name: MetricLimits(**each) for name, each in stored.get("limits", {}).items()},
            gate=GateConfig(**stored.get("gate", {})),
            budget=stored.get("budget"),
        )
    )


# Read from a project, a suite can reach its models and code. Read from the store, it cannot.
StoredSuite = Annotated[Suite, PlainValidator(_restore_suite), PlainSerializer(_store_suite)]


class Origin(Frozen):
    """Where in git a plan comes from."""

    commit: str | None = None
    branch: str | None = None
    pull_request: int | None = None
    is_checkout: bool = False  # the files were the commit's, and not a working tree's


class Plan(Frozen):
    """What every kind of plan holds."""

    key: str
    suite: StoredSuite
    sample_number: int = 0
    origin: Origin = Origin()
    variant: dict[str, Any] = {}  # the settings that stand in for those of evals.yaml, by dotted key
    planned: datetime = Field(default_factory=now)

    @property
    def sample(self) -> Sample:
        """The sample that the plan scores."""
        return Sample(self.sample_number)

    @property
    def tags(self) -> dict[str, str]:
        """The tags of the plan's Dagster runs."""
        named = {"suite": self.suite.name, **self.origin.model_dump(exclude={"is_checkout"})}
        named["variant"] = settings_text(self.variant)
        return {name: str(value) for name, value in named.items() if value}
