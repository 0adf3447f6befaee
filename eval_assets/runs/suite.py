"""A suite as it is measured: a subject, a yardstick, and the version tuple of the two."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from eval_assets.checks import Check, parse_check
from eval_assets.code.versions import Declarations
from eval_assets.code.watching import VersionedCode
from eval_assets.code.workspace import Workspace
from eval_assets.config.environment import Secrets
from eval_assets.config.schema import GateConfig, ModelConfig, TargetConfig
from eval_assets.golden.versions import GoldenSet
from eval_assets.hashing import digest
from eval_assets.judge.labels import LabelSet
from eval_assets.judge.rubric import Rubric
from eval_assets.judge.spec import JudgeSpec
from eval_assets.store.snapshots import Snapshots

PARTS = ("prompt", "model", "retrieval", "golden", "judge", "rubric", "checks")
SUBJECT_PARTS = PARTS[:3]
SCORING_PARTS = PARTS[4:]
ABSENT = "none"
DEFAULT_THRESHOLD = 0.03
PAIRWISE_THRESHOLD = 0.05
# Raise this whenever a built-in check or scorer may score some answer differently.
RULES_REVISION = 2


def version_of(content: object) -> str:
    return ABSENT if content is None else digest(content)


@dataclass(frozen=True, eq=False)
class Access:
    """How to reach a model or code. It may hold secrets, so it is never stored."""

    workspace: Workspace | None = None
    model_name: str = ""
    model: ModelConfig | None = None
    target: TargetConfig | None = None
    secrets: Secrets | None = None
    function: Callable[..., Any] | None = None  # an agent or a scorer in this process
    code: VersionedCode | None = None

    @property
    def code_files(self) -> Mapping[str, str]:
        """The fingerprints of the target's files that git tracks or would add."""
        return self.code.inputs.files if self.code else {}

    @cached_property
    def model_key(self) -> tuple[object, ...]:
        """Equal where one client can serve both."""
        assert self.model
        return self.model.model_dump_json(), self.model.local and self.workspace


@dataclass(frozen=True)
class Subject:
    """What is under test. `model` describes any kind of target, and its "kind" says which."""

    model: dict[str, Any]
    prompt: dict[str, Any] | None = None
    retrieval: dict[str, Any] | None = None
    access: Access = field(default=Access(), compare=False)

    @cached_property
    def versions(self) -> dict[str, str]:
        return {part: version_of(getattr(self, part)) for part in SUBJECT_PARTS}

    @property
    def version(self) -> str:
        return digest(self.versions)

    @property
    def kind(self) -> str:
        """The key that names this kind of target in evals.yaml."""
        return "model" if self.model["kind"] in ("hosted", "local") else str(self.model["kind"])

    @property
    def is_versioned(self) -> bool:
        """Whether the same version means the same behaviour, so that answers can be reused."""
        return self.model["kind"] not in ("http", "callable") or self.model["version"] is not None


@dataclass(frozen=True)
class Rules:
    """The free part of a yardstick."""

    checks: tuple[Check, ...] = ()
    scorer: str | None = None
    passing_score: float = 0.6
    code: Mapping[str, str] = field(default_factory=dict)  # the version of each Python check and scorer

    revision: int = field(default_factory=lambda: RULES_REVISION)

    def to_json(self) -> dict[str, Any]:
        content = {**vars(self), "checks": [check.to_json() for check in self.checks]}
        # The first revision was hashed without a number.
        return {name: value for name, value in content.items() if (name, value) != ("revision", 1)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**{"revision": 1, **data, "checks": tuple(map(parse_check, data["checks"]))})


@dataclass(frozen=True)
class Yardstick:
    """What a subject is measured with."""

    golden: GoldenSet
    rules: Rules
    judge: JudgeSpec | None = None
    rubric: Rubric | None = None
    access: Access = field(default=Access(), compare=False)
    # These shape no score, so they are outside the tuple.
    gate: GateConfig = field(default_factory=GateConfig)
    labels: LabelSet | None = None
    budget: float | None = None
    declared: Declarations = field(default_factory=Declarations)

    @property
    def is_pairwise(self) -> bool:
        return bool(self.judge and self.judge.is_pairwise)

    @property
    def threshold(self) -> float:
        default = PAIRWISE_THRESHOLD if self.is_pairwise else DEFAULT_THRESHOLD
        return default if self.gate.threshold is None else self.gate.threshold

    def with_judge_of(self, other: "Yardstick") -> "Yardstick":
        ours = self.access if self.access.workspace else other.access
        access = replace(ours, model_name=other.access.model_name, model=other.access.model)
        return replace(self, judge=other.judge, rubric=other.rubric, labels=other.labels, access=access)

    def content(self, part: str) -> Any:
        value = getattr(self, "rules" if part == "checks" else part)
        return None if value is None else value.to_json()

    @cached_property
    def versions(self) -> dict[str, str]:
        others = {part: version_of(self.content(part)) for part in SCORING_PARTS}
        return {"golden": self.golden.version, **others}


@dataclass(frozen=True)
class Rival:
    """The recorded answers that a pairwise judge sees beside a subject's."""

    subject: Subject
    sample_number: int
    is_redrawn: bool  # for each extra sample of the subject

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "subject": self.subject.versions}


@dataclass(frozen=True)
class Suite:
    name: str
    team: str | None
    subject: Subject
    yardstick: Yardstick
    rival: Rival | None = None

    @property
    def versions(self) -> dict[str, str]:
        """The version tuple."""
        return {**self.subject.versions, **self.yardstick.versions}

    def content(self, part: str) -> Any:
        return getattr(self.subject, part) if part in SUBJECT_PARTS else self.yardstick.content(part)

    def snapshot(self, snapshots: Snapshots) -> None:
        snapshots.keep(
            {version: self.content(p) for p, version in self.versions.items() if version != ABSENT}
        )

    @classmethod
    def restore(cls, snapshots: Snapshots, name: str, team: str | None, versions: Mapping[str, str]) -> Self:
        """The suite of a stored tuple. It can reach no model and no code."""
        parts = {part: snapshots.read(versions[part]) for part in PARTS if versions[part] != ABSENT}
        yardstick = Yardstick(
            GoldenSet.from_json(parts["golden"]),
            Rules.from_json(parts["checks"]),
            JudgeSpec(**parts["judge"]) if "judge" in parts else None,
            Rubric(**parts["rubric"]) if "rubric" in parts else None,
        )
        return cls(
            name, team, Subject(parts["model"], parts.get("prompt"), parts.get("retrieval")), yardstick
        )


@dataclass(frozen=True)
class Sample:
    """Which answers of the models. Draws above 0 are the extra samples that a gate takes."""

    number: int = 0
    draw: int = 0


def run_id_of(suite: Suite, sample: Sample) -> str:
    rival = [suite.rival.to_json()] if suite.rival else []
    return digest(["run", 1, suite.name, suite.versions, sample.number, sample.draw, *rival])
