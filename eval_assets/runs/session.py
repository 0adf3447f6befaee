"""One command's work on a project. The assets are thin steps over these methods."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from eval_assets.config.locations import store_path
from eval_assets.config.project import Project
from eval_assets.config.subjects import read_suite
from eval_assets.errors import InputError
from eval_assets.git import head_commit, workspace_of
from eval_assets.runs.engine import Engine, Progress
from eval_assets.runs.plans import Plan
from eval_assets.runs.publishing import publish
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Suite, run_id_of
from eval_assets.store.store import Store


class Session:
    def __init__(self, root: Path, progress: Progress | None = None) -> None:
        self.workspace = workspace_of(root)
        self._progress = progress
        self._cleanup = ExitStack()
        self._suites: dict[str, Suite] = {}
        self._runs: dict[str, Run] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @cached_property
    def project(self) -> Project:
        return Project(self.workspace, store_path(self.workspace.root))

    @cached_property
    def store(self) -> Store:
        store = Store(store_path(self.workspace.root))
        self._cleanup.callback(store.close)
        return store

    @cached_property
    def engine(self) -> Engine:
        return self._cleanup.enter_context(Engine(self.store, self._progress))

    def plan_runs(self, chosen: str | None, fresh: bool = False) -> list[Plan]:
        """Plan the working tree's suites. All are read first, so that a bad one costs nothing."""
        suites = [read_suite(self.project, name) for name in self.project.suite_names(chosen)]
        return [self._plan(suite, fresh) for suite in suites]

    def plan(self, key: str) -> Plan:
        if (content := self.store.plans.read(key)) is None:
            raise InputError(
                f'The partition "{key}" stands for no version tuple. Partitions are made by '
                "`eval-assets run` and by the job `run_working_tree`; one added by hand can be deleted."
            )
        return Plan(**content)

    def suite(self, plan: Plan) -> Suite:
        """The plan's suite, live if the project still has it, and else from its snapshots."""
        if plan.key not in self._suites:
            live = read_suite(self.project, plan.suite) if plan.suite in self.project.config.suites else None
            stored = Suite.restore(self.store.snapshots, plan.suite, plan.team, plan.versions)
            self._suites[plan.key] = live if live and live.versions == plan.versions else stored
        return self._suites[plan.key]

    def measure(self, plan: Plan) -> Run:
        """Make the calls that the plan lacks."""
        suite = self.suite(plan)
        if suite.subject.access.workspace is None:
            return self.recorded(
                plan,
                "The project no longer has this tuple. Check out its commit, or launch `run_working_tree`.",
            )
        self._runs[plan.key] = self.engine.loop.wait(self.engine.evaluate(suite, plan.sample))
        return self._runs[plan.key]

    def recorded(self, plan: Plan, cure: str = "Materialize `generations` first.") -> Run:
        """The plan's run, with no call."""
        if plan.key not in self._runs:
            suite = self.suite(plan)
            record = self.store.run_records.find(run_id_of(suite, plan.sample))
            run = self.engine.loop.wait(
                self.engine.replay(record) if record else self.engine.derive(suite, plan.sample)
            )
            if record is None and run.tally.errors:
                raise InputError(f"{run.tally.errors} cases of {plan.key} have no recorded answer. {cure}")
            self._runs[plan.key] = run
        return self._runs[plan.key]

    def finish(self, plan: Plan) -> Run:
        run = self.recorded(plan)
        publish(self.store, run, plan.commit or head_commit(self.workspace))
        return run

    def with_movement(self, run: Run) -> Run:
        """The run, compared with the previous sample of its tuple."""
        earlier = (r for r in self.store.runs(run.suite.name, None) if r.sample < run.sample.number)
        previous = next((r for r in earlier if r.versions == run.suite.versions), None)
        if previous is None:
            return run
        return replace(run, moved=run.moved_since(self.engine.loop.wait(self.engine.replay(previous))))

    def _plan(self, suite: Suite, fresh: bool) -> Plan:
        sample = self.engine.sample_for(suite, fresh)
        plan = Plan(
            f"{suite.name}-{run_id_of(suite, sample)}", suite.name, suite.team, suite.versions, sample.number
        )
        suite.snapshot(self.store.snapshots)
        self.store.plans.keep(plan.key, plan.to_json())
        self._suites[plan.key] = suite
        return plan
