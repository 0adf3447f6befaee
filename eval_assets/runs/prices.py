"""What a call costs. An unknown price is None, never 0."""

from collections.abc import Iterable

from eval_assets.answers import Usage
from eval_assets.config.schema import Price
from eval_assets.runs.suite import Access

FREE = Price(input=0, output=0)


def price_of(access: Access) -> Price | None:
    if access.model is None:
        return None
    return access.model.price or (FREE if access.model.local else None)


def dollars(price: Price | None, usage: Usage | None) -> float | None:
    if price == FREE:
        return 0.0
    if price is None or usage is None:
        return None
    cached = min(usage.cached, usage.input)
    cached_price = price.input if price.cached_input is None else price.cached_input
    return ((usage.input - cached) * price.input + cached * cached_price + usage.output * price.output) / 1e6


def total(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    known = [amount for amount in listed if amount is not None]
    return round(sum(sorted(known), 0.0), 10) if len(known) == len(listed) else None
