"""Reading token counts, under any vendor's names."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from eval_assets.core.answers import Usage

MOST_TOKENS = 2**31

# A dot leads into an object. Letter case and underscores do not count, so `inputTokens` is here too.
INPUT = ("prompt_tokens", "input_tokens", "prompt_token_count", "prompt_eval_count")
OUTPUT = ("completion_tokens", "output_tokens", "candidates_token_count", "eval_count")
TOTAL = ("total_tokens", "total_token_count")
CACHED = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_token_details.cache_read",
    "input_token_details.cache_read_tokens",
    "cache_read_input_tokens",
    "cached_content_token_count",
    "prompt_cache_hit_tokens",
    "cached_input_tokens",
    "cache_read_tokens",
    "cached_tokens",
)
REASONING = (
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_token_details.reasoning",
    "output_token_details.reasoning_tokens",
    "thoughts_token_count",
    "reasoning_tokens",
)
# Anthropic and Bedrock count these beside the input. A gateway that writes `prompt_tokens` has added them.
CACHE_BESIDE_INPUT = ("cache_read_input_tokens", "cache_creation_input_tokens", "cache_write_input_tokens")
CACHE_WRITTEN = (
    "cache_creation_input_tokens",
    "cache_write_input_tokens",
    "cache_write_tokens",
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "input_token_details.cache_creation",
    "input_token_details.cache_write_tokens",
)
CACHE_WRITTEN_1H = "cache_creation.ephemeral_1h_input_tokens"
STANDARD_TIERS = ("auto", "default", "standard", "on_demand")


def read_bill(reply: Mapping[str, Any]) -> tuple[Usage | None, float | None]:
    """Read the tokens of a server's whole reply, and the dollars if it states them, as OpenRouter does."""
    given, usage = reply.get("usage") or reply.get("usageMetadata"), None
    if not isinstance(given, dict):
        return None, None
    with suppress(ValueError):  # the answer is paid for, so it stands, at an unknown cost
        usage = read_usage({"service_tier": reply.get("service_tier"), **given})
    amounts: list[Any] = [given.get("cost")]
    if given.get("is_byok"):  # the maker bills the user's own key, and `cost` is only the gateway's fee
        amounts.append(_flattened(given).get(_folded("cost_details.upstream_inference_cost")))
    is_stated = all(type(amount) in (int, float) and 0 <= amount < math.inf for amount in amounts)
    return usage, float(sum(amounts)) if is_stated else None


def read_usage(usage: object) -> Usage | None:
    """Read one call's tokens. None means that they are unknown, and a malformed count is a ValueError."""
    if usage is None or usage == {}:
        return None
    given = _flattened(usage) if isinstance(usage, dict) else {}
    counts = {_NAMES[folded]: value for folded, value in given.items() if folded in _NAMES}
    if counts.keys().isdisjoint((*INPUT, *OUTPUT, *TOTAL)):
        raise ValueError("`usage` must be an object with `input_tokens` and `output_tokens`.")

    def count(*names: str) -> int:
        return _count(counts, *names) or 0

    def each(names: tuple[str, ...]) -> list[int]:
        return [count(name) for name in names if name in counts]

    prompt, output = _count(counts, *INPUT), _count(counts, *OUTPUT)
    if output is None and count("prompt_token_count") and count(*TOTAL):
        output = 0  # Gemini leaves out a count of 0
    if prompt is None or output is None:
        return None  # an unknown cost is not a cost of 0
    prompt += count("tool_use_prompt_token_count")
    if not count("prompt_tokens"):
        prompt += sum(each(CACHE_BESIDE_INPUT))
    reasoning = max(each(REASONING), default=0)
    if count("thoughts_token_count") or (reasoning > output and not count(*TOTAL)):
        output += reasoning
    output = max(output, count(*TOTAL) - prompt)  # some servers count reasoning in the total alone
    cached = min(max(each(CACHED), default=0), prompt)
    written = min(max(each(CACHE_WRITTEN), default=0), prompt - cached)
    for_an_hour = min(count(CACHE_WRITTEN_1H), written)
    return Usage(prompt, output, cached, min(reasoning, output), written, for_an_hour, _tier(given))


def _tier(given: dict[str, Any]) -> str:
    tier = "fast" if given.get("speed") == "fast" else given.get("servicetier")
    is_named = isinstance(tier, str) and tier.isidentifier()
    return str(tier).lower() if is_named and str(tier).lower() not in STANDARD_TIERS else ""


def _flattened(usage: dict[str, Any]) -> dict[str, Any]:
    counts = {_folded(name): value for name, value in usage.items()}
    for name, details in list(counts.items()):
        if isinstance(details, dict):
            prefix = "" if name == "billedunits" else f"{name}."  # Cohere's counts are one level down
            counts |= {prefix + _folded(detail): value for detail, value in details.items()}
    return counts


def _count(counts: dict[str, Any], *names: str) -> int | None:
    for name in names:
        if (value := counts.get(name)) is None:
            continue
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < MOST_TOKENS:
            raise ValueError(f"`{name}` must be a number of tokens, zero or more.")
        return int(value)
    return None


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


_NAMES = {
    _folded(name): name
    for name in (
        *INPUT,
        *OUTPUT,
        *TOTAL,
        *CACHED,
        *REASONING,
        *CACHE_WRITTEN,
        CACHE_WRITTEN_1H,
        "tool_use_prompt_token_count",
    )
}
