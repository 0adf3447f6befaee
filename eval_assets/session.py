"""One command's work on a project. The assets are thin steps over these methods."""

import os
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from eval_assets.code.checkouts import checkout_of_commit, share
from eval_assets.code.history import InputHistory
from eval_assets.config.locations import store_path
from eval_assets.config.project import Project
from eval_assets.config.subjects import read_suite
from eval_assets.costs.forecast import Forecast, forecast
from eval_assets.errors import InputError, RunStopped
from eval_assets.gate.branches import Branches
from eval_assets.gate.joining import join_if_default, pin
from eval_assets.git import head_commit, workspace_of
from eval_assets.hashing import digest
from eval_assets.judge.calibrating import calibrate
from eval_assets.judge.calibration import Calibration, calibration_versions, stored_calibration
from eval_assets.judge.served import again_if_swapped
from eval_assets.runs.engine import Engine, Progress
from eval_assets.runs.plans import Plan
from eval_assets.runs.publishing import publish
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Suite, run_id_of
from eval_assets.store.store import Store

if TYPE_CHECKING:
    from eval_assets.gate.gate import Gate
    from eval_assets.gate.report import Outcome

Result = TypeVar("Result")
GONE = "The project no longer has this tuple. Check out its commit, or launch `run_working_tree`."


