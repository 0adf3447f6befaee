"""A large run or gate, fanned out to Celery workers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import dagster as dg
from pydantic import Field

from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.defs.instance import QUIET, open_instance
from eval_assets.defs.jobs import materializer_in
from eval_assets.defs.resources import explained, project_store
from eval_assets.defs.workers import on_workers, require_workers, send_shards
from eval_assets.gate.plan import GatePlan
from eval_assets.gate.report import Outcome
from eval_assets.pipeline import shards
from eval_assets.pipeline.gate_shards import ShardedEvaluator
from eval_assets.pipeline.planning import Connected, RunPlan, gate_plans, plan_runs
from eval_assets.pipeline.shards import Shard
from eval_assets.pipeline.steps import Launcher, Work
from eval_assets.project.opening import open_project
from eval_assets.project.suites import read_suites
from eval_assets.runs.run import Run
from eval_assets.store.store import Store


class ShardsInLedger(dg.IOManager):
    """Steps hand each other their shards through the ledger, so that workers need no disk in common."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def handle_output(self, context: dg.OutputContext, obj: Shard | None) -> None:
        if obj:
            self._store.plans.keep("/".join(context.get_identifier()), vars(obj))

    def load_input(self, context: dg.InputContext) -> Shard:
        with explained():
            if (content := self._store.plans.read("/".join(context.get_identifier()))) is None:
                raise InputError(shards.OTHER_LEDGER)
        return Shard(**content)


@dg.io_manager(required_resource_keys={"store"})
def shards_in_ledger(context: dg.InitResourceContext) -> ShardsInLedger:
    return ShardsInLedger(context.resources.store)


class FanOutConfig(dg.Config):
    """What to fan out, and how widely."""

    shards: int = Field(2, ge=1, description="As many as there are worker processes.")
    suite: str | None = None
    fresh: bool = False
    budget: float | None = Field(None, gt=0, description="Dollars, in place of the suite's own.")
    plan: str | None = Field(None, description="A partition's key, in place of `suite` and `fresh`.")


@dg.op(out=dg.DynamicOut(Shard))
def split(config: FanOutConfig, store: dg.ResourceParam[Store]) -> Iterator[dg.DynamicOutput[Shard]]:
    """Split a plan into shards."""
    with explained():
        if config.plan:
            plan = shards.on_this_worker(store, config.plan)
        else:
            project = open_project(store_folder=store.path)
            [plan] = plan_runs(
                store, project, read_suites(project, project.only_suite(config.suite)), config.fresh
            )
        made = shards.shards_of(store, plan, config.shards, config.budget)
    yield from (dg.DynamicOutput(shard, str(shard.number)) for shard in made)


@dg.op
def score_shard(context: dg.OpExecutionContext, store: dg.ResourceParam[Store], shard: Shard) -> Shard:
    """Make the calls of one shard."""
    if (run := context.instance.get_run_by_id(context.run.run_id)) and run.is_finished:
        return shard  # Redis kept it while no worker was alive, and a new run may be making the same calls
    starts = context.instance.get_records_for_run(context.run.run_id, of_type=dg.DagsterEventType.STEP_START)
    steps = [record.event_log_entry.step_key for record in starts.records]
    with explained():
        made = shards.fill(store, shard, is_repeat=steps.count(f"score_shard[{shard.number}]") > 1)
    context.add_output_metadata({f"{purpose} calls made": count for purpose, count in made.items()})
    return shard


@dg.op
def materialize_run(
    context: dg.OpExecutionContext, store: dg.ResourceParam[Store], done: list[Shard]
) -> None:
    """Materialize the whole run from the calls that the shards recorded."""
    with explained():
        plan = shards.on_this_worker(store, done[0].plan)
        Launcher(store, materializer_in(context), shards.budget_left(store, plan.plan, done[0])).run(plan)


@dg.job(executor_def=on_workers, resource_defs={"store": project_store, "io_manager": shards_in_ledger})
def fan_out() -> None:
    """Make a suite's calls in shards on the Celery workers, then materialize its assets."""
    materialize_run(split().map(score_shard).collect())


def run_on_workers(store: Store, connected: Connected[RunPlan], count: int, budget: float | None) -> Run:
    """Launch `fan_out` from this process, with no daemon, and wait for it."""
    plan = connected.plan
    earlier, config = shards.charges_of(store, plan), {"plan": plan.key, "shards": count, "budget": budget}

    def on_the_workers(work: Work) -> None:
        run_config = {**QUIET, "ops": {"split": {"config": config}}}
        with (
            open_instance(store.path) as instance,
            dg.execute_job(
                dg.reconstructable(fan_out), instance, run_config=run_config, tags=plan.tags
            ) as result,
        ):
            if not result.success:
                raise _failure(result)

    run = Launcher(store, on_the_workers).run(connected)
    return shards.with_workers_bill(
        run, [each for each in shards.charges_of(store, plan) if each not in earlier]
    )


def gate_on_workers(
    launcher: Launcher, plan: Connected[GatePlan], count: int, tell: Callable[[str], None]
) -> Outcome:
    """Gate a change in this process, with the calls of its samples made by the workers."""
    evaluator = partial(ShardedEvaluator, plan.plan, count, send_shards, tell)
    return replace(launcher, open_evaluator=evaluator).gate(plan)


class FanOutGateConfig(dg.Config):
    """What to gate, and how widely."""

    shards: int = Field(2, ge=1, description="As many as there are worker processes.")
    suite: str | None = None
    base: str | None = Field(None, description="Defaults to the default branch.")
    budget: float | None = Field(None, gt=0, description="Dollars, in place of the suite's own.")


@dg.op
def plan_and_gate(
    context: dg.OpExecutionContext, config: FanOutGateConfig, store: dg.ResourceParam[Store]
) -> None:
    """Gate the project's files as they are now."""
    with explained():
        require_workers()
        launcher = Launcher(store, materializer_in(context), config.budget)
        with gate_plans(store, open_project(store_folder=store.path), config.suite, config.base) as plans:
            for plan in plans:
                report = gate_on_workers(launcher, plan, config.shards, context.log.warning).report
                context.log.info("%s: %s", plan.plan.key, report.verdict)


@dg.job(executor_def=dg.in_process_executor, resource_defs={"store": project_store})
def fan_out_gate() -> None:
    """Compare the working tree with its base, with the calls made in shards on the Celery workers."""
    plan_and_gate()


def _failure(result: dg.JobExecutionResult) -> BaseException:
    """The first failure's innermost cause, which is in our words."""
    if any(event.event_type == dg.DagsterEventType.RUN_CANCELED for event in result.all_events):
        return KeyboardInterrupt()
    failures = [event for event in result.all_events if event.is_failure]
    error = next(filter(None, (getattr(e.event_specific_data, "error", None) for e in failures)), None)
    if error is None:
        return EvalAssetsError(f"The Dagster run {result.run_id} failed. Its log says why.")
    if error.cls_name == dg.DagsterExecutionInterruptedError.__name__:
        return KeyboardInterrupt()
    while error.cause:
        error = error.cause
    message = error.message.strip().partition(": ")[2] or error.message
    kinds: list[type] = [InputError, *InputError.__subclasses__()]
    is_input = error.cls_name in {kind.__name__ for kind in kinds}
    return InputError(message) if is_input else EvalAssetsError(message)
