"""A suite as it is measured: a subject, a yardstick, and the version tuple of the two."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import InitVar, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from eval_assets.calls.cache import Pricings, Sample
from eval_assets.calls.pricing import Pricing
from eval_assets.checks import Check, parse_check
from eval_assets.checks.episodes import StateCheck
from eval_assets.checks.refusal_model import pricing_name
from eval_assets.checks.scorers import COMPARED_FIELD
from eval_assets.checks.tool_calls import ToolCallCheck
from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.errors import InputError
from eval_assets.core.hashing import digest
from eval_assets.core.settings import GateConfig, MetricLimits, ModelConfig, Price, TargetConfig
from eval_assets.core.workspace import Workspace
from eval_assets.judge.labels import LabelSet
from eval_assets.judge.prompts import JudgeSpec
from eval_assets.judge.rubric import Rubric
from eval_assets.providers.model_files import ModelSource
from eval_assets.store.documents import Snapshots
from eval_assets.targets.customer import Customer
from eval_assets.targets.model_calls import other_pricings
from eval_assets.usercode.input_history import VersionedCode
from eval_assets.usercode.versions import Declarations

PARTS = ("prompt", "model", "retrieval", "golden", "judge", "rubric", "checks")
SUBJECT_PARTS = PARTS[:3]
SCORING_PARTS = PARTS[4:]
ABSENT = "none"
SCORE = "score"  # the metric that a suite's own rules and judge make
CUSTOMER = "customer"  # the name of that model's pricing
LATENCY, COST = "latency", "cost"
DEFAULT_THRESHOLD = 0.03
PAIRWISE_THRESHOLD = 0.05
# Raise this whenever a built-in check or scorer may score some answer differently.
RULES_REVISION = 2


def version_of(content: object) -> str:
    """Hash one part of the tuple."""
    return ABSENT if content is None else digest(content)


def _stored_parts(snapshots: Snapshots, versions: Mapping[str, str], parts: Iterable[str]) -> dict[str, Any]:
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
        return cls(**_stored_parts(snapshots, versions, SUBJECT_PARTS))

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


@dataclass(frozen=True)
class Rules:
    """The free part of a yardstick."""

    checks: tuple[Check, ...] = ()
    scorer: str | None = None
    passing_score: float = 0.6
    code: Mapping[str, str] = field(default_factory=dict)  # the version of each function, or scorer's model
    models: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # each that a check asks, by name

    revision: int = field(default_factory=lambda: RULES_REVISION)

    @property
    def functions(self) -> list[str]:
        """The names of the Python checks and scorer."""
        return [name for name in self.code if name not in COMPARED_FIELD]

    def to_json(self) -> dict[str, Any]:
        content = {**vars(self), "checks": [check.to_json() for check in self.checks]}
        if not self.models:
            del content["models"]
        # The first revision was hashed without a number.
        return {name: value for name, value in content.items() if (name, value) != ("revision", 1)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**{"revision": 1, **data, "checks": tuple(map(parse_check, data["checks"]))})


@dataclass(frozen=True)
class Episodes:
    """How each case is played: with which simulated customer, and how many times."""

    customer: Customer | None = None
    repeats: int = 1
    runtime: Runtime = field(default=Runtime(), compare=False)  # the customer's

    def to_json(self) -> dict[str, Any]:
        """Name only what is set, so that a suite with neither keeps its version."""
        customer = {"customer": vars(self.customer)} if self.customer else {}
        return customer | ({"repeats": self.repeats} if self.repeats > 1 else {})


@dataclass(frozen=True)
class Yardstick:
    """What a subject is measured with."""

    golden: GoldenSet
    rules: Rules
    judge: JudgeSpec | None = None
    rubric: Rubric | None = None
    runtime: Runtime = field(default=Runtime(), compare=False)
    episodes: Episodes = Episodes()
    metrics: Mapping[str, "Yardstick"] = field(default_factory=dict)  # with no cases until `of_metric`
    # These shape no score, so they are outside the tuple.
    limits: Mapping[str, MetricLimits] = field(default_factory=dict)  # by metric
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
        stated = (self.limits.get(SCORE, MetricLimits()).threshold, self.gate.threshold)
        return next((threshold for threshold in stated if threshold is not None), default)

    @property
    def scorings(self) -> dict[str, "Yardstick"]:
        """Each set of rules with its judge: the suite's own, and then the named metrics'."""
        return {SCORE: self, **self.metrics}

    @cached_property
    def metric_sources(self) -> dict[str, tuple[str, str | None]]:
        """For every metric, the scoring that gives it and, if it is a rubric's criterion, that criterion."""
        sources: dict[str, tuple[str, str | None]] = {name: (name, None) for name in self.scorings}
        # Their order in the file is no part of the tuple, so it must not decide whose criterion gets a name.
        for name, scoring in [(SCORE, self), *sorted(self.metrics.items())]:
            is_repeat = name != SCORE and (scoring.judge, scoring.rubric) == (self.judge, self.rubric)
            if scoring.rubric and not (scoring.is_pairwise or is_repeat):
                for criterion in (each.name for each in scoring.rubric.criteria):
                    is_taken = criterion in (*sources, LATENCY, COST)
                    sources[f"{name}.{criterion}" if is_taken else criterion] = name, criterion
        return sources

    def of_metric(self, name: str) -> "Yardstick":
        """Give the yardstick that measures one metric alone, on the cases that it applies to."""
        source, _ = self.metric_sources[name]
        alone = replace(self.scorings[source], episodes=self.episodes, metrics={}, limits={})
        if source != SCORE:
            alone = replace(alone, golden=GoldenSet.of(_cases_for(alone, self.golden.cases)))
        if name == SCORE:
            return alone
        limits = self.limits.get(name, MetricLimits())
        threshold = (limits.threshold, self.limits.get(source, limits).threshold, self.gate.threshold)
        gate = {"threshold": next((t for t in threshold if t is not None), None), "min_score": limits.min}
        return replace(alone, gate=self.gate.model_copy(update=gate))

    def with_each_scoring(self, revise: Callable[[str, "Yardstick"], "Yardstick"]) -> "Yardstick":
        """Revise the suite's own scoring and each named metric's, given with its name."""
        metrics = {name: revise(name, scoring) for name, scoring in self.metrics.items()}
        return revise(SCORE, replace(self, metrics=metrics))

    def with_judge_of(self, other: "Yardstick") -> "Yardstick":
        """Take the judge, rubric and labels of another yardstick."""
        ours = self.runtime if self.runtime.workspace else other.runtime
        runtime = replace(
            ours,
            model_name=other.runtime.model_name,
            model=other.runtime.model,
            check_models=self.runtime.check_models,
        )
        return replace(self, judge=other.judge, rubric=other.rubric, labels=other.labels, runtime=runtime)

    def content(self, part: str) -> Any:
        """Give one part of the tuple as it is hashed and stored."""
        if part == "checks":
            metrics = {name: {p: m.content(p) for p in SCORING_PARTS} for name, m in self.metrics.items()}
            return self.rules.to_json() | self.episodes.to_json() | ({"metrics": metrics} if metrics else {})
        value = getattr(self, part)
        return None if value is None else value.to_json()

    @classmethod
    def from_content(cls, parts: Mapping[str, Any]) -> Self:
        """Read back what `content` gave, by part."""
        rules = dict(parts["checks"])
        metrics = {name: cls.from_content(each) for name, each in rules.pop("metrics", {}).items()}
        customer = rules.pop("customer", None)
        episodes = Episodes(customer and Customer(**customer), rules.pop("repeats", 1))
        return cls(
            GoldenSet.from_json(parts.get("golden", ())),
            Rules.from_json(rules),
            JudgeSpec(**parts["judge"]) if parts.get("judge") else None,
            Rubric(**parts["rubric"]) if parts.get("rubric") else None,
            episodes=episodes,
            metrics=metrics,
        )

    @cached_property
    def versions(self) -> dict[str, str]:
        others = {part: version_of(self.content(part)) for part in SCORING_PARTS}
        return {"golden": self.golden.version, **others}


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
        parts = _stored_parts(snapshots, versions, ("golden", *SCORING_PARTS))
        return cls(name, team, Subject.restore(snapshots, versions), Yardstick.from_content(parts))


