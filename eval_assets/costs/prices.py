"""What a call costs. An unknown price is None, never 0."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from eval_assets.answers import Usage
from eval_assets.config.schema import ModelConfig, Price
from eval_assets.costs.list_prices import list_price

FREE = Price(input=0, output=0)


@dataclass(frozen=True)
class Tariff:
    price: Price | None = None  # the user's own
    endpoint: str | None = None
    model: str | None = None
    concurrency: int = 8

    @classmethod
    def of(cls, config: ModelConfig | None, identity: dict[str, Any]) -> "Tariff":
        if config is None:
            return cls()
        return cls(
            config.price or (FREE if config.local else None),
            identity.get("endpoint"),
            config.model,
            config.concurrency,
        )

    def dollars(self, usage: Usage | None, reported_model: str | None = None) -> float | None:
        if self.price is None:
            return list_price(self.endpoint, [reported_model, self.model], usage)
        if self.price == FREE:
            return 0.0
        if usage is None:
            return None
        price, cached = self.price, min(usage.cached, usage.input)
        cached_price = price.input if price.cached_input is None else price.cached_input
        return (
            (usage.input - cached) * price.input + cached * cached_price + usage.output * price.output
        ) / 1e6


def total(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    known = [amount for amount in listed if amount is not None]
    return round(sum(sorted(known), 0.0), 10) if len(known) == len(listed) else None
