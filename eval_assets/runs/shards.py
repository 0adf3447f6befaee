"""A run in shards. They only fill the ledger, so the whole run then finds every call recorded."""

from dataclasses import dataclass, replace

from eval_assets.costs.prices import total
from eval_assets.errors import EvalAssetsError, InputError, RunStopped
from eval_assets.golden.cases import Case
from eval_assets.golden.versions import GoldenSet
from eval_assets.hashing import canonical_json
from eval_assets.judge.calibration import stored_calibration
from eval_assets.judge.served import JudgeSwapped
from eval_assets.reports.figures import money
from eval_assets.runs.engine import Engine
from eval_assets.runs.evaluation import Evaluation
from eval_assets.runs.plans import Plan
from eval_assets.runs.run import Run
from eval_assets.runs.suite import PARTS, Access, Suite, run_id_of
from eval_assets.runs.tab import Bill, CallCount
from eval_assets.session import Session
from eval_assets.store.calls import Spending
from eval_assets.store.store import Store

OTHER_LEDGER = "This worker has another ledger. Give every machine the same EVAL_ASSETS_DATABASE_URL."
NEXT_TO_NOTHING = 1e-9  # dollars; a budget of 0 would mean no limit


@dataclass(frozen=True)
class Shard:
    plan: str
    number: int
    count: int
    budget: float | None  # of all shards together
    spent_before: float  # on this run, when the shards were made


def shards_of(session: Session, plan: Plan, most: int, budget: float | None) -> list[Shard]:
    """No more than the lowest concurrency, since each shard needs one call in flight."""
    suite = live_suite(session, plan)
    limits = [_limit(suite.subject.access), _limit(suite.yardstick.access)]
    count = min(most, len(_alike(suite)), *filter(None, limits))
    spent = sum(charge.cost for charge in charges_of(session.store, run_id_of(suite, plan.sample)))
    return [Shard(plan.key, n, count, budget or suite.yardstick.budget, spent) for n in range(count)]


def live_suite(session: Session, plan: Plan) -> Suite:
    """The plan's suite as this machine's checkout has it."""
    suite = session.read(plan.suite)
    if others := [part for part in PARTS if suite.versions[part] != plan.versions[part]]:
        raise InputError(
            f'This worker\'s checkout, {session.workspace.root}, has another tuple of "{plan.suite}": it '
            f"differs in {', '.join(others)}. Give every worker the files that the run was launched with."
        )
    return suite


def fill(session: Session, shard: Shard, is_repeat: bool) -> dict[str, int]:
    """Make the calls of one shard, and count them by purpose."""
    plan = session.plan(shard.plan)
    whole = live_suite(session, plan)
    if shard.budget and is_repeat:
        return {}  # what is left of its share is unknown here, and the last step knows what is left in all
    cases = [case for alike in _alike(whole)[shard.number :: shard.count] for case in alike]
    part = replace(
        whole,
        subject=replace(whole.subject, access=_share(whole.subject.access, shard)),
        yardstick=replace(
            whole.yardstick,
            golden=GoldenSet.of(cases),
            access=_share(whole.yardstick.access, shard),
            budget=shard.budget and shard.budget / shard.count,
        ),
    )
    engine = session.engine
    engine.loop.wait(_evaluate(engine, part, plan, run_id_of(whole, plan.sample)))
    return {purpose: count.made for purpose, count in engine.bill(plan.suite).calls.items()}


def budget_left(session: Session, shard: Shard) -> float | None:
    """What the last step may spend. It too must have the plan's tuple."""
    plan, engine = session.plan(shard.plan), session.engine
    suite = live_suite(session, plan)
    if shard.budget is None:
        return None
    charges = charges_of(session.store, run_id_of(suite, plan.sample))
    spent = sum(charge.cost for charge in charges) - shard.spent_before
    # A new budget lets its first call through, to learn the price that is known here.
    is_used_up = any(spent + charge.cost / charge.calls > shard.budget + 1e-12 for charge in charges)
    if is_used_up and engine.loop.wait(engine.derive(suite, plan.sample)).tally.errors:
        raise RunStopped(
            f"The budget of {money(shard.budget)} is used up, at {money(spent)}. "
            "Run again to go on from the calls that were kept."
        )
    return max(shard.budget - spent, NEXT_TO_NOTHING)


def charges_of(store: Store, run_id: str) -> list[Spending]:
    return [charge for charge in store.calls.spending() if charge.run_id == run_id]


def report_elsewhere(session: Session, plan: Plan, earlier: list[Spending]) -> Run:
    """A run that other processes made, with what they paid on top of the `earlier` charges."""
    run = session.recorded(plan)
    new = [charge for charge in charges_of(session.store, run.run_id) if charge not in earlier]
    calls = {}
    for purpose, count in run.bill.calls.items():
        made = sum(c.calls for c in new if c.purpose == purpose and c.activity == "run")
        calls[purpose] = CallCount(made, max(0, count.reused - made), count.tokens)
    full = total([run.bill.full, *(charge.dollars for charge in new if charge.activity != "run")])
    return replace(
        run,
        bill=Bill(total(charge.dollars for charge in new), full, calls),
        calibration=stored_calibration(session.store.facts, plan.suite, plan.versions),
    )


async def _evaluate(engine: Engine, part: Suite, plan: Plan, run_id: str) -> None:
    """Cases in error are left to the last step, which tries them again and reports them."""
    engine.store.database.begin_work()
    tab = engine.tab(part, plan.sample, "run", run_id=run_id)
    await Evaluation(part, tab, engine.clients, None, {}).results(engine.deadline)
    try:
        engine.judges.observe(part.yardstick.judge, tab.judges_heard)
    except JudgeSwapped:
        raise EvalAssetsError(
            "The server has put another model behind the judge's name. Launch the run again."
        ) from None


def _alike(suite: Suite) -> list[list[Case]]:
    """Cases with one input may share a call, which two shards would both pay for."""
    groups: dict[str, list[Case]] = {}
    for case in sorted(suite.yardstick.golden.cases, key=lambda case: case.id):
        groups.setdefault(canonical_json([case.input, case.vars]), []).append(case)
    return list(groups.values())


def _limit(access: Access) -> int | None:
    """A local model's concurrency is a batch size, which each machine has to itself."""
    if access.model:
        return None if access.model.local else access.model.concurrency
    return access.target.concurrency if access.target and not access.target.outputs else None


def _share(access: Access, shard: Shard) -> Access:
    if (limit := _limit(access)) is None:
        return access
    if limit < shard.count:
        raise InputError(
            "This worker's evals.yaml has a lower `concurrency` than the others'. Make them equal."
        )
    share = {"concurrency": len(range(shard.number, limit, shard.count))}
    if access.model:
        return replace(access, model=access.model.model_copy(update=share))
    assert access.target
    return replace(access, target=access.target.model_copy(update=share))
