"""One run's calls: which it used, which it had to make, and what they cost."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from eval_assets.answers import Completion
from eval_assets.config.schema import Price
from eval_assets.errors import CallFailed
from eval_assets.hashing import digest
from eval_assets.runs.prices import dollars, total
from eval_assets.runs.recorder import Recorder
from eval_assets.runs.suite import Sample
from eval_assets.store.calls import Account, Call, Charge, Purpose

PAID: tuple[Purpose, ...] = ("generation", "judge")
Prices = Mapping[str, Price | None]  # by purpose


@dataclass(frozen=True)
class CallCount:
    made: int
    reused: int
    tokens: int  # of every call used, reused ones included


@dataclass(frozen=True)
class Bill:
    spent: float | None  # paid now
    full: float | None  # with nothing reused
    calls: dict[str, CallCount]  # by purpose


NOTHING = Bill(0.0, 0.0, dict.fromkeys(PAID, CallCount(0, 0, 0)))


class Tab:
    def __init__(
        self,
        recorder: Recorder,
        account: Account,
        sample: Sample,
        prices: Prices,
        before_calling: Callable[[], Awaitable[None]] | None,
        generate: bool = True,
    ) -> None:
        """With no `before_calling`, the tab only reads the ledger. Without `generate`, it only scores."""
        self._withheld = () if generate else ("generation", "retrieval")
        self._recorder, self._account, self._sample = recorder, account, sample
        self.prices, self._before_calling = prices, before_calling
        self._used: dict[Purpose, dict[str, Call]] = {purpose: {} for purpose in PAID}
        self._why_no_call: str | None = None
        self.keys: set[str] = set()  # of every call used, free ones too
        self._made: set[str] = set()
        self._charges: list[Charge] = []

    @property
    def may_call(self) -> bool:
        return self._before_calling is not None

    @property
    def judges_heard(self) -> set[str]:
        """The ids in the judge's replies that this tab paid for."""
        return {
            charge.call.model for charge in self._charges if charge.purpose == "judge" and charge.call.model
        }

    def stop_calling(self, why: str) -> None:
        self._before_calling, self._why_no_call = None, why

    async def once(
        self, purpose: Purpose, request: Any, make: Callable[[], Awaitable[Call]]
    ) -> tuple[str, Call]:
        """The key and the recorded answer of a request, which must hold all that shapes that answer."""
        sample = Sample() if purpose == "retrieval" else self._sample  # a search is not random
        key = digest(["call", 1, purpose, request, sample.number, sample.draw], 32)

        async def make_and_charge() -> tuple[Call, Charge | None]:
            if self._before_calling is None or purpose in self._withheld:
                raise CallFailed(self._why_no_call or f"The store has no {purpose} call for this case.")
            await self._before_calling()
            call = await make()
            self._made.add(key)
            return call, self._charge(purpose, call) if purpose in PAID else None

        call = await self._recorder.once(key, make_and_charge)
        self.keys.add(key)
        if purpose in PAID:
            self._used[purpose][key] = call
        return key, call

    async def charge(self, purpose: Purpose, call: Call) -> None:
        """Pay for a reply that is no answer."""
        await self._recorder.charge(self._charge(purpose, call))

    def priced(self, purpose: Purpose, result: Any, completion: Completion) -> Call:
        cost = (
            dollars(self.prices.get(purpose), completion.usage)
            if completion.cost is None
            else completion.cost
        )
        return Call(result, completion.model, completion.usage, cost, completion.latency)

    def bill(self, *others: "Tab") -> Bill:
        """Of this tab and the others together. A call that several used counts once."""
        tabs = (self, *others)
        made = {key for tab in tabs for key in tab._made}
        used = {p: {key: (call, tab) for tab in tabs for key, call in tab._used[p].items()} for p in PAID}

        def count(purpose: Purpose) -> CallCount:
            usages = [call.usage for call, _ in used[purpose].values() if call.usage]
            new = len(made & used[purpose].keys())
            return CallCount(
                new, len(used[purpose]) - new, sum(usage.input + usage.output for usage in usages)
            )

        return Bill(
            spent=total(charge.call.cost for tab in tabs for charge in tab._charges),
            full=total(tab._cost_today(p, call) for p in PAID for call, tab in used[p].values()),
            calls={purpose: count(purpose) for purpose in PAID},
        )

    def _charge(self, purpose: Purpose, call: Call) -> Charge:
        self._charges.append(Charge(self._account, purpose, call))
        return self._charges[-1]

    def _cost_today(self, purpose: Purpose, call: Call) -> float | None:
        cost = dollars(self.prices.get(purpose), call.usage)
        return call.cost if cost is None else cost
