"""Reading a suite's yardstick from a project."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eval_assets.checks import Check, PythonCheck, parse_check
from eval_assets.checks.scorers import BUILT_IN
from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.errors import InputError
from eval_assets.datasets.golden_files import read_golden
from eval_assets.datasets.label_files import read_labels
from eval_assets.judge.labels import LabelSet
from eval_assets.judge.prompts import JudgeSpec
from eval_assets.judge.rubric import SHIPPED, Rubric, read_rubric
from eval_assets.project.config import Project
from eval_assets.providers.endpoints import hosted_identity
from eval_assets.providers.local import local_identity
from eval_assets.runs.suite import Rules, Runtime, Yardstick, require_scorable
from eval_assets.usercode.versions import function_version

DEFAULT_RUBRIC = "correctness"


def model_identity(project: Project, name: str) -> dict[str, Any]:
    """Describe a configured model by all that shapes its answers."""
    model = project.config.models[name]
    with project.blaming("models", name):
        if model.local:
            return {**local_identity(model, project.workspace), "kind": "local"}
        return {**hosted_identity(model), "kind": "hosted"}


@dataclass(frozen=True)
class LoadedYardstick:
    """A yardstick, with the files that it was read from."""

    yardstick: Yardstick
    files: frozenset[Path]  # what it was read from; an edit there is no edit of a code target


class _Reader:
    def __init__(self, project: Project, suite: str) -> None:
        self._project, self._settings, self._keys = project, project.settings(suite), ("suites", suite)
        self._files: set[Path] = set()

    def read(self) -> LoadedYardstick:
        opened: set[str] = set()
        golden = suite_golden(self._project, self._keys[1], opened)
        self._files |= set(map(self._project.path, opened))
        yardstick = self._with_judge(
            Yardstick(
                golden,
                self._rules(golden),
                runtime=Runtime(self._project.workspace),
                gate=self._settings.gate,
                budget=self._settings.budget,
            )
        )
        rules, cases = yardstick.rules, golden.cases
        if not (
            rules.checks
            or rules.scorer
            or yardstick.judge
            or any(c.checks or c.expected_tools for c in cases)
        ):
            raise self._project.error(
                "nothing scores this suite. Give it `checks`, a `scorer` or a `judge`.", *self._keys
            )
        require_scorable(yardstick, self._settings.golden)
        return LoadedYardstick(yardstick, frozenset(self._files))

    def _rules(self, golden: GoldenSet) -> Rules:
        checks = tuple(self._inlined(check, "checks", at) for at, check in enumerate(self._settings.checks))
        own = (parse_check(raw) for case in golden.cases for raw in case.checks if raw["type"] == "python")
        code = self._versions({c.function for c in (*checks, *own) if isinstance(c, PythonCheck)}, "checks")
        scorer = self._settings.scorer
        if scorer is not None and scorer not in BUILT_IN:
            if not re.fullmatch(r"[\w.]+:[\w.]+", scorer):
                cure = f"Use {', '.join(BUILT_IN)} or pkg.module:function."
                raise self._project.error(f'"{scorer}" is no scorer. {cure}', *self._keys, "scorer")
            code |= self._versions([scorer], "scorer")
        return Rules(checks, scorer, self._settings.passing_score, code)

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
            with self._project.blaming(*keys, "labels"):
                path = self._project.workspace.path(judge.labels)
            self._files.add(path)
            # `judge pick` creates the file, from the answers of a run.
            labels = read_labels(path, judge.labels, is_pairwise) if path.exists() else LabelSet()
            if model.local and (
                bare := next((each for each in labels.labels if not each.case.expected), None)
            ):
                raise InputError("a local judge needs `expected`. Add it.", file=judge.labels, line=bare.line)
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
    return _Reader(project, suite).read()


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

    names.add(name := project.settings(suite).golden)
    with project.blaming("suites", suite, "golden"):
        return GoldenSet.of(
            map(inlined, read_golden(project.path(name, "suites", suite, "golden"), name).cases)
        )