def run_id_of(suite: Suite, sample: Sample) -> str:
    """Hash a suite's name, its tuple and a sample into the run's id."""
    opponent = [suite.opponent.to_json()] if suite.opponent else []
    return digest(["run", 1, suite.name, suite.versions, sample.number, sample.draw, *opponent])


def calibration_versions(yardstick: Yardstick) -> dict[str, str]:
    """Name the judge, rubric and labels that a calibration is of."""
    labels = yardstick.labels.version if yardstick.labels else "none"
    return {"judge": yardstick.versions["judge"], "rubric": yardstick.versions["rubric"], "labels": labels}


def checks_for(case: Case, rules: Rules) -> list[Check]:
    """List the suite's checks that the case has the fields for, then its own."""
    checks = [check for check in rules.checks if not check.missing(case)]
    checks += map(parse_check, case.checks)
    # A check that lists calls of its own does not look at the case's.
    if case.expected_tools and not any(isinstance(c, ToolCallCheck) and c.value is None for c in checks):
        checks.append(parse_check({"type": "tool_call"}))
    if case.expected_state and not any(isinstance(c, StateCheck) and c.value is None for c in checks):
        checks.append(parse_check({"type": "state"}))
    return checks


def scorer_for(case: Case, rules: Rules) -> str | None:
    """Name the scorer that applies to a case, if any."""
    needed = COMPARED_FIELD.get(rules.scorer or "")
    return None if needed and not getattr(case, needed) else rules.scorer


