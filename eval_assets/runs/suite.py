"""A suite as it is measured: a subject, a yardstick, and the version tuple of the two. It is plain data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, cast

from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.hashing import digest
from eval_assets.core.settings import GateConfig, MetricLimits
from eval_assets.judge.labels import LabelSet
from eval_assets.runs.subject import ABSENT, SCORING_PARTS, SUBJECT_PARTS, Subject, stored_parts
from eval_assets.runs.yardstick import Rules, Yardstick
from eval_assets.store.documents import Snapshots
from eval_assets.store.store import Store

RESERVE_SNAPSHOT = "reserve-"  # starts the name of one


@dataclass(frozen=True)
class Suite:
    """A subject and the yardstick that it is measured with."""

    name: str
    team: str | None
    subject: Subject
    yardstick: Yardstick

    def under(self, yardstick: Yardstick) -> Self:
        """Measure the same subject with another yardstick."""
        return replace(self, yardstick=yardstick)

    def on_cases(self, cases: Iterable[Case]) -> Self:
        """Measure the same subject on other cases."""
        return self.under(replace(self.yardstick, golden=GoldenSet.of(cases), reserve=None))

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
        """Read the suite of a stored tuple."""
        parts = stored_parts(snapshots, versions, ("golden", *SCORING_PARTS))
        return cls(name, team, Subject.restore(snapshots, versions), Yardstick.from_content(parts))


def _store_suite(suite: Suite, info: SerializationInfo) -> dict[str, Any]:
    """Keep the suite's parts as snapshots, and give their names with the settings that are outside the tuple."""
    snapshots, yardstick = cast(Store, info.context).snapshots, suite.yardstick

    def kept(content: Any) -> str:
        snapshots.keep({digest(content): content})
        return digest(content)

    def kept_reserve(reserve: GoldenSet) -> dict[str, Any]:
        # Of two cases that ask the same the first counts, so the order is kept.
        name = RESERVE_SNAPSHOT + digest([reserve.version, [case.id for case in reserve.cases]])
        if snapshots.lacking([name]):
            snapshots.keep({name: [case.to_json() for case in reserve.cases]})
        return {"cases": name, "version": reserve.version, "rules": yardstick.reserve_rules.to_json()}

    suite.snapshot(snapshots)
    return {
        "name": suite.name,
        "team": suite.team,
        "versions": suite.versions,
        "order": kept([case.id for case in yardstick.golden.cases]),
        "reserve": yardstick.reserve and kept_reserve(yardstick.reserve),
        "labels": {name: kept(s.labels.snapshot()) for name, s in yardstick.scorings.items() if s.labels},
        "limits": {name: limits.model_dump() for name, limits in yardstick.limits.items()},
        "gate": yardstick.gate.model_dump(),
        "budget": yardstick.budget,
        "checkout": yardstick.checkout,
    }


def snapshots_in(stored: Any) -> Iterator[str]:
    """Name the snapshots of every suite in a stored plan or request, wherever it stands."""
    if isinstance(stored, dict) and stored.keys() >= {"name", "team", "versions"}:
        reserve, labels = stored.get("reserve") or {}, stored.get("labels") or {}
        names = [*stored["versions"].values(), stored.get("order"), *labels.values(), reserve.get("cases")]
        yield from (name for name in names if name and name != ABSENT)
    elif isinstance(stored, dict | list):
        for part in stored.values() if isinstance(stored, dict) else stored:
            yield from snapshots_in(part)


def _restore_suite(stored: Suite | dict[str, Any], info: ValidationInfo) -> Suite:
    if isinstance(stored, Suite):
        return stored
    snapshots = cast(Store, info.context).snapshots
    suite = Suite.restore(snapshots, stored["name"], stored["team"], stored["versions"])
    if reserve := stored.get("reserve"):
        suite = suite.under(_with_reserve(suite.yardstick, cast(Store, info.context), reserve))
    golden = suite.yardstick.golden
    labels = {name: LabelSet.restore(snapshots.read(kept)) for name, kept in stored.get("labels", {}).items()}
    return suite.under(
        replace(
            suite.yardstick.with_each_scoring(lambda name, each: replace(each, labels=labels.get(name))),
            golden=golden.in_order(snapshots.read(stored["order"])) if stored.get("order") else golden,
            limits={name: MetricLimits(**each) for name, each in stored.get("limits", {}).items()},
            gate=GateConfig(**stored.get("gate", {})),
            budget=stored.get("budget"),
            checkout=stored.get("checkout", ""),
        )
    )


def _with_reserve(yardstick: Yardstick, store: Store, stored: dict[str, Any]) -> Yardstick:
    def read() -> tuple[Case, ...]:
        return GoldenSet.from_json(store.snapshots.read(stored["cases"])).cases

    reserve = GoldenSet(store.cache.once(stored["cases"], tuple[Case, ...], read), stored["version"])
    return replace(yardstick, reserve=reserve, reserve_rules=Rules.from_json(stored["rules"]))


# A field of a plan or a request. Dumping and validating it take the store as their `context`.
StoredSuite = Annotated[Suite, PlainValidator(_restore_suite), PlainSerializer(_store_suite)]
