"""The parts of a version tuple, and the subject, which is the half of it that is under test."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Any, Self

from eval_assets.core.hashing import digest
from eval_assets.core.settings import ModelConfig, Price, TargetConfig
from eval_assets.core.workspace import Workspace
from eval_assets.providers.model_files import ModelSource
from eval_assets.store.documents import Snapshots
from eval_assets.usercode.input_history import VersionedCode

PARTS = ("prompt", "model", "retrieval", "golden", "judge", "rubric", "checks")
SUBJECT_PARTS = PARTS[:3]
SCORING_PARTS = PARTS[4:]
ABSENT = "none"


def version_of(content: object) -> str:
    """Hash one part of the tuple."""
    return ABSENT if content is None else digest(content)


def stored_parts(snapshots: Snapshots, versions: Mapping[str, str], parts: Iterable[str]) -> dict[str, Any]:
    """Read the content of those of a tuple's parts that it has."""
    return {part: snapshots.read(versions[part]) for part in parts if versions[part] != ABSENT}


@dataclass(frozen=True, eq=False)
class Runtime:
    """How to reach a model or code. It may hold secrets, so it is never stored."""

    workspace: Workspace | None = None
    model_name: str = ""
    model: ModelConfig | None = None
    target: TargetConfig | None = None
    function: Callable[..., Any] | None = None  # an agent or a scorer in this process
    code: VersionedCode | None = None
    other_prices: Mapping[str, Price | None] = field(default_factory=dict)  # for `record_calls`, by model id
    check_models: Mapping[str, ModelConfig] = field(default_factory=dict)  # by name
    embedding: ModelSource | None = None  # of the scorer `embedding_similarity`

    @property
    def is_live(self) -> bool:
        """Whether it can reach anything. A suite that was restored from the store cannot."""
        return bool(self.workspace or self.model or self.function)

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
    runtime: Runtime = field(default=Runtime(), compare=False)
    known_version: InitVar[str | None] = (
        None  # of `model`, which is slow to hash if it holds recorded outputs
    )

    def __post_init__(self, known_version: str | None) -> None:
        vars(self).update({"_model_version": known_version} if known_version else {})

    @classmethod
    def restore(cls, snapshots: Snapshots, versions: Mapping[str, str]) -> Self:
        """Read the subject of a stored tuple. It can reach no model and no code."""
        return cls(**stored_parts(snapshots, versions, SUBJECT_PARTS))

    @cached_property
    def versions(self) -> dict[str, str]:
        prompt, retrieval = version_of(self.prompt), version_of(self.retrieval)
        return {"prompt": prompt, "model": self._model_version, "retrieval": retrieval}

    @cached_property
    def _model_version(self) -> str:
        return version_of(self.model)

    @cached_property
    def version(self) -> str:
        return digest(self.versions)

    @property
    def kind(self) -> str:
        """The key that names this kind of target in evals.yaml."""
        return "model" if self.model["kind"] in ("hosted", "local") else str(self.model["kind"])

    @property
    def documents(self) -> Mapping[str, str]:
        """The text of each document that built-in retrieval searches, by its source name."""
        return self.retrieval.get("documents", {}) if self.retrieval else {}

    @property
    def chat_model(self) -> dict[str, Any]:
        """The model alone, without what runs its tools."""
        return {
            name: value
            for name, value in self.model.items()
            if name not in ("run_tools", "max_steps", "code", "setup")
        }

    @property
    def is_versioned(self) -> bool:
        """Whether the same version means the same behaviour, so that answers can be reused."""
        return self.model["kind"] not in ("http", "callable") or self.model["version"] is not None
