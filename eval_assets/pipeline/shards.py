"""A run in shards. They only fill the ledger, so the whole run then finds every call recorded."""

from dataclasses import dataclass, replace
from typing import Any, cast

from eval_assets.calls.cache import Bill, CallCount
from eval_assets.calls.pricing import budget_used_up, total
from eval_assets.core.cases import Case
from eval_assets.core.concurrency import run_async
from eval_assets.core.errors import EvalAssetsError, InputError, RunStopped
from eval_assets.core.hashing import canonical_json
from eval_assets.core.settings import ModelConfig, TargetConfig
from eval_assets.pipeline.planning import RunPlan, stored_plan
from eval_assets.project.opening import open_project
from eval_assets.project.suites import read_suites
from eval_assets.runs.evaluation import derive
from eval_assets.runs.evaluator import Evaluator
from eval_assets.runs.plans import Plan
from eval_assets.runs.run import Run
from eval_assets.runs.served_judges import JudgeSwapped, with_served_judge
from eval_assets.runs.suite import PARTS, Runtime, Suite, run_id_of
from eval_assets.store.calls import Spending
from eval_assets.store.store import Store

OTHER_LEDGER = "This worker has another ledger. Give every machine the same EVAL_ASSETS_DATABASE_URL."
NEXT_TO_NOTHING = 1e-9  # dollars; a budget of 0 would mean no limit


@dataclass(frozen=True)
class Shard:
    """One worker's part of a plan."""

    plan: str
    number: int
    count: int
    budget: float | None  # of all shards together
    spent_before: float  # on this run, when the shards were made


def on_this_worker(store: Store, key: str) -> RunPlan:
    """Open a plan with this machine's checkout, which must have the same tuple."""
    if store.plans.read(key) is None:
        raise InputError(OTHER_LEDGER)
    plan, project = stored_plan(store, key), open_project(store_folder=store.path)
    [suite] = read_suites(project, plan.suite.name)
    suite = suite.under(with_served_judge(store.facts, suite.yardstick))
    if others := [part for part in PARTS if suite.versions[part] != plan.suite.versions[part]]:
        raise InputError(
            f'This worker\'s checkout, {project.workspace.root}, has another tuple of "{suite.name}": it '
            f"differs in {', '.join(others)}. Give every worker the files that the run was launched with."
        )
    return cast(RunPlan, plan.but(suite=suite))


def shards_of(store: Store, plan: RunPlan, most: int, budget: float | None) -> list[Shard]:
    """Split a plan, into no more shards than its lowest concurrency, since each needs one call in flight."""
    suite = plan.suite
    runtimes = [
        suite.subject.runtime,
        suite.yardstick.episodes.runtime,
        *(each.runtime for each in suite.yardstick.scorings.values()),
    ]
    limits = [settings.concurrency for runtime in runtimes for settings in _limits(runtime).values()]
    count = min(most, len(_alike(suite)), *limits)
    spent = sum(charge.cost for charge in charges_of(store, plan))
    return [
        Shard(plan.key, number, count, budget or suite.yardstick.budget, spent) for number in range(count)
    ]


def fill(store: Store, shard: Shard, is_repeat: bool) -> dict[str, int]:
    """Make the calls of one shard, and count them by purpose. Cases in error are left to the last step."""
    plan = on_this_worker(store, shard.plan)
    if shard.budget and is_repeat:
        return {}  # what is left of its share is unknown here, and the last step knows what is left in all
    whole = plan.suite
    part = replace(
        whole,
        subject=replace(whole.subject, runtime=_share(whole.subject.runtime, shard)),
        yardstick=whole.yardstick.with_each_scoring(
            lambda _, each: replace(each, runtime=_share(each.runtime, shard))
        ),
    ).on_cases(case for alike in _alike(whole)[shard.number :: shard.count] for case in alike)
    with Evaluator(store, budget=shard.budget and shard.budget / shard.count) as evaluator:
        try:
            run_async(evaluator.evaluate(part, plan.sample, run_id=run_id_of(whole, plan.sample)))
        except JudgeSwapped:
            raise EvalAssetsError(
                "The server has put another model behind the judge's name. Launch the run again."
            ) from None
        return {purpose: count.made for purpose, count in evaluator.bill.calls.items()}


def budget_left(store: Store, plan: RunPlan, shard: Shard) -> float | None:
    """Work out what the last step may spend."""
    if shard.budget is None:
        return None
    charges = charges_of(store, plan)
    spent = sum(charge.cost for charge in charges) - shard.spent_before
    # A new budget lets its first call through, to learn the price that is known here.
    is_used_up = any(spent + charge.cost / charge.calls > shard.budget + 1e-12 for charge in charges)
    if is_used_up and run_async(derive(store, plan.suite, plan.sample)).tally.errors:
        raise RunStopped(budget_used_up(shard.budget, spent))
    return max(shard.budget - spent, NEXT_TO_NOTHING)


def charges_of(store: Store, plan: Plan) -> list[Spending]:
    """List what has been paid for a plan's run."""
    run_id = run_id_of(plan.suite, plan.sample)
    return [charge for charge in store.calls.spending() if charge.run_id == run_id]


def with_workers_bill(run: Run, paid: list[Spending]) -> Run:
    """Give a run that other processes made the bill of what they paid."""
    calls = {}
    for purpose, count in run.bill.calls.items():
        made = sum(charge.calls for charge in paid if charge.purpose == purpose and charge.activity == "run")
        calls[purpose] = CallCount(made, max(0, count.reused - made), count.tokens)
    full = total([run.bill.full, *(charge.dollars for charge in paid if charge.activity != "run")])
    return replace(run, bill=Bill(total(charge.dollars for charge in paid), full, calls))


def _alike(suite: Suite) -> list[list[Case]]:
    """Cases with one input may share a call, which two shards would both pay for."""
    groups: dict[str, list[Case]] = {}
    for case in sorted(suite.yardstick.golden.cases, key=lambda case: case.id):
        groups.setdefault(canonical_json([case.input, case.vars]), []).append(case)
    return list(groups.values())


def _limits(runtime: Runtime) -> dict[str, ModelConfig | TargetConfig]:
    """The settings whose `concurrency` the shards share. A local model's is a batch size, for each machine."""
    limits: dict[str, ModelConfig | TargetConfig] = {}
    if runtime.model and not runtime.model.local:
        limits["model"] = runtime.model
    if runtime.target and runtime.target.kind not in ("model", "outputs"):
        limits["target"] = runtime.target
    return limits


def _share(runtime: Runtime, shard: Shard) -> Runtime:
    shares: dict[str, Any] = {}
    for name, settings in _limits(runtime).items():
        if settings.concurrency < shard.count:
            raise InputError(
                "This worker's evals.yaml has a lower `concurrency` than the others'. Make them equal."
            )
        share = len(range(shard.number, settings.concurrency, shard.count))
        shares[name] = settings.model_copy(update={"concurrency": share})
    return replace(runtime, **shares)
