"""A run in shards. They only fill the ledger, so the whole run then finds every call recorded."""

from dataclasses import dataclass, replace
from typing import Any, cast

from eval_assets.calls.cache import Bill, CallCount
from eval_assets.calls.pricing import budget_used_up
from eval_assets.core.answers import total
from eval_assets.core.cases import Case
from eval_assets.core.concurrency import run_async
from eval_assets.core.errors import EvalAssetsError, InputError, RunStopped
from eval_assets.core.hashing import canonical_json
from eval_assets.core.settings import ModelConfig, TargetConfig
from eval_assets.pipeline.planning import Connected, RunPlan, stored_plan
from eval_assets.project.opening import open_project
from eval_assets.project.suites import connections_of, read_suites
from eval_assets.runs.connections import Connections
from eval_assets.runs.evaluation import derive
from eval_assets.runs.evaluator import Evaluator
from eval_assets.runs.plans import Plan
from eval_assets.runs.requests import SampleRequest
from eval_assets.runs.run import Run
from eval_assets.runs.served_judges import JudgeSwapped, with_served_judge
from eval_assets.runs.subject import PARTS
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


def on_this_worker(store: Store, key: str) -> Connected[RunPlan]:
    """Open a plan with this machine's checkout, which must have the same tuple."""
    if store.plans.read(key) is None:
        raise InputError(OTHER_LEDGER)
    plan, project = stored_plan(store, key), open_project(store_folder=store.path)
    [suite] = read_suites(project, plan.suite.name)
    suite = suite.under(with_served_judge(store, suite.yardstick))
    if others := [part for part in PARTS if suite.versions[part] != plan.suite.versions[part]]:
        raise InputError(
            f'This worker\'s checkout, {project.workspace.root}, has another tuple of "{suite.name}": it '
            f"differs in {', '.join(others)}. Give every worker the files that the run was launched with."
        )
    return Connected(cast(RunPlan, plan), connections_of(project, suite))


def shards_of(store: Store, connected: Connected[RunPlan], most: int, budget: float | None) -> list[Shard]:
    """Split a plan."""
    plan, suite = connected.plan, connected.plan.suite
    count, spent = (
        count_for(plan.request, connected.connections, most),
        sum(charge.cost for charge in charges_of(store, plan)),
    )
    return [
        Shard(plan.key, number, count, budget or suite.yardstick.budget, spent) for number in range(count)
    ]


def count_for(request: SampleRequest, connections: Connections, most: int) -> int:
    """Allow no more shards than the lowest concurrency, since each needs one call in flight."""
    return min(
        most, len(_alike(request)), *(each.concurrency for each in connections.limited if _is_shared(each))
    )


def part_of(
    request: SampleRequest, connections: Connections, number: int, count: int
) -> tuple[SampleRequest, Connections]:
    """Give one shard's cases, and connections with its share of each concurrency."""

    def share(settings: Any) -> Any:
        if not _is_shared(settings):
            return settings
        if settings.concurrency < count:
            raise InputError(
                "This worker's evals.yaml has a lower `concurrency` than the others'. Make them equal."
            )
        return settings.model_copy(update={"concurrency": len(range(number, settings.concurrency, count))})

    cases = (case for alike in _alike(request)[number::count] for case in alike)
    return request.on(cases), connections.with_settings(share)


def fill(store: Store, shard: Shard, is_repeat: bool) -> dict[str, int]:
    """Make the calls of one shard, and count them by purpose. Cases in error are left to the last step."""
    connected = on_this_worker(store, shard.plan)
    if shard.budget and is_repeat:
        return {}  # what is left of its share is unknown here, and the last step knows what is left in all
    part, connections = part_of(connected.plan.request, connected.connections, shard.number, shard.count)
    with Evaluator(store, connections, budget=shard.budget and shard.budget / shard.count) as evaluator:
        try:
            run_async(evaluator.run(part))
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
    if is_used_up and run_async(derive(store, plan.request)).tally.errors:
        raise RunStopped(budget_used_up(shard.budget, spent))
    return max(shard.budget - spent, NEXT_TO_NOTHING)


def charges_of(store: Store, plan: Plan) -> list[Spending]:
    """List what has been paid for a plan's run."""
    run_id = plan.request.run_id
    return [charge for charge in store.calls.spending() if charge.run_id == run_id]


def with_workers_bill(run: Run, paid: list[Spending]) -> Run:
    """Give a run that other processes made the bill of what they paid."""
    calls = {}
    for purpose, count in run.bill.calls.items():
        made = sum(charge.calls for charge in paid if charge.purpose == purpose and charge.activity == "run")
        calls[purpose] = CallCount(made, max(0, count.reused - made), count.tokens)
    full = total([run.bill.full, *(charge.dollars for charge in paid if charge.activity != "run")])
    spent = total(charge.dollars for charge in paid)
    return replace(run, bill=replace(run.bill, spent=spent, full=full, calls=calls, saved=0.0))


def with_payments(bill: Bill, paid: list[Spending]) -> Bill:
    """Put what workers paid on the bill of a process that then found their calls recorded."""
    calls = {}
    for purpose, count in bill.calls.items():
        made = sum(charge.calls for charge in paid if charge.purpose == purpose)
        calls[purpose] = CallCount(count.made + made, max(0, count.reused - made), count.tokens)
    return replace(bill, spent=total([bill.spent, *(charge.dollars for charge in paid)]), calls=calls)


def _alike(request: SampleRequest) -> list[list[Case]]:
    """Cases with one input may share a call, which two shards would both pay for."""
    groups: dict[str, list[Case]] = {}
    for case in sorted(request.cases(), key=lambda case: case.id):
        groups.setdefault(canonical_json([case.input, case.vars]), []).append(case)
    return list(groups.values())


def _is_shared(settings: ModelConfig | TargetConfig) -> bool:
    """Whether shards share its `concurrency`. A local model's is a batch size, for each machine."""
    if isinstance(settings, ModelConfig):
        return not settings.local
    return settings.kind not in ("model", "outputs")
