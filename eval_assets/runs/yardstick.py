"""What a subject is measured with, and which of its rules apply to a case."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from eval_assets.checks import Check, parse_check
from eval_assets.checks.episodes import StateCheck
from eval_assets.checks.scorers import COMPARED_FIELD
from eval_assets.checks.tool_calls import ToolCallCheck
from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.errors import InputError
from eval_assets.core.settings import GateConfig, MetricLimits
from eval_assets.judge.labels import LabelSet
from eval_assets.judge.prompts import JudgeSpec
from eval_assets.judge.rubric import Rubric
from eval_assets.runs.subject import SCORING_PARTS, Runtime, version_of
from eval_assets.targets.customer import Customer
from eval_assets.usercode.processes import Setup
from eval_assets.usercode.versions import Declarations

SCORE = "score"  # the metric that a suite's own rules and judge make
LATENCY, COST = "latency", "cost"
DEFAULT_THRESHOLD = 0.03
PAIRWISE_THRESHOLD = 0.05
# Raise this whenever a built-in check or scorer may score some answer differently.
RULES_REVISION = 2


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
    setup: Setup = field(default=None, compare=False)  # the target's, since a check may read what it builds
    # What its Python functions have returned, by each call's key, and None where one failed. They may read
    # anything, so each command calls them again. A stored run or gate brings back the results that it had.
    function_results: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def has_functions(self) -> bool:
        """Whether a Python check or scorer takes part in any metric."""
        return any(scoring.rules.functions for scoring in self.scorings.values())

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
        if name not in self._of_metrics:
            self._of_metrics[name] = self._alone(name)
        return self._of_metrics[name]

    @cached_property
    def _of_metrics(self) -> dict[str, "Yardstick"]:
        """Those asked for so far, since choosing a metric's cases goes through them all."""
        return {}

    def _alone(self, name: str) -> "Yardstick":
        source, _ = self.metric_sources[name]
        alone = replace(
            self.scorings[source],
            episodes=self.episodes,
            metrics={},
            limits={},
            setup=self.setup,
            function_results=self.function_results,
        )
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
