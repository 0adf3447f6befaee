"""A gate's samples in shards. Workers only fill the ledger, and the gate goes on as it does in one process."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, cast
from uuid import uuid4

from eval_assets.calls.cache import Bill
from eval_assets.core.concurrency import run_async
from eval_assets.core.errors import EvalAssetsError, ExitCode, InputError, RunStopped
from eval_assets.core.secrets import Secrets
from eval_assets.core.settings import Frozen
from eval_assets.gate.plan import GatePlan
from eval_assets.git.commands import GitError, resolve_commit
from eval_assets.judge.grading import Judge
from eval_assets.pipeline import shards
from eval_assets.pipeline.planning import connect, stored_plan
from eval_assets.project.opening import working_tree
from eval_assets.runs.connections import Connections
from eval_assets.runs.evaluation import derive, score_request
from eval_assets.runs.evaluator import SPOT_CHECK, TIMED, Evaluator
from eval_assets.runs.plans import Plan
from eval_assets.runs.requests import SampleRequest
from eval_assets.runs.run import Run
from eval_assets.runs.served_judges import observe_judge
from eval_assets.store.calls import Spending
from eval_assets.store.store import Store

LEAST_CASES = 8  # fewer are answered here sooner than a worker can open its checkouts
POLL = 0.5  # seconds between a worker's looks at whether its order stands
# Timed sides must take turns on one machine, and the others need checkouts that only this process has.
OWN_WORK = (TIMED, SPOT_CHECK, "blame", "missing files")
COMMIT_IT = "Workers see only commits. Commit and push the change, and run `git fetch` on every worker."
SAME_MACHINES = "Give every worker the same installed packages, variables and shared files as this machine."


class WorkerRefused(EvalAssetsError):
    """A worker cannot open the gate. It is no InputError, which a gate would take for a fault of the base."""

    exit_code = ExitCode.BAD_INPUT


class Order(Frozen):
    """The cases of one sample that lack calls."""

    plan: str
    request: SampleRequest
    shards: int
    budget: float | None  # of all shards together


class Reply(Frozen):
    """How a shard ended."""

    refusal: str | None = None
    problem: str | None = None  # why it left calls to the gate's own process


Send = Callable[[str, int], Awaitable[Sequence[Reply]]]  # given an order's key and its number of shards


class ShardedEvaluator(Evaluator):
    """Has workers make the calls that a sample lacks, and then scores it here as any other."""

    def __init__(
        self, plan: Plan, most: int, send: Send, tell: Callable[[str], None], *arguments: Any, **limits: Any
    ) -> None:
        super().__init__(*arguments, **limits)
        self._plan, self._most, self._send, self._tell = plan, most, send, tell
        self._dollars: float | None = limits.get("budget")
        self._paid: list[Spending] = []
        self._told: set[str] = set()
        self._turn = asyncio.Lock()  # one sample at a time, since each takes the whole concurrency and budget

    @property
    def bill(self) -> Bill:
        """All that this evaluator and its workers have used and paid for."""
        return shards.with_payments(super().bill, self._paid)

    async def run(self, request: SampleRequest) -> Run:
        """Score what is asked for. Calls that the workers leave out are made here."""
        async with self._turn:
            order = await self._order(request)
            paid = await self._carry_out(order) if order else []
            run = await super().run(request)
            if order:
                self._observe_judges(run, order.request.case_ids or frozenset(), paid)
            return replace(run, bill=shards.with_payments(run.bill, paid))

    @asynccontextmanager
    async def judging(self, request: SampleRequest) -> AsyncIterator[Judge]:
        """Lend a judge, while no worker is asking it."""
        async with self._turn, super().judging(request) as judge:
            yield judge

    async def _order(self, request: SampleRequest) -> Order | None:
        """None where the workers could not make the calls, or where they are too few."""
        left = self._dollars and self._dollars - (self.bill.spent or 0)
        is_broke = bool(self.budget and (self.budget.refusal or not left or left < 0))
        if request.activity in OWN_WORK or is_broke or not self.connections.measures(request.suite.yardstick):
            return None
        answers, lacking = request.generates and self.connections.reaches(request.suite.subject), set[str]()
        with suppress(RunStopped):  # the sample itself will say that the time is up
            async with self._deadline.enforced():
                known = await derive(self.store, request)
            results = (r for scored in known.scorings.values() for r in scored.cases)
            lacking = {r.id for r in results if r.status == "error" and (answers or r.decided_by != "target")}
        if len(lacking) < LEAST_CASES:
            return None
        part = request.but(case_ids=frozenset(lacking), generates=answers)
        count = shards.count_for(part, self.connections, self._most)
        return Order(plan=self._plan.key, request=part, shards=count, budget=left)

    async def _carry_out(self, order: Order) -> list[Spending]:
        """What was paid is read from the ledger, since a worker that dies tells nothing."""
        key, replies = f"{order.plan}/shards/{uuid4().hex}", cast(Sequence[Reply], ())
        self.store.plans.keep(key, {"order": order.model_dump(mode="json", context=self.store)})
        earlier = set(self.store.calls.spending())
        with suppress(RunStopped):
            try:
                async with self._deadline.enforced():
                    replies = await self._send(key, order.shards)
            finally:  # in the ledger, where a worker cannot miss it as it can a broadcast
                self.store.plans.keep(key, {"order": None})
        account = order.request.account.run_id, order.request.activity
        paid = [
            e for e in self.store.calls.spending() if (e.run_id, e.activity) == account and e not in earlier
        ]
        self._paid += paid
        for each in paid if self.budget else ():
            assert self.budget
            for _ in range(each.calls):  # one by one, so that the budget learns what a call costs
                self.budget.pay(each.purpose, each.dollars and each.dollars / each.calls)
        for reply in replies:
            if reply.refusal:
                raise WorkerRefused(reply.refusal)
            if reply.problem and reply.problem not in self._told:
                self._told.add(reply.problem)
                self._tell(f"A worker left its shard to this process. {reply.problem}")
        return paid

    def _observe_judges(self, run: Run, case_ids: frozenset[str], paid: list[Spending]) -> None:
        """No worker does, since it sees only a part of the replies, and may die before it tells."""
        new = {each.model for each in paid if each.purpose == "judge"}
        for scored in run.scorings.values():
            results = (each for result in scored.cases if result.id in case_ids for each in result.each)
            heard = {call.model for r in results if r.judgment for call in r.judgment.calls if call.model}
            observe_judge(self.store, scored.metric.judge, heard & new)


async def _fill(evaluator: Evaluator, request: SampleRequest, key: str) -> str | None:
    """Make the calls for as long as the order stands, and say why they stopped early, if they did.

    The gate's process observes the judge, and exports what was spent.
    """
    store, connections = evaluator.store, evaluator.connections

    async def until_withdrawn() -> None:
        while (store.plans.read(key) or {}).get("order"):
            await asyncio.sleep(POLL)
        limit.reschedule(0)

    async with aclosing(connections), asyncio.timeout(None) as limit:
        watch = asyncio.create_task(until_withdrawn())
        try:
            return (await score_request(store, request, evaluator.calls_for(request), connections)).stopped
        finally:
            watch.cancel()


def fill(store: Store, key: str, number: int) -> Reply:
    """Make the calls of one shard of an order, on a worker."""
    if (stored := store.plans.read(key)) is None:
        return Reply(refusal=shards.OTHER_LEDGER)
    if stored["order"] is None:  # the gate no longer waits for it
        return Reply()
    order = Order.model_validate(stored["order"], context=store)
    if order.budget:
        if store.plans.read(f"{key}/{number}") is not None:
            return Reply()  # what a dead worker left of its share is unknown here, and the gate knows the sum
        store.plans.keep(f"{key}/{number}", {})
    with ExitStack() as checkouts:
        try:
            plan, whole = _connected(store, order, checkouts)
            part, connections = shards.part_of(order.request, whole, number, order.shards)
        except EvalAssetsError as error:
            return Reply(refusal=Secrets().scrub(str(error)))
        try:
            share = order.budget and order.budget / order.shards
            problem = run_async(
                _fill(Evaluator(store, connections, budget=share, began=plan.planned), part, key)
            )
        except TimeoutError:  # the order was withdrawn
            return Reply()
        except EvalAssetsError as error:  # if the gate meets it too, it knows what it means for the verdict
            return Reply(problem=Secrets().scrub(str(error)))
    return Reply(problem=Secrets().scrub(problem) if problem and not order.budget else None)


def _connected(store: Store, order: Order, checkouts: ExitStack) -> tuple[Plan, Connections]:
    """Connect the order's plan to this machine's checkouts of both sides."""
    plan, tree = cast(GatePlan, stored_plan(store, order.plan)), working_tree()
    commit = plan.origin.commit or "HEAD"
    for wanted in (plan.base_commit, commit):
        try:
            resolve_commit(tree.repository, wanted)
        except GitError:
            raise InputError(
                f"A worker's repository, {tree.repository}, lacks the commit {wanted[:12]}. "
                "Push it, and run `git fetch` on every worker."
            ) from None
    in_git = plan.but(origin=plan.origin.but(commit=commit, is_checkout=True))
    connections, suite = checkouts.enter_context(connect(store, in_git)).connections, order.request.suite
    if connections.measures(suite.yardstick) and (
        connections.reaches(suite.subject) or not order.request.generates
    ):
        return plan, connections
    raise InputError(
        f'A worker\'s checkout, {tree.root}, has another tuple of "{suite.name}". '
        f"{COMMIT_IT if plan.is_uncommitted else SAME_MACHINES}"
    )
