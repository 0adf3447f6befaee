"""Reading a suite from a project: its subject, which is under test, and its yardstick."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from eval_assets.checks import Check, PythonCheck, parse_check
from eval_assets.checks.refusal import model_of
from eval_assets.checks.refusal_model import refusal_model_spec
from eval_assets.checks.scorers import COMPARED_FIELD, EMBEDDING_SIMILARITY, SOURCE_SCORERS
from eval_assets.checks.sources import documents_named, ends_with
from eval_assets.core.answers import Passage
from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.errors import InputError
from eval_assets.core.formatting import some_of
from eval_assets.core.settings import DataFile, MetricLimits, MustPass
from eval_assets.datasets.answer_files import read_labels, read_outputs
from eval_assets.datasets.golden_files import read_golden
from eval_assets.files.text_files import read_text
from eval_assets.git.commands import is_work_tree
from eval_assets.judge.labels import LabelSet
from eval_assets.judge.prompts import JudgeSpec
from eval_assets.judge.rubric import SHIPPED, Rubric, read_rubric
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.project.config import Project, ScoringConfig
from eval_assets.project.locations import CONFIG_FILE
from eval_assets.providers.endpoints import hosted_identity, http_identity
from eval_assets.providers.local import local_identity
from eval_assets.providers.model_files import ModelSource, find_model, pinned
from eval_assets.runs.suite import (
    COST,
    LATENCY,
    SCORE,
    Episodes,
    Rules,
    Runtime,
    Subject,
    Suite,
    Yardstick,
    require_scorable,
)
from eval_assets.store.calls import Call
from eval_assets.targets.customer import Customer
from eval_assets.targets.prompt import Prompt
from eval_assets.targets.retrieval import index_snapshot
from eval_assets.usercode.input_history import VersionedCode
from eval_assets.usercode.versions import Declarations, function_version, read_inputs

DEFAULT_RUBRIC = "correctness"


@dataclass(frozen=True)
class LoadedYardstick:
    """A yardstick, with the files that it was read from."""

    yardstick: Yardstick
    files: frozenset[Path]  # what it was read from; an edit there is no edit of a code target


@dataclass(frozen=True)
class Scope:
    """What is left out of a code target's version. In a gate, the base has a say in the change's."""

    declared: Declarations
    yardstick_files: frozenset[str]  # of every suite, from the top of the repository
    functions: frozenset[str]  # every suite's Python checks and scorers


def read_suite(project: Project, name: str, scope: Scope | None = None) -> Suite:
    """Read a suite, and find every fault of its files before any call is paid for."""
    settings, yardstick = project.settings(name), read_yardstick(project, name).yardstick
    subject = read_subject(project, name, yardstick.golden, scope)
    _require_playable(project, name, subject, yardstick)
    for metric, scoring in yardstick.scorings.items():
        if scoring.judge:
            with project.blaming(
                "suites", name, *(() if metric == SCORE else ("metrics", metric)), "judge", "model"
            ):
                refuse_self_judging(ids_of(scoring.judge.model), ids_of(subject.model))
    if any(scoring.rules.scorer in SOURCE_SCORERS for scoring in yardstick.scorings.values()):
        _require_retrievable_sources(project, name, subject, yardstick.golden)
    return Suite(name, settings.team, subject, replace(yardstick, declared=Declarations.of(settings.target)))


def _require_retrievable_sources(project: Project, suite: str, subject: Subject, golden: GoldenSet) -> None:
    """A source that no search can find would score 0 on both sides of every gate."""
    settings = project.settings(suite)
    if subject.kind != "model":
        return
    if not (index := settings.target.retrieval and settings.target.retrieval.index):
        problem = "this target retrieves nothing, so it has no context to score. Give it `retrieval.index`."
        raise project.error(problem, "suites", suite, "target")
    for case in golden.cases:
        for name in case.expected_sources:
            fitting = documents_named(name, subject.documents)
            if len(fitting) > 1:
                problem = f"could mean {some_of(fitting)}. Give its whole path."
            elif not fitting or not ends_with(f"{project.workspace.root}/{index}/{fitting[0]}", name):
                problem = f"is no document in {index}. Give a file's path in that folder, or remove it."
            else:
                continue
            problem = f'the expected source "{name}" of the case "{case.id}" {problem}'
            raise InputError(problem, file=settings.golden_file.path, line=case.line)


def _require_playable(project: Project, name: str, subject: Subject, yardstick: Yardstick) -> None:
    settings = project.settings(name)
    if subject.kind == "outputs":
        if "later_rows" in subject.model and settings.repeats == 1:
            problem = "the outputs file has several samples of a case. Set `repeats` to their number."
            raise project.error(problem, "suites", name, "target", "outputs")
    elif case := next((case for case in yardstick.golden.cases if case.goal), None):
        problem = f'the case "{case.id}" has a `goal`, but '
        if settings.user is None:
            problem += (
                "nobody plays its customer. Set `user: {model: NAME}`, or rename it to `metadata.goal`."
            )
            raise InputError(problem, file=settings.golden_file.path, line=case.line)
        if settings.target.tools and not settings.target.run_tools:
            raise project.error(
                f"{problem}nothing runs the model's tools. Set `run_tools`.", "suites", name, "target"
            )


def read_suites(project: Project, chosen: str | None) -> list[Suite]:
    """Read the chosen suite, or all of them."""
    return [read_suite(project, name) for name in project.suite_names(chosen)]


def read_subject(project: Project, name: str, golden: GoldenSet, scope: Scope | None = None) -> Subject:
    """Read what a suite tests, and try its prompt on these cases."""
    return _SubjectReader(project, name, golden, scope).read()


def scope_of(project: Project, name: str) -> Scope:
    """Find the scope that the project gives a suite. A yardstick that cannot be read leaves nothing out."""
    yardsticks = []
    for suite in project.config.suites:
        with suppress(InputError):
            yardsticks.append(read_yardstick(project, suite))
    return Scope(
        Declarations.of(project.settings(name).target),
        frozenset(project.workspace.name_of(path) for each in yardsticks for path in each.files),
        frozenset(
            f for each in yardsticks for s in each.yardstick.scorings.values() for f in s.rules.functions
        ),
    )


class _SubjectReader:
    def __init__(self, project: Project, suite: str, golden: GoldenSet, scope: Scope | None) -> None:
        self._project, self._suite, self._golden, self._scope = project, suite, golden, scope
        self._target, self._keys = project.settings(suite).target, ("suites", suite, "target")

    def read(self) -> Subject:
        target, workspace = self._target, self._project.workspace
        with self._project.blaming(*self._keys):
            if target.model is None:
                code = self._code()
                runtime = self._with_recorded_model(Runtime(workspace, target=target, code=code))
                return Subject(
                    {**self._code_or_file(code), "kind": target.kind}, None, self._retrieval(), runtime
                )
            config = self._project.model(target.model, *self._keys, "model")
            model, code = (
                model_identity(self._project, target.model),
                self._code() if target.tool_class else None,
            )
            if target.run_tools:
                model |= {"run_tools": target.run_tools, "max_steps": target.max_steps}
            if code:
                model |= {"code": code.history.version_of(code.inputs), "setup": target.setup}
            return Subject(
                model,
                self._prompt(self._golden),
                self._retrieval(),
                Runtime(workspace, target.model, config, target, code=code),
            )

    def _with_recorded_model(self, runtime: Runtime) -> Runtime:
        if (name := self._target.record_calls) is None:
            return runtime
        keys, known = (*self._keys, "record_calls"), self._project.config.models
        if (model := self._project.model(name, *keys)).local:
            raise self._project.error(f"`{name}` is a local model. Name a model on a server.", *keys)
        others = [known[each] for each in self._target.models if each in known]
        prices = {other.model: other.price for other in others if other.model}
        return replace(runtime, model_name=name, model=model, other_prices=prices)

    def _prompt(self, golden: GoldenSet) -> dict[str, Any] | None:
        name, prompt = self._target.prompt, Prompt(None)
        if name:
            template = read_text(self._project.path(name, *self._keys, "prompt"), name).rstrip("\n")
            prompt = Prompt.read(template, name)
            retrieval = self._target.retrieval
            passages = [Passage("", "")] * retrieval.top_k if retrieval else None
            for case in golden.cases:
                prompt.messages(case, passages)
        content = {**prompt.to_json(), "tools": self._tools()}
        return content if any(content.values()) else None

    def _tools(self) -> list[dict[str, Any]] | None:
        given = self._target.tools
        tools = self._project.read_data(given, *self._keys, "tools") if isinstance(given, str) else given
        if not tools:
            return None
        if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
            raise self._project.error("`tools` must be a list of tool definitions.", *self._keys, "tools")
        return [tool if "type" in tool else {"type": "function", "function": tool} for tool in tools]

    def _retrieval(self) -> dict[str, Any] | None:
        if (retrieval := self._target.retrieval) is None:
            return None
        if retrieval.index is None:
            return {"snapshot": retrieval.snapshot}
        self._project.path(retrieval.index, *self._keys, "retrieval", "index")
        return index_snapshot(retrieval, self._project.workspace)

    def _code(self) -> VersionedCode | None:
        """For an `http` target with no version, the files only tell a review one change from another."""
        project, target, workspace = self._project, self._target, self._project.workspace
        if target.outputs or (target.http and (target.version or not is_work_tree(workspace.repository))):
            return None
        if target.tool_class:  # it is versioned as a Python target is
            target = target.model_copy(update={"python": target.tool_class})
        scope = self._scope or scope_of(project, self._suite)
        yardsticks = [workspace.repository / name for name in scope.yardstick_files]
        not_code = {*project.our_files, workspace.root / CONFIG_FILE, *yardsticks}
        read = partial(
            read_inputs, workspace, target, scope.declared, exclude=not_code, judged_by=scope.functions
        )
        return VersionedCode(read(), project.history, read)

    def _code_or_file(self, code: VersionedCode | None) -> dict[str, Any]:
        target = self._target
        if target.outputs:
            return self._recorded_outputs(DataFile.of(target.outputs))
        if target.http:
            return {**http_identity(target), "version": target.version}
        # The code cannot see evals.yaml's version, yet it may read its models from there.
        models = [
            model_identity(self._project, m) if m in self._project.config.models else m for m in target.models
        ]
        entry = target.python or target.command
        recorded = [model_identity(self._project, target.record_calls)] if target.record_calls else []
        return {
            "entry": entry,
            "code": code and code.history.version_of(code.inputs),
            "setup": target.setup,
            "version": target.version,
            "models": [*models, *recorded],
            **({"record_calls": recorded[0]} if recorded else {}),
        }

    def _recorded_outputs(self, file: DataFile) -> dict[str, Any]:
        outputs = read_outputs(self._project.path(file.path, *self._keys, "outputs"), file)
        if not any((case.id, 0) in outputs for case in self._golden.cases):
            problem = f"no id in {file.path} is the id of a golden case. Give both files the same ids."
            raise self._project.error(problem, *self._keys, "outputs")
        content: dict[str, Any] = {"rows": {}}
        for (case_id, sample), made in outputs.items():
            row = Call(made.answer.to_json(), made.model, made.usage, made.cost, made.latency).to_json()
            rows = (
                content.setdefault("later_rows", {}).setdefault(str(sample), {})
                if sample
                else content["rows"]
            )
            rows[case_id] = row
        return content


def model_identity(project: Project, name: str) -> dict[str, Any]:
    """Describe a configured model by all that shapes its answers."""
    model = project.config.models[name]
    with project.blaming("models", name):
        if model.local:
            return {**local_identity(model, project.workspace), "kind": "local"}
        return {**hosted_identity(model), "kind": "hosted"}


class _YardstickReader:
    def __init__(self, project: Project, suite: str) -> None:
        self._project, self._settings, self._keys = project, project.settings(suite), ("suites", suite)
        self._files: set[Path] = set()

    def read(self) -> LoadedYardstick:
        settings, opened = self._settings, set[str]()
        golden = suite_golden(self._project, self._keys[1], opened)
        self._files |= set(map(self._project.path, opened))
        named = {name: metric for name, metric in settings.metrics.items() if metric.scores_something}
        has_checks = [case.has_rules for case in golden.cases]
        own: ScoringConfig = settings
        keys: tuple[str, ...] = self._keys
        limits = {
            name: MetricLimits(threshold=m.threshold, min=m.min) for name, m in settings.metrics.items()
        }
        if named and not (settings.scores_something or all(has_checks)):  # the first metric is `score` too
            own, keys = named[first := next(iter(named))], (*keys, "metrics", first)
            if limits[first].threshold is not None:
                limits[SCORE] = MetricLimits(threshold=limits[first].threshold)
        if not (own.scores_something or any(has_checks)):
            raise self._project.error(
                "nothing scores this suite. Give it `checks`, a `scorer` or a `judge`.", *self._keys
            )
        yardstick = replace(
            _ScoringReader(self._project, own, keys, self._files).read(golden),
            episodes=self._episodes(),
            metrics={name: self._metric(name) for name in named},
            limits=limits,
            gate=settings.gate,
            budget=settings.budget,
        )
        require_scorable(yardstick, settings.golden_file.path)
        self._require_that_metrics_apply(yardstick)
        self._require_must_pass_cases(golden)
        return LoadedYardstick(yardstick, frozenset(self._files))

    def _episodes(self) -> Episodes:
        if (user := self._settings.user) is None:
            return Episodes(repeats=self._settings.repeats)
        model = self._project.model(user.model, *self._keys, "user", "model")
        customer = Customer(model_identity(self._project, user.model), user.max_turns, user.persona)
        return Episodes(customer, self._settings.repeats, Runtime(self._project.workspace, user.model, model))

    def _metric(self, name: str) -> Yardstick:
        keys, settings = (*self._keys, "metrics", name), self._settings.metrics[name]
        if settings.judge and settings.judge.mode == "pairwise":
            raise self._project.error("only the suite's own judge can be pairwise. Remove `mode`.", *keys)
        return _ScoringReader(self._project, settings, keys, self._files).read(GoldenSet(()))

    def _require_that_metrics_apply(self, yardstick: Yardstick) -> None:
        for name in self._settings.metrics:
            problem = None
            if name in (SCORE, LATENCY, COST):
                problem = (
                    f"every suite has a metric `{name}`. Set its limits under `gate`, or take another name."
                )
            elif name not in yardstick.metric_sources:
                problem = f"`{name}` is no criterion of a rubric. Give it `checks`, a `scorer` or a `judge`."
            elif not (metric := yardstick.of_metric(name)).golden.cases:
                problem = f"no case has the fields that `{name}` compares an answer with, such as `expected`."
            elif name in yardstick.metrics:
                require_scorable(metric, self._settings.golden_file.path)
            if problem:
                raise self._project.error(problem, *self._keys, "metrics", name)

    def _require_must_pass_cases(self, golden: GoldenSet) -> None:
        """A misspelt tag must not switch the rule off."""
        for field, values in self._settings.gate.must_pass:
            for value in values:
                if not any(map(MustPass(**{field: [value]}).covers, golden.cases)):
                    problem = f'no golden case has "{value}" as its {field[:-1]}. Correct it, or remove it.'
                    raise self._project.error(problem, *self._keys, "gate", "must_pass", field)


class _ScoringReader:
    """Reads the rules and the judge of a suite, or of one of its metrics. `files` gains those that it opens."""

    def __init__(
        self, project: Project, settings: ScoringConfig, keys: tuple[str, ...], files: set[Path]
    ) -> None:
        self._project, self._settings, self._keys, self._files = project, settings, keys, files

    def read(self, golden: GoldenSet) -> Yardstick:
        rules = self._rules(golden)
        check_models = {name: self._project.model(name) for name in rules.models}
        if embedding := self._embedding():
            version = f"{embedding.name}@{embedding.content or embedding.revision}"
            rules = replace(rules, code={**rules.code, EMBEDDING_SIMILARITY: version})
        runtime = Runtime(self._project.workspace, check_models=check_models, embedding=embedding)
        return self._with_judge(Yardstick(golden, rules, runtime=runtime))

    def _embedding(self) -> ModelSource | None:
        if self._settings.scorer == EMBEDDING_SIMILARITY:
            with self._project.blaming(*self._keys, "scorer"):
                return pinned(find_model(self._settings.embedding, workspace=self._project.workspace))
        if "embedding" in self._settings.model_fields_set:
            problem = f"only `scorer: {EMBEDDING_SIMILARITY}` uses `embedding`. Set that, or remove this."
            raise self._project.error(problem, *self._keys, "embedding")
        return None

    def _rules(self, golden: GoldenSet) -> Rules:
        checks = tuple(self._inlined(check, "checks", at) for at, check in enumerate(self._settings.checks))
        raw_checks = (raw for case in golden.cases for raw in case.checks)
        own = [parse_check(raw) for raw in raw_checks if raw["type"] == "python" or "model" in raw]
        code = self._versions({c.function for c in (*checks, *own) if isinstance(c, PythonCheck)}, "checks")
        scorer = self._settings.scorer
        if scorer is not None and scorer not in COMPARED_FIELD:
            if not re.fullmatch(r"[\w.]+:[\w.]+", scorer):
                cure = f"Use {', '.join(COMPARED_FIELD)} or pkg.module:function."
                raise self._project.error(f'"{scorer}" is no scorer. {cure}', *self._keys, "scorer")
            code |= self._versions([scorer], "scorer")
        models = {}
        for name in sorted(set(filter(None, map(model_of, (*checks, *own))))):
            self._project.model(name, *self._keys, "checks")
            models[name] = refusal_model_spec(model_identity(self._project, name))
        return Rules(checks, scorer, self._settings.passing_score, code, models)

    def _versions(self, functions: Iterable[str], key: str) -> dict[str, str]:
        with self._project.blaming(*self._keys, key):
            return {name: function_version(self._project.workspace, name) for name in sorted(functions)}

    def _inlined(self, check: Check, *keys: str | int) -> Check:
        def read(name: str) -> Any:
            self._file(name, *keys)
            return self._project.read_data(name)

        with self._project.blaming(*self._keys, *keys):
            return check.with_files(read)

    def _with_judge(self, yardstick: Yardstick) -> Yardstick:
        if (judge := self._settings.judge) is None:
            return yardstick
        keys = (*self._keys, "judge")
        model = self._project.model(judge.model, *keys, "model")
        is_pairwise = judge.mode == "pairwise"
        if model.local and (judge.rubric or judge.scale or is_pairwise):
            problem = (
                "a local judge tests whether an answer entails `expected`: it takes no rubric, scale or mode."
            )
            raise self._project.error(f"{problem} Remove them, or use a judge on a server.", *keys)
        labels = None
        if judge.labels:
            file = DataFile.of(judge.labels)
            with self._project.blaming(*keys, "labels"):
                path = self._project.workspace.path(file.path)
            self._files.add(path)
            # `judge pick` creates the file, from the answers of a run.
            labels = read_labels(path, file, is_pairwise) if path.exists() else LabelSet()
            if model.local and (
                bare := next((each for each in labels.labels if not each.case.expected), None)
            ):
                raise InputError("a local judge needs `expected`. Add it.", file=file.path, line=bare.line)
        return replace(
            yardstick,
            judge=JudgeSpec.of(model_identity(self._project, judge.model), judge.scale, is_pairwise),
            labels=labels,
            rubric=None if model.local else self._rubric(judge.rubric or DEFAULT_RUBRIC),
            runtime=replace(yardstick.runtime, model_name=judge.model, model=model),
        )

    def _rubric(self, name: str) -> Rubric:
        return read_rubric(SHIPPED.get(name) or self._file(name, "judge", "rubric"), name)

    def _file(self, name: str, *keys: str | int) -> Path:
        path = self._project.path(name, *self._keys, *keys)
        self._files.add(path)
        return path


def read_yardstick(project: Project, suite: str) -> LoadedYardstick:
    """Read a suite's cases, rules and judge."""
    if suite not in project.yardsticks:
        project.yardsticks[suite] = _YardstickReader(project, suite).read()
    return cast(LoadedYardstick, project.yardsticks[suite])


def suite_golden(project: Project, suite: str, opened: set[str] | None = None) -> GoldenSet:
    """Needs no other part of the suite to be sound. `opened` gains the name of each file that it tries."""
    names = set() if opened is None else opened

    def read(name: str) -> Any:
        names.add(name)
        return project.read_data(name, "suites", suite, "golden")

    def inlined(case: Case) -> Case:
        if not case.checks:
            return case
        return replace(case, checks=tuple(parse_check(raw).with_files(read).to_json() for raw in case.checks))

    file = project.settings(suite).golden_file
    names.add(file.path)
    with project.blaming("suites", suite, "golden"):
        return GoldenSet.of(
            map(inlined, read_golden(project.path(file.path, "suites", suite, "golden"), file).cases)
        )
