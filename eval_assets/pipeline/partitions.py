"""What the runs of one partition leave for those of another."""

from eval_assets.core.concurrency import run_async
from eval_assets.core.errors import EvalAssetsError
from eval_assets.gate.findings import first_error
from eval_assets.gate.plan import GatePlan
from eval_assets.pipeline.planning import RunPlan, keep_plan
from eval_assets.pipeline.steps import Work
from eval_assets.runs.plans import Origin, Plan
from eval_assets.runs.run import Run
from eval_assets.store.store import Store


class NoResult(EvalAssetsError):
    """The work is recorded and can be reported, but it did not give what it was planned for."""


def require_scores(run: Run) -> None:
    """Raise NoResult for a run in which nothing could be scored."""
    if run.tally.errors == len(run.cases):
        raise NoResult(f"Nothing could be scored. {run.stopped or f'The run has {first_error(run.main)}'}")


def why_off_the_trend(store: Store, run: Run) -> str | None:
    """Say why a run of the default branch has not joined the trend, if so."""
    if run.run_id in store.run_records.on_trend(run.suite.name):
        return None
    unbridged = "Its judge is not bridged yet, or the files differ from the commit's."
    cause = run.stopped or (f"It has {first_error(run.main)}" if run.score is None else unbridged)
    return f"Run {run.run_id} did not join the trend. {cause}"


def unfinish(store: Store, plan: Plan) -> None:
    """Have the next run of a plan that was made again reach its models and code, as a command's run does."""
    key = f"{plan.key}/{'gate_verdict' if isinstance(plan, GatePlan) else 'run_results'}"
    if last := store.plans.read(key):
        store.plans.keep(key, last | {"is_final": False})


def plan_base(work: Work, key: str, run_id: str) -> RunPlan | None:
    """Store the plan of a gate's base, unless it has one. Give it if the recorded calls can finish it."""
    if work.store.plans.read(key):
        return None
    assert isinstance(work.plan, GatePlan)
    base = run_async(work.evaluator.load(run_id))
    origin = Origin(commit=work.plan.base_commit, is_checkout=True)
    plan = RunPlan(key=key, suite=base.suite, sample_number=base.sample.number, origin=origin)
    keep_plan(work.store, plan)
    work.store.plans.keep(f"{key}/run_results", {"run_id": run_id, "is_final": base.score is not None})
    return None if base.score is None else plan
