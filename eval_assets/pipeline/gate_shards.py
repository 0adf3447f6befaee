"""A gate's samples in shards. Workers only fill the ledger, and the gate goes on as it does in one process."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, cast
from uuid import uuid4

from eval_assets.calls.cache import Bill, Sample
from eval_assets.core.cases import GoldenSet
from eval_assets.core.concurrency import run_async
from eval_assets.core.errors import EvalAssetsError, ExitCode, InputError, RunStopped
from eval_assets.core.secrets import Secrets
from eval_assets.core.settings import Frozen
from eval_assets.gate.plan import GatePlan
from eval_assets.git.commands import GitError, resolve_commit
from eval_assets.judge.grading import Judge
from eval_assets.pipeline import shards
from eval_assets.pipeline.planning import stored_plan
from eval_assets.project.changes import read_changes
from eval_assets.project.opening import project_at, working_tree
from eval_assets.runs.evaluation import derive, score_suite
from eval_assets.runs.evaluator import SPOT_CHECK, Evaluator
from eval_assets.runs.run import Run
from eval_assets.runs.served_judges import observe_judge
from eval_assets.runs.subject import PARTS, Subject
from eval_assets.runs.suite import Opponent, Suite, run_id_of
from eval_assets.runs.yardstick import SCORE, Yardstick
from eval_assets.store.calls import Spending
from eval_assets.store.store import Store

LEAST_CASES = 8  # fewer are answered here sooner than a worker can open its checkouts
POLL = 0.5  # seconds between a worker's looks at whether its order stands
TIMED = "latency and cost"  # the activity whose sides must take turns on one machine
COMMIT_IT = "Workers see only commits. Commit and push the change, and run `git fetch` on every worker."
SAME_MACHINES = "Give every worker the same installed packages, variables and shared files as this machine."


class WorkerRefused(EvalAssetsError):
    """A worker cannot open the gate. It is no InputError, which a gate would take for a fault of the base."""

    exit_code = ExitCode.BAD_INPUT


class Order(Frozen):
    """The cases of one sample that lack calls, in terms that a worker can look up in its own checkouts."""

    plan: str
    side: str | None  # None where only recorded answers are scored
    yardstick: str
    served: dict[str, str | None]  # the model behind each judge's name
    case_ids: list[str]
    versions: dict[str, str]  # of the suite on these cases
    opponent: dict[str, Any] | None
    sample: Sample
    activity: str
    run_id: str
    shards: int
    budget: float | None  # of all shards together
    began: datetime


class Reply(Frozen):
    """How a shard ended."""

    refusal: str | None = None
    problem: str | None = None  # why it left calls to the gate's own process


Send = Callable[[str, int], Awaitable[Sequence[Reply]]]  # given an order's key and its number of shards


class ShardedEvaluator(Evaluator):
    """Has workers make the calls that a sample lacks, and then scores it here as any other."""

    def __init__(
        self, plan: GatePlan, most: int, send: Send, tell: Callable[[str], None], store: Store, **limits: Any
    ) -> None:
        super().__init__(store, **limits)
        self._plan, self._most, self._send, self._tell = plan, most, send, tell
        self._dollars: float | None = limits.get("budget")
        self._paid: list[Spending] = []
        self._told: set[str] = set()
        self._turn = asyncio.Lock()  # one sample at a time, since each takes the whole concurrency and budget

    @property
    def bill(self) -> Bill:
        """All that this evaluator and its workers have used and paid for."""
        return shards.with_payments(super().bill, self._paid)

    async def evaluate(
        self,
        suite: Suite,
        sample: Sample,
        activity: str = "run",
        generate: bool = True,
        run_id: str | None = None,
    ) -> Run:
        """Score a suite. Calls that the workers leave out are made here."""
        async with self._turn:
            billed_to = run_id or run_id_of(suite, Sample(sample.number))
            order = await self._order(suite, sample, activity, generate, billed_to)
            paid = await self._carry_out(order) if order else []
            run = await super().evaluate(suite, sample, activity, generate, run_id)
            if order:
                self._observe_judges(run, {*order.case_ids}, paid)
            return replace(run, bill=shards.with_payments(run.bill, paid))

    @asynccontextmanager
    async def judging(
        self, suite: Suite, sample: Sample | None, activity: str, run_id: str | None = None
    ) -> AsyncIterator[Judge]:
        """Lend the suite's judge, while no worker is asking it."""
        async with self._turn, super().judging(suite, sample, activity, run_id) as judge:
            yield judge

    async def _order(
        self, suite: Suite, sample: Sample, activity: str, generate: bool, run_id: str
    ) -> Order | None:
        """None where the workers could not make the calls, or where they are too few."""
        answers = generate and suite.subject.runtime.is_live
        sides = _sides(self._plan).items()
        side = next((name for name, each in sides if answers and each.runtime is suite.subject.runtime), None)
        left = self._dollars and self._dollars - (self.bill.spent or 0)
        is_broke = bool(self._budget and (self._budget.refusal or not left or left < 0))
        if (
            activity in (TIMED, SPOT_CHECK)
            or is_broke
            or (answers and not side)
            or not suite.yardstick.runtime.is_live
        ):
            return None
        lacking = []
        with suppress(RunStopped):  # the sample itself will say that the time is up
            async with self._deadline.enforced():
                known = await derive(self._store, suite, sample)
            results = (r for scored in (known, *known.named_metrics.values()) for r in scored.cases)
            unscored = {
                r.id for r in results if r.status == "error" and (answers or r.decided_by != "target")
            }
            lacking = [case for case in suite.yardstick.golden.cases if case.id in unscored]
        if len(lacking) < LEAST_CASES:
            return None
        part, ids = suite.on_cases(lacking), [case.id for case in lacking]
        served = {name: each.judge.served for name, each in suite.yardstick.scorings.items() if each.judge}
        for name, yardstick in _yardsticks(self._plan).items():
            if _fitted(yardstick, served, ids).versions == part.yardstick.versions:
                return Order(
                    plan=self._plan.key, side=side, yardstick=name, served=served, case_ids=ids,
                    versions=part.versions, opponent=suite.opponent and suite.opponent.to_json(), sample=sample,
                    activity=activity, run_id=run_id, shards=shards.count_for(part, self._most), budget=left,
                    began=self._plan.planned,
                )  # fmt: skip
        return None

    async def _carry_out(self, order: Order) -> list[Spending]:
        """What was paid is read from the ledger, since a worker that dies tells nothing."""
        key, replies = f"{order.plan}/shards/{uuid4().hex}", cast(Sequence[Reply], ())
        self._store.plans.keep(key, {"order": order.model_dump(mode="json")})
        earlier = set(self._store.calls.spending())
        with suppress(RunStopped):
            try:
                async with self._deadline.enforced():
                    replies = await self._send(key, order.shards)
            finally:  # in the ledger, where a worker cannot miss it as it can a broadcast
                self._store.plans.keep(key, {"order": None})
        account = order.run_id, order.activity
        paid = [
            e for e in self._store.calls.spending() if (e.run_id, e.activity) == account and e not in earlier
        ]
        self._paid += paid
        for each in paid if self._budget else ():
            assert self._budget
            for _ in range(each.calls):  # one by one, so that the budget learns what a call costs
                self._budget.pay(each.purpose, each.dollars and each.dollars / each.calls)
        for reply in replies:
            if reply.refusal:
                raise WorkerRefused(reply.refusal)
            if reply.problem and reply.problem not in self._told:
                self._told.add(reply.problem)
                self._tell(f"A worker left its shard to this process. {reply.problem}")
        return paid

    def _observe_judges(self, run: Run, case_ids: set[str], paid: list[Spending]) -> None:
        """No worker does, since it sees only a part of the replies, and may die before it tells."""
        new = {each.model for each in paid if each.purpose == "judge"}
        for scored in {SCORE: run, **run.named_metrics}.values():
            results = (each for result in scored.cases if result.id in case_ids for each in result.each)
            heard = {call.model for r in results if r.judgment for call in r.judgment.calls if call.model}
            observe_judge(self._store.facts, scored.suite.yardstick.judge, heard & new)


