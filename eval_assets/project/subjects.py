"""Reading what is under test from a project."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from eval_assets.core.answers import Passage
from eval_assets.core.cases import GoldenSet
from eval_assets.core.errors import InputError
from eval_assets.datasets.outputs import read_outputs
from eval_assets.files.text_files import read_text
from eval_assets.git.commands import is_work_tree
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.project.config import Project
from eval_assets.project.locations import CONFIG_FILE
from eval_assets.project.yardsticks import LoadedYardstick, model_identity, read_yardstick
from eval_assets.providers.endpoints import http_identity
from eval_assets.runs.suite import Runtime, Subject, Suite
from eval_assets.store.calls import Call
from eval_assets.targets.prompt import Prompt
from eval_assets.targets.retrieval import index_snapshot
from eval_assets.usercode.input_history import VersionedCode
from eval_assets.usercode.versions import Declarations, read_inputs


@dataclass(frozen=True)
class Scope:
    """What is left out of a code target's version. In a gate, the base has a say in the change's."""

    declared: Declarations
    yardstick_files: frozenset[str]  # of every suite, from the top of the repository
    functions: frozenset[str]  # every suite's Python checks and scorers


def read_suite(project: Project, name: str, scope: Scope | None = None) -> Suite:
    """Read a suite, and find every fault of its files before any call is paid for."""
    settings, yardstick = project.settings(name), _yardstick(project, name).yardstick
    subject = read_subject(project, name, yardstick.golden, scope)
    if judge := yardstick.judge:
        with project.blaming("suites", name, "judge", "model"):
            refuse_self_judging(ids_of(judge.model), ids_of(subject.model))
    return Suite(name, settings.team, subject, replace(yardstick, declared=Declarations.of(settings.target)))


def read_suites(project: Project, chosen: str | None) -> list[Suite]:
    """Read the chosen suite, or all of them."""
    return [read_suite(project, name) for name in project.suite_names(chosen)]


def read_subject(project: Project, name: str, golden: GoldenSet, scope: Scope | None = None) -> Subject:
    """Read what a suite tests, and try its prompt on these cases."""
    return _Reader(project, name, golden, scope).read()


def scope_of(project: Project, name: str) -> Scope:
    """Find the scope that the project gives a suite. A yardstick that cannot be read leaves nothing out."""
    yardsticks = []
    for suite in project.config.suites:
        with suppress(InputError):
            yardsticks.append(_yardstick(project, suite))
    return Scope(
        Declarations.of(project.settings(name).target),
        frozenset(project.workspace.name_of(path) for each in yardsticks for path in each.files),
        frozenset(function for each in yardsticks for function in each.yardstick.rules.code),
    )


_YARDSTICKS: WeakKeyDictionary[Project, dict[str, LoadedYardstick]] = WeakKeyDictionary()


def _yardstick(project: Project, name: str) -> LoadedYardstick:
    if name not in (known := _YARDSTICKS.setdefault(project, {})):
        known[name] = read_yardstick(project, name)
    return known[name]


class _Reader:
    def __init__(self, project: Project, suite: str, golden: GoldenSet, scope: Scope | None) -> None:
        self._project, self._suite, self._golden, self._scope = project, suite, golden, scope
        self._target, self._keys = project.settings(suite).target, ("suites", suite, "target")

    def read(self) -> Subject:
        target, workspace = self._target, self._project.workspace
        with self._project.blaming(*self._keys):
            if target.model is None:
                code = self._code()
                runtime = Runtime(workspace, target=target, code=code)
                return Subject(
                    {**self._code_or_file(code), "kind": target.kind}, None, self._retrieval(), runtime
                )
            config = self._project.model(target.model, *self._keys, "model")
            return Subject(
                model_identity(self._project, target.model),
                self._prompt(self._golden),
                self._retrieval(),
                Runtime(workspace, target.model, config, target),
            )

    def _prompt(self, golden: GoldenSet) -> dict[str, Any] | None:
        name, template = self._target.prompt, None
        if name:
            template = read_text(self._project.path(name, *self._keys, "prompt"), name).rstrip("\n")
            prompt = Prompt(template, name)
            retrieval = self._target.retrieval
            passages = [Passage("", "")] * retrieval.top_k if retrieval else None
            for case in golden.cases:
                prompt.messages(case, passages)
        tools = self._tools()
        return {"template": template, "tools": tools} if template or tools else None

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
            return {"rows": self._recorded_outputs(target.outputs)}
        if target.http:
            return {**http_identity(target), "version": target.version}
        # The code cannot see evals.yaml's version, yet it may read its models from there.
        models = [
            model_identity(self._project, m) if m in self._project.config.models else m for m in target.models
        ]
        entry = target.python or target.command
        return {
            "entry": entry,
            "code": code and code.history.version_of(code.inputs),
            "setup": target.setup,
            "version": target.version,
            "models": models,
        }

    def _recorded_outputs(self, name: str) -> dict[str, Any]:
        outputs = read_outputs(self._project.path(name, *self._keys, "outputs"), name)
        if not any(case.id in outputs for case in self._golden.cases):
            problem = f"no id in {name} is the id of a golden case. Give both files the same ids."
            raise self._project.error(problem, *self._keys, "outputs")
        return {
            case_id: Call(made.answer.to_json(), made.model, made.usage, made.cost, made.latency).to_json()
            for case_id, made in outputs.items()
        }
