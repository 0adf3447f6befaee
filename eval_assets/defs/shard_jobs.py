"""A large run, fanned out to Celery workers."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from eval_assets.defs.jobs import QUIET, materialize
from eval_assets.defs.resources import explained, project_session
from eval_assets.defs.workers import on_workers
from eval_assets.errors import EvalAssetsError, InputError
from eval_assets.runs import shards
from eval_assets.runs.plans import Plan
from eval_assets.runs.run import Run
from eval_assets.runs.shards import Shard
from eval_assets.runs.suite import run_id_of
from eval_assets.session import Session


class ShardsInLedger(dg.IOManager):
    """Steps hand each other their shards through the ledger, so that workers need no disk in common."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def handle_output(self, context: dg.OutputContext, obj: Shard | None) -> None:
        if obj:
            self._session.store.plans.keep("/".join(context.get_identifier()), vars(obj))

    def load_input(self, context: dg.InputContext) -> Shard:
        return Shard(**_stored(self._session, "/".join(context.get_identifier())))


@dg.io_manager(required_resource_keys={"session"})
def shards_in_ledger(context: dg.InitResourceContext) -> ShardsInLedger:
    return ShardsInLedger(context.resources.session)


class FanOutConfig(dg.Config):
    shards: int = Field(2, ge=1, description="As many as there are worker processes.")
    suite: str | None = None
    fresh: bool = False
    budget: float | None = Field(None, gt=0, description="Dollars, in place of the suite's own.")
    plan: str | None = Field(None, description="A partition's key, in place of `suite` and `fresh`.")


@dg.op(out=dg.DynamicOut(Shard))
def split(config: FanOutConfig, session: dg.ResourceParam[Session]) -> Iterator[dg.DynamicOutput[Shard]]:
    with explained():
        if config.plan:
            plan = Plan(**_stored(session, config.plan))
        else:
            [plan] = session.plan_runs(session.project.only_suite(config.suite), config.fresh)
        made = shards.shards_of(session, plan, config.shards, config.budget)
    yield from (dg.DynamicOutput(shard, str(shard.number)) for shard in made)


@dg.op
def score_shard(context: dg.OpExecutionContext, session: dg.ResourceParam[Session], shard: Shard) -> Shard:
    starts = context.instance.get_records_for_run(context.run.run_id, of_type=dg.DagsterEventType.STEP_START)
    steps = [record.event_log_entry.step_key for record in starts.records]
    with explained():
        made = shards.fill(session, shard, is_repeat=steps.count(f"score_shard[{shard.number}]") > 1)
    context.add_output_metadata({f"{purpose} calls made": count for purpose, count in made.items()})
    return shard


@dg.op
def materialize_run(
    context: dg.OpExecutionContext, session: dg.ResourceParam[Session], done: list[Shard]
) -> None:
    with explained(), Session(session.workspace.root, budget=shards.budget_left(session, done[0])) as last:
        materialize(context.instance, last, last.plan(done[0].plan), {"launched_by": context.run.run_id})


@dg.job(executor_def=on_workers, resource_defs={"session": project_session, "io_manager": shards_in_ledger})
def fan_out() -> None:
    """Make a suite's calls in shards on the Celery workers, then materialize its assets."""
    materialize_run(split().map(score_shard).collect())


def run_on_workers(
    instance: dg.DagsterInstance, session: Session, plan: Plan, count: int, budget: float | None
) -> Run:
    """Launch `fan_out` from this process, with no daemon, and wait for it."""
    earlier = shards.charges_of(session.store, run_id_of(session.suite(plan), plan.sample))
    config = {"plan": plan.key, "shards": count, "budget": budget}
    with dg.execute_job(
        dg.reconstructable(fan_out),
        instance,
        run_config={**QUIET, "ops": {"split": {"config": config}}},
        tags={"suite": plan.suite},
    ) as result:
        if not result.success:
            raise _failure(result)
    return shards.report_elsewhere(session, plan, earlier)


def _stored(session: Session, key: str) -> dict[str, Any]:
    with explained():
        if (content := session.store.plans.read(key)) is None:
            raise InputError(shards.OTHER_LEDGER)
    return content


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
