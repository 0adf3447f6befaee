"""What a call costs, and the limit on what one command may spend. An unknown price is None, never 0."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from eval_assets.core.answers import Usage
from eval_assets.core.errors import CallFailed
from eval_assets.core.formatting import money
from eval_assets.core.settings import ModelConfig, Price
from eval_assets.providers.endpoints import CLOUD_URLS
from eval_assets.providers.retries import on_timeout

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


FREE = Price(input=0, output=0)

# Behind an unknown address, these makers' models still cost their list price. Open weights may cost anything.
CLOSED_MAKERS = ("openai", "anthropic", "google")
OPEN_WEIGHTS = ("oss", "gemma")


@dataclass(frozen=True)
class Pricing:
    """How one model's calls are priced: by the user's price, or else by the list price."""

    price: Price | None = None  # the user's own
    endpoint: str | None = None
    model: str | None = None
    concurrency: int = 8

    @classmethod
    def of(cls, config: ModelConfig | None, identity: dict[str, Any]) -> Self:
        """Take the pricing from a model's settings."""
        if config is None:
            return cls()
        price = config.price or (FREE if config.local else None)
        return cls(price, identity.get("endpoint"), config.model, config.concurrency)

    def dollars(self, usage: Usage | None, reported_model: str | None = None) -> float | None:
        """Return the cost of one call, or None if its price or usage is unknown."""
        if self.price is None:
            return list_price(self.endpoint, [reported_model, self.model], usage)
        if usage is None:
            return 0.0 if self.price == FREE else None
        price, cached = self.price, min(usage.cached, usage.input)
        cached_price = price.input if price.cached_input is None else price.cached_input
        surcharge = (
            0 if price.cache_write is None else usage.cache_written * (price.cache_write - price.input)
        )
        sent = (usage.input - cached) * price.input + cached * cached_price + surcharge
        return (sent + usage.output * price.output) / 1e6


def list_price(endpoint: str | None, models: Iterable[str | None], usage: Usage | None) -> float | None:
    """Return the list price of one call, by the first of the model ids that has one."""
    listings = (_listing(endpoint, model) for model in models if model)
    if usage is None or (listed := next(filter(None, listings), None)) is None:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=min(usage.cached, usage.input),
        cache_write_tokens=usage.cache_written,
        cache_write_1h_tokens=usage.cache_written_1h,
        output_tokens=usage.output,
    )
    context = {"service_tier": usage.tier, "speed": usage.tier} if usage.tier else None
    return float(listed.model.calc_price(tokens, listed.provider, price_context=context).total_price)


class Budget:
    """A limit in dollars, which admits a call only if the calls in flight leave room for it."""

    def __init__(self, dollars: float) -> None:
        self._dollars, self._spent = dollars, 0.0
        self._dearest: dict[str, float] = {}  # by purpose; what a call in flight is taken to cost
        self._in_flight: Counter[str] = Counter()
        self._slots: dict[str, asyncio.Semaphore] = {}
        self._changed = asyncio.Condition()
        self.refusal: str | None = None

    def pay(self, purpose: str, dollars: float | None) -> None:
        """Count a call's cost. An unknown cost closes the budget."""
        if dollars is None:
            self.refusal = (
                f"A budget cannot be kept, since a {purpose} call has no known price. Set a `price`."
            )
            return
        self._spent += dollars
        self._dearest[purpose] = max(dollars, self._dearest.get(purpose, 0))

    def forget_prices(self) -> None:
        """Learn anew what a call costs, before work on other models. What is spent stays spent."""
        self._dearest, self._slots = {}, {}

    @asynccontextmanager
    async def admit(self, purpose: str, concurrency: int) -> AsyncIterator[None]:
        """Wait until a call fits the budget, or raise CallFailed if it never will."""
        # Only as many as will be sent at once, so that each is weighed against what is known by then.
        async with self._slots.setdefault(purpose, asyncio.Semaphore(concurrency)):
            async with self._changed:
                await self._changed.wait_for(lambda: self._fits(purpose) or not self._in_flight.total())
                if not self._fits(purpose):
                    self.refusal = self.refusal or budget_used_up(self._dollars, self._spent)
                    raise CallFailed(self.refusal)
                self._in_flight[purpose] += 1
            watching = on_timeout.set(lambda: self.pay(purpose, self._dearest.get(purpose, 0)))
            try:
                yield
            finally:
                on_timeout.reset(watching)
                self._in_flight[purpose] -= 1
                async with self._changed:
                    self._changed.notify_all()

    def _fits(self, purpose: str) -> bool:
        if self.refusal:
            return False
        if any(count and name not in self._dearest for name, count in self._in_flight.items()):
            return False  # the first call of a kind goes alone, to learn its cost
        promised = sum(count * self._dearest[name] for name, count in self._in_flight.items() if count)
        return (
            self._spent < self._dollars
            and self._spent + promised + self._dearest.get(purpose, 0) <= self._dollars + 1e-12
        )


def budget_used_up(dollars: float, spent: float) -> str:
    """Say that a run has reached its budget."""
    cure = "Run again to go on from the calls that were kept."
    return f"The budget of {money(dollars)} is used up, at {money(spent)}. {cure}"


@cache
def _listing(endpoint: str | None, model: str) -> "PriceCalculation | None":
    import genai_prices

    some = genai_prices.Usage(input_tokens=1, output_tokens=1)
    with suppress(LookupError):
        if endpoint == CLOUD_URLS["bedrock"]:
            return genai_prices.calc_price(some, model, provider_id="aws")
        if endpoint:
            return genai_prices.calc_price(some, model, provider_api_url=endpoint)
    if model.startswith("google/"):  # as Vertex's OpenAI-compatible API names them
        return _listing(endpoint, model.removeprefix("google/"))
    with suppress(LookupError):
        found = genai_prices.calc_price(some, model)
        if found.provider.id in CLOSED_MAKERS and not any(word in model.lower() for word in OPEN_WEIGHTS):
            return found
    return None