def is_judged(case: Case, yardstick: Yardstick) -> bool:
    """Tell whether the yardstick's judge can grade a case."""
    return yardstick.judge is not None and (bool(case.expected) or not yardstick.judge.is_entailment)


def _cases_for(metric: Yardstick, cases: Iterable[Case]) -> Iterator[Case]:
    """A case's own checks, tools and rubric belong to `score`."""
    reads_tools = any(
        isinstance(check, ToolCallCheck) and check.value is None for check in metric.rules.checks
    )
    reads_state = any(isinstance(check, StateCheck) and check.value is None for check in metric.rules.checks)
    for case in cases:
        bare = case.but(
            checks=(),
            rubric="",
            expected_tools=case.expected_tools if reads_tools else (),
            expected_state=case.expected_state if reads_state else {},
        )
        lacks_reference = metric.rubric and metric.rubric.compares_with_reference and not bare.expected
        if not lacks_reference and (
            checks_for(bare, metric.rules) or scorer_for(bare, metric.rules) or is_judged(bare, metric)
        ):
            yield bare


def require_scorable(yardstick: Yardstick, golden_file: str) -> None:
    """Refuse, before any call, a case that would pass or fail whatever its answer."""
    for case in yardstick.golden.cases:
        if problem := _problem(case, yardstick):
            raise InputError(
                f'the case "{case.id}" cannot be scored. {problem}', file=golden_file, line=case.line
            )
    has_standard = any(case.expected or case.rubric for case in yardstick.golden.cases)
    if yardstick.rubric and yardstick.rubric.is_correctness and not has_standard:
        raise InputError(
            "the judge's rubric is `correctness`, but no case has `expected` to compare an answer with. "
            "Give the cases `expected` or a `rubric`, or set `judge.rubric` to relevance, groundedness or a file.",
            file=golden_file,
        )


def _problem(case: Case, yardstick: Yardstick) -> str | None:
    rules, checks = yardstick.rules, checks_for(case, yardstick.rules)
    if problem := next(filter(None, (check.problem(case) for check in checks)), None):
        return problem
    if case.rubric and (yardstick.judge is None or yardstick.judge.is_entailment):
        return "No judge can apply its `rubric`. Give the suite a judge on a server, or remove the rubric."
    if case.has_rules or is_judged(case, yardstick):
        return None
    # Nothing else covers this case, so a rule that skips it would leave a silent gap.
    if rules.scorer and not scorer_for(case, rules):
        needed = COMPARED_FIELD[rules.scorer]
        return f"The suite compares answers with `{needed}`. Give the case one, or checks of its own."
    if any(check.missing(case) == "expected" for check in rules.checks) or (
        not case.expected and yardstick.judge
    ):
        return "The suite compares answers with `expected`. Give the case one, or checks of its own."
    if not checks and not rules.scorer:
        return "No check, scorer or judge applies to it. Give the suite one, or the case checks of its own."
    return None
