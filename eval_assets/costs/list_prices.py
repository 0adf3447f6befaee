"""Providers' list prices, from the data that the genai-prices package carries. Nothing is fetched."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from eval_assets.answers import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Behind an unknown address, these makers' models still cost their list price. Open weights may cost anything.
CLOSED_MAKERS = ("openai", "anthropic", "google")
OPEN_WEIGHTS = ("oss", "gemma")


def list_price(endpoint: str | None, models: Iterable[str | None], usage: Usage | None) -> float | None:
    """Dollars for one call, by the first of the ids that has a price."""
    listed = (
        next(filter(None, (_listing(endpoint, model) for model in models if model)), None) if usage else None
    )
    if usage is None or listed is None:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input, cache_read_tokens=min(usage.cached, usage.input), output_tokens=usage.output
    )
    return float(listed.model.calc_price(tokens, listed.provider).total_price)


@cache
def _listing(endpoint: str | None, model: str) -> "PriceCalculation | None":
    import genai_prices

    some = genai_prices.Usage(input_tokens=1, output_tokens=1)
    with suppress(LookupError):
        if endpoint:
            return genai_prices.calc_price(some, model, provider_api_url=endpoint)
    with suppress(LookupError):
        found = genai_prices.calc_price(some, model)
        if found.provider.id in CLOSED_MAKERS and not any(word in model.lower() for word in OPEN_WEIGHTS):
            return found
    return None
