"""What a call costs, and which refusals pass."""

import asyncio
import json

import pytest

from eval_assets.calls.pricing import Budget, Pricing
from eval_assets.core.answers import Usage
from eval_assets.core.errors import CallFailed
from eval_assets.core.settings import ModelConfig, Price
from eval_assets.providers.endpoints import CLOUD_URLS, OPENAI_URL
from eval_assets.providers.faults import ErrorReply, RateLimited
from eval_assets.providers.hosted import HostedChat
from eval_assets.providers.usage import read_bill
from eval_assets_tests.support.model_server import ModelServer, Reply
from eval_assets_tests.support.project import cases

SONNET = Pricing(model="claude-sonnet-4-5", endpoint="https://api.anthropic.com")
GPT = Pricing(model="gpt-5.5", endpoint=OPENAI_URL)
TOKENS = {"input_tokens": 1000, "output_tokens": 100}
WRITTEN = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}


def dollars(pricing, usage, **reply):
    return pricing.dollars(read_bill({"usage": usage, **reply})[0])


@pytest.mark.parametrize(
    ("pricing", "usage", "factor"),
    [
        (SONNET, WRITTEN, 1.25),
        (SONNET, WRITTEN | {"cache_creation": {"ephemeral_1h_input_tokens": 1000}}, 2),
        (Pricing(Price(input=2, output=4, cache_write=3)), WRITTEN, 1.5),
    ],
)
def test_a_cache_write_costs_more_than_plain_input(pricing, usage, factor):
    assert dollars(pricing, usage) == pytest.approx(factor * pricing.dollars(Usage(1000)))


def test_the_service_tier_sets_the_price():
    flex, usual, priority = (
        dollars(GPT, TOKENS, service_tier=tier) for tier in ("flex", "default", "priority")
    )
    assert flex < usual == dollars(GPT, TOKENS) < priority


@pytest.mark.parametrize(
    ("cloud", "model"),
    [("vertex", "google/gemini-2.5-pro"), ("bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0")],
)
def test_a_clouds_name_for_a_model_has_a_price(cloud, model):
    assert dollars(Pricing(model=model, endpoint=CLOUD_URLS[cloud]), TOKENS) > 0


def test_a_cost_that_the_server_states_counts_unless_the_model_has_a_price(project):
    project.server.reply = lambda request: Reply("Hi", usage={**TOKENS, "total_tokens": 1100, "cost": 0.5})
    project.golden(cases(1))
    project.configure(judge=None)
    project.run()
    project.model("bot", model="bot-2", price=None)
    project.run()
    rows = project.sql("SELECT known_spent FROM costs ORDER BY 1")
    assert [row["known_spent"] for row in rows] == pytest.approx([0.0012, 0.5])


@pytest.mark.parametrize(
    ("status", "headers", "error", "wait"),
    [
        (402, {"retry-after": "7"}, {}, 7),
        (429, {}, {"details": [{"violations": []}, {"retryDelay": "37s"}]}, 37),
        (529, {}, {"type": "overloaded_error"}, 0),
    ],
)
def test_a_busy_server_is_waited_for_as_a_rate_limit_is(status, headers, error, wait):
    failure = ErrorReply.read(status, headers, json.dumps({"error": error})).failure("It")
    assert (type(failure), failure.retry_after) == (RateLimited, wait)


def test_an_attempt_that_times_out_counts_against_the_budget():
    async def two_calls(url):
        budget = Budget(2.5)
        chat = HostedChat("bot", ModelConfig(model="m", base_url=url, timeout=0.05, retries=0))
        budget.pay("generation", 1)
        with pytest.raises(CallFailed, match="timeout"):
            async with budget.admit("generation", 1):
                await chat.complete([{"role": "user", "content": "Hi"}])
        await chat.aclose()
        async with budget.admit("generation", 1):
            pass

    with ModelServer(lambda request: Reply(delay=600)) as server, pytest.raises(CallFailed, match="used up"):
        asyncio.run(two_calls(server.url))