class _Filler(Evaluator):
    """It only makes calls. The gate's process observes the judge, and exports what was spent."""

    async def fill(self, suite: Suite, key: str, order: Order) -> str | None:
        """Make the calls for as long as the order stands, and say why they stopped early, if they did."""
        calls = self._calls_for(suite, order.sample, order.activity, order.side is not None, order.run_id)
        async with aclosing(self), asyncio.timeout(None) as limit:
            watch = asyncio.create_task(self._until_withdrawn(key, limit))
            try:
                return (await score_suite(self._store, suite, order.sample, calls, self._clients)).stopped
            finally:
                watch.cancel()

    async def _until_withdrawn(self, key: str, limit: asyncio.Timeout) -> None:
        while (self._store.plans.read(key) or {}).get("order"):
            await asyncio.sleep(POLL)
        limit.reschedule(0)


def fill(store: Store, key: str, number: int) -> Reply:
    """Make the calls of one shard of an order, on a worker."""
    if (stored := store.plans.read(key)) is None:
        return Reply(refusal=shards.OTHER_LEDGER)
    if stored["order"] is None:  # the gate no longer waits for it
        return Reply()
    order = Order(**stored["order"])
    if order.budget:
        if store.plans.read(f"{key}/{number}") is not None:
            return Reply()  # what a dead worker left of its share is unknown here, and the gate knows the sum
        store.plans.keep(f"{key}/{number}", {})
    with ExitStack() as checkouts:
        try:
            part = shards.part_of(_opened(store, order, checkouts), number, order.shards)
        except EvalAssetsError as error:
            return Reply(refusal=Secrets().scrub(str(error)))
        try:
            evaluator = _Filler(store, budget=order.budget and order.budget / order.shards, began=order.began)
            problem = run_async(evaluator.fill(part, key, order))
        except TimeoutError:  # the order was withdrawn
            return Reply()
        except EvalAssetsError as error:  # if the gate meets it too, it knows what it means for the verdict
            return Reply(problem=Secrets().scrub(str(error)))
    return Reply(problem=Secrets().scrub(problem) if problem and not order.budget else None)