class Session:
    def __init__(
        self,
        root: Path,
        progress: Progress | None = None,
        *,
        reports: Collection[Path] = (),
        store_folder: Path | None = None,
        default_branch: str | None = None,
        budget: float | None = None,
    ) -> None:
        """`reports` are files that the command writes, which must not count as edits of the code."""
        self.workspace = workspace_of(root)
        self.branches = Branches(self.workspace.repository, default_branch)
        self._store_folder = store_folder or store_path(self.workspace.root)
        self._progress, self._reports = progress, [path.resolve() for path in reports]
        self._budget = budget
        self._cleanup, self._checkouts = ExitStack(), ExitStack()
        self._suites: dict[str, Suite] = {}
        self._runs: dict[str, Run] = {}
        self._calibrations: dict[str, Calibration | None] = {}
        self._remarks: dict[str, tuple[str, ...]] = {}
        self._gates: dict[str, Gate] = {}
        self._evaluations: dict[str, Future[Run]] = {}
        self._outcomes: dict[str, Future[Outcome]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._checkouts:  # last, since the engine's processes run in them
            self._cleanup.close()

    @contextmanager
    def at(self, commit: str, default_branch: str | None = None) -> Iterator["Session"]:
        """A session on a checkout of a commit, with the same store."""
        from eval_assets.gate.changes import shared_entries

        with (
            checkout_of_commit(self.workspace, commit) as workspace,
            Session(workspace.root, self._progress, store_folder=self._store_folder) as session,
        ):
            session.workspace = workspace
            session.branches = Branches(
                self.workspace.repository, default_branch or self.branches.default, commit
            )
            share([workspace], shared_entries(session.project), [self._store_folder])
            yield session

    @cached_property
    def project(self) -> Project:
        history = InputHistory(self._store_folder)
        dagster_home = [Path(home).resolve()] if (home := os.environ.get("DAGSTER_HOME")) else []
        ours = [self._store_folder, *self._reports, *history.outputs(self.workspace.repository)]
        ours += [folder for folder in dagster_home if not self.workspace.root.is_relative_to(folder)]
        return Project(self.workspace, ours, history)

    @cached_property
    def store(self) -> Store:
        store = Store(self._store_folder)
        self._cleanup.callback(store.close)
        return store

    @cached_property
    def engine(self) -> Engine:
        return self._cleanup.enter_context(Engine(self.store, self._progress, self._budget))

    def read(self, name: str) -> Suite:
        """The working tree's suite, with the judge that its server now serves."""
        suite = read_suite(self.project, name)  # before the store opens, so that a bad project makes none
        return self._served(suite)

    def plan_runs(self, chosen: str | None, fresh: bool = False) -> list[Plan]:
        """Plan the working tree's suites. All are read first, so that a bad one costs nothing."""
        suites = [self.read(name) for name in self.project.suite_names(chosen)]
        return [self._plan(suite, fresh) for suite in suites]

    def forecasts(self, chosen: str | None, fresh: bool) -> list[Forecast]:
        suites = [self.read(name) for name in self.project.suite_names(chosen)]
        return [self.engine.loop.wait(forecast(self.engine, suite, fresh)) for suite in suites]

    def plan_gates(
        self, chosen: str | None, base: str | None = None, source: str | None = None
    ) -> list[Plan]:
        """Plan the gates of the working tree against its merge base with `base`."""
        from eval_assets.gate.changes import read_changes
        from eval_assets.gate.gate import Gate

        project, commit, plans = self.project, self.branches.merge_base(base), []
        for change in read_changes(project, commit, chosen, self._checkouts):
            suite = change.measured
            key = f"{change.name}-gate-{digest([suite.versions, commit, change.edit.id, change.edit.after])}"
            gate = Gate(
                self.engine,
                self.branches,
                change,
                source or self.branches.current(),
                head_commit(self.workspace),
                base,
            )
            self._gates[key] = gate
            plans.append(self._kept(Plan(key, suite.name, suite.team, suite.versions, 0, commit), suite))
        return plans

    def plan_calibration(self, chosen: str | None) -> Plan:
        suite = self.read(self.project.only_suite(chosen))
        if not (suite.yardstick.labels and suite.yardstick.labels.labels):
            cure = "Name a file under `judge.labels`, run `eval-assets judge pick`, and label those answers."
            raise self.project.error(f'the suite "{suite.name}" has no labels. {cure}', "suites", suite.name)
        key = f"{suite.name}-judge-{digest(calibration_versions(suite.yardstick))}"
        return self._kept(Plan(key, suite.name, suite.team, suite.versions, 0, only_calibrates=True), suite)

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
            live = self.read(plan.suite) if plan.suite in self.project.config.suites else None
            stored = Suite.restore(self.store.snapshots, plan.suite, plan.team, plan.versions)
            self._suites[plan.key] = live if live and live.versions == plan.versions else stored
        return self._suites[plan.key]

    def get_under_way(self, plan: Plan) -> None:
        """Begin a plan's calls, and return at the first result: what comes next can load while they wait."""
        if plan.only_calibrates:
            return
        work = self._gating(plan) if plan.base else self._evaluating(plan)
        work.add_done_callback(lambda _: self.engine.under_way.set())
        self.engine.under_way.wait()

    def measure(self, plan: Plan) -> Run | None:
        """Make the calls that the plan lacks. None for a gate that has nothing to measure."""
        if plan.base:
            return self.outcome(plan).run
        if self.suite(plan).subject.access.workspace is None:
            return self.recorded(plan, GONE)
        self._runs[plan.key] = self._evaluating(plan).result()
        return self._runs[plan.key]

    def calibration(self, plan: Plan) -> Calibration | None:
        if plan.base:
            return self.outcome(plan).report.calibration
        suite = self.suite(plan)
        if suite.yardstick.access.workspace is None:
            return stored_calibration(self.store.facts, suite.name, suite.versions)
        if plan.key not in self._calibrations:
            self._calibrations[plan.key] = None
            try:
                found = self._wait(
                    lambda: calibrate(self.engine, self._served(suite), run_id_of(suite, plan.sample))
                )
                self._calibrations[plan.key] = found
            except RunStopped as stop:
                if plan.only_calibrates:
                    raise
                self._remarks[plan.key] = (f"The judge could not be calibrated. {stop}",)
        return self._calibrations[plan.key]

    def report(self, plan: Plan) -> Run:
        """A finished run, with all that it cost and how far its judge can be trusted."""
        run, calibration = self.recorded(plan), self.calibration(plan)
        remarks = (*run.remarks, *self._remarks.get(plan.key, ()))
        return replace(run, calibration=calibration, bill=self.engine.bill(plan.suite), remarks=remarks)

    def recorded(self, plan: Plan, cure: str = "Materialize `generations` first.") -> Run:
        """The run of a plan that is no gate, with no call."""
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

    def finish(self, plan: Plan) -> Run | None:
        if plan.base:
            return self.outcome(plan).run
        run = self._runs[plan.key] = publish(self.store, self.recorded(plan), head_commit(self.workspace))
        join_if_default(self.engine, self.branches, self.project, run)
        return run

    def gate(self, plan: Plan) -> "Gate":
        if plan.key not in self._gates:
            self.plan_gates(plan.suite, plan.base)
        if plan.key not in self._gates:
            raise InputError(GONE)
        return self._gates[plan.key]

    def outcome(self, plan: Plan) -> "Outcome":
        return self._gating(plan).result()

    def pin(self, run: Run) -> None:
        pin(self.engine, self.branches, self.project, run)

    def with_movement(self, run: Run) -> Run:
        """The run, compared with the previous sample of its tuple."""
        earlier = (r for r in self.store.runs(run.suite.name, None) if r.sample < run.sample.number)
        previous = next((r for r in earlier if r.versions == run.suite.versions), None)
        if previous is None:
            return run
        return replace(run, moved=run.moved_since(self.engine.loop.wait(self.engine.replay(previous))))

    def _evaluating(self, plan: Plan) -> Future[Run]:
        if plan.key not in self._evaluations:
            suite = self.suite(plan)
            work = again_if_swapped(lambda: self.engine.evaluate(self._served(suite), plan.sample))
            self._evaluations[plan.key] = self.engine.loop.start(work)
        return self._evaluations[plan.key]

    def _gating(self, plan: Plan) -> "Future[Outcome]":
        if plan.key not in self._outcomes:
            self._outcomes[plan.key] = self.engine.loop.start(self.gate(plan).conduct())
        return self._outcomes[plan.key]

    def _served(self, suite: Suite) -> Suite:
        return replace(suite, yardstick=self.engine.judges.current(suite.yardstick))

    def _wait(self, work: Callable[[], Awaitable[Result]]) -> Result:
        return self.engine.loop.wait(again_if_swapped(work))

    def _plan(self, suite: Suite, fresh: bool) -> Plan:
        sample = self.engine.sample_for(suite, fresh)
        key = f"{suite.name}-{run_id_of(suite, sample)}"
        return self._kept(Plan(key, suite.name, suite.team, suite.versions, sample.number), suite)

    def _kept(self, plan: Plan, suite: Suite) -> Plan:
        suite.snapshot(self.store.snapshots)
        self.store.plans.keep(plan.key, plan.to_json())
        self._suites[plan.key] = suite
        return plan
