"""Reading what is under test from a project."""

from typing import Any

from eval_assets.answers import Passage
from eval_assets.code.versions import code_files
from eval_assets.config.identities import model_identity
from eval_assets.config.locations import CONFIG_FILE
from eval_assets.config.project import Project
from eval_assets.config.yardsticks import LoadedYardstick, read_yardstick
from eval_assets.files.text import read_text
from eval_assets.git import is_work_tree
from eval_assets.golden.versions import GoldenSet
from eval_assets.hashing import digest
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.models.endpoints import http_identity
from eval_assets.runs.suite import Access, Subject, Suite
from eval_assets.store.calls import Call
from eval_assets.targets.outputs import read_outputs
from eval_assets.targets.prompt import Prompt
from eval_assets.targets.retrieval import index_snapshot


def read_suite(project: Project, name: str) -> Suite:
    """The suite, with every fault of its files found before any call is paid for."""
    loaded = read_yardstick(project, name)
    subject = read_subject(project, name, loaded)
    if judge := loaded.yardstick.judge:
        with project.blaming("suites", name, "judge", "model"):
            refuse_self_judging(ids_of(judge.model), ids_of(subject.model))
    return Suite(name, project.settings(name).team, subject, loaded.yardstick)


def read_subject(project: Project, name: str, loaded: LoadedYardstick) -> Subject:
    return _Reader(project, name, loaded).read()


class _Reader:
    def __init__(self, project: Project, suite: str, loaded: LoadedYardstick) -> None:
        self._project, self._loaded = project, loaded
        self._target, self._keys = project.settings(suite).target, ("suites", suite, "target")

    def read(self) -> Subject:
        target, workspace = self._target, self._project.workspace
        with self._project.blaming(*self._keys):
            if target.model is None:
                files = self._code_files()
                access = Access(workspace, target=target, secrets=self._project.secrets, code_files=files)
                return Subject(
                    {**self._code_or_file(files), "kind": target.kind}, None, self._retrieval(), access
                )
            config = self._project.model(target.model, *self._keys, "model")
            return Subject(
                model_identity(self._project, target.model),
                self._prompt(self._loaded.yardstick.golden),
                self._retrieval(),
                Access(workspace, target.model, config, target),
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

    def _code_files(self) -> dict[str, str]:
        """For an `http` target with no version, they only tell a review one change from another."""
        target, workspace = self._target, self._project.workspace
        if target.outputs or (target.http and (target.version or not is_work_tree(workspace.repository))):
            return {}
        not_code = {*self._project.our_files, workspace.root / CONFIG_FILE, *self._loaded.files}
        return code_files(workspace, target, exclude=not_code, judged_by=self._loaded.yardstick.rules.code)

    def _code_or_file(self, files: dict[str, str]) -> dict[str, Any]:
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
            "code": digest(files),
            "setup": target.setup,
            "version": target.version,
            "models": models,
        }

    def _recorded_outputs(self, name: str) -> dict[str, Any]:
        outputs = read_outputs(self._project.path(name, *self._keys, "outputs"), name)
        if not any(case.id in outputs for case in self._loaded.yardstick.golden.cases):
            problem = f"no id in {name} is the id of a golden case. Give both files the same ids."
            raise self._project.error(problem, *self._keys, "outputs")
        return {
            case_id: Call(made.answer.to_json(), made.model, made.usage, made.cost, made.latency).to_json()
            for case_id, made in outputs.items()
        }