def _opened(store: Store, order: Order, checkouts: ExitStack) -> Suite:
    """The order's suite, from this machine's checkouts of both sides."""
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
    project = checkouts.enter_context(project_at(commit, store.path))
    [change] = read_changes(project, plan.base_commit, plan.suite.name, checkouts)
    base = change.live_base() if plan.baseline and change.base and change.subject else None
    live = plan.but(
        suite=change.measured, own=change.own, baseline=base and replace(change.measured, subject=base)
    )
    subject = _sides(live).get(order.side) if order.side else Subject.restore(store.snapshots, order.versions)
    yardstick, others = _yardsticks(live).get(order.yardstick), list(PARTS)
    if subject and yardstick:
        against = order.opponent and Opponent(
            **{**order.opponent, "subject": Subject.restore(store.snapshots, order.opponent["subject"])}
        )
        fitted = _fitted(yardstick, order.served, order.case_ids)
        suite = Suite(plan.suite.name, plan.suite.team, subject, fitted, against or None)
        if not (others := [part for part in PARTS if suite.versions[part] != order.versions[part]]):
            return suite
    raise InputError(
        f'A worker\'s checkout, {tree.root}, has another tuple of "{plan.suite.name}": it differs in '
        f"{', '.join(others)}. {change.problem or (COMMIT_IT if plan.is_uncommitted else SAME_MACHINES)}"
    )


def _sides(plan: GatePlan) -> dict[str, Subject]:
    suites = {"change": plan.suite, "base": plan.baseline, "own": plan.own}
    return {name: suite.subject for name, suite in suites.items() if suite}


def _yardsticks(plan: GatePlan) -> dict[str, Yardstick]:
    """Each that a gate may measure with, whole and for each of its scorings alone."""
    whole = {"base": plan.suite.yardstick}
    if plan.own:
        whole |= {"own": plan.own.yardstick, "new judge": whole["base"].with_judge_of(plan.own.yardstick)}
    return whole | {
        f"{name}/{metric}": each.of_metric(metric) for name, each in whole.items() for metric in each.scorings
    }


def _fitted(yardstick: Yardstick, served: dict[str, str | None], case_ids: list[str]) -> Yardstick:
    """On these cases, and with the judges that the server now serves."""
    cases = {case.id: case for case in yardstick.golden.cases}
    return replace(
        yardstick.with_each_scoring(
            lambda name, each: replace(
                each, judge=each.judge and replace(each.judge, served=served.get(name))
            )
        ),
        golden=GoldenSet.of(cases[each] for each in case_ids if each in cases),
    )
