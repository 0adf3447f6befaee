import asyncio
import subprocess
import sys

import pytest

from eval_assets.core.answers import Answer, ToolCall, Usage
from eval_assets.core.errors import CallFailed, InputError, MissingKey, RunStopped
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.hosted import HostedChat
from eval_assets_tests.support.model_server import ModelServer, Reply

KEY = "sk-test-0123456789abcdef"
HELLO = [{"role": "user", "content": "Hello {{ name }} {# x"}]


@pytest.fixture
def server():
    with ModelServer(lambda request: "Hi") as server:
        yield server


def ask(server, reply=None, tools=None, **settings):
    if reply is not None:
        server.reply = lambda request: reply

    async def once():
        chat = HostedChat("bot", ModelConfig(**{"model": "m", "base_url": server.url, **settings}))
        try:
            return await chat.complete(HELLO, tools)
        finally:
            await chat.aclose()

    return asyncio.run(once())


def test_messages_and_params_are_sent_as_written_with_nothing_added(server):
    completion = ask(server, Reply("Hi", model="m-2025"), params={"top_k": 5, "stop": None})
    [request] = server.requests
    assert request.path == "/v1/chat/completions"
    assert request.body == {"model": "m", "messages": HELLO, "top_k": 5, "stop": None}
    assert (completion.answer, completion.usage, completion.model) == (Answer("Hi"), Usage(100, 10), "m-2025")
    assert completion.latency > 0


def test_tools_are_sent_and_their_calls_read_even_with_invalid_arguments(server):
    tools = [{"type": "function", "function": {"name": "refund"}}]
    written = [{"order": 7}, '{"order": ', "", '{"order": NaN}']
    reply = Reply(None, tool_calls=[{"name": "refund", "arguments": each} for each in written])
    read = [{"order": 7}, '{"order": ', {}, '{"order": NaN}']
    assert ask(server, reply, tools).answer == Answer(
        "", tool_calls=tuple(ToolCall("refund", a) for a in read)
    )
    assert server.requests[0].body["tools"] == tools


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (Reply(None), Answer("")),
        (Reply("Half", finish_reason="length"), Answer("Half", cut_off=True)),
        (
            Reply([{"type": "thinking", "text": "Hm"}, *({"type": "text", "text": t} for t in "ab")]),
            Answer("ab", thinking="Hm"),
        ),
        (Reply("a \ud83d b 😀"), Answer("a \ufffd b 😀")),
        (Reply(None, refusal="No."), Answer("No.", refused=True)),
        (Reply([{"type": "refusal", "refusal": "No."}]), Answer("No.", refused=True)),
        (Reply(json={"choices": [{"finish_reason": "content_filter"}]}), Answer("", refused=True)),
        (Reply(status=400, error={"code": "content_filter", "param": "prompt"}), Answer("", refused=True)),
        (
            Reply(status=400, error={"innererror": {"code": "ResponsibleAIPolicyViolation"}}),
            Answer("", refused=True),
        ),
        (Reply(status=400, error={"code": "invalid_prompt", "message": "flagged"}), Answer("", refused=True)),
    ],
)
def test_each_shape_of_reply_gives_its_answer(server, reply, answer):
    assert ask(server, reply).answer == answer


@pytest.mark.parametrize(
    ("details", "usage"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 1500}}, Usage(2000, 50, cached=1500)),
        ({"completion_tokens_details": {"reasoning_tokens": 40}}, Usage(2000, 50, reasoning=40)),
        (
            {"prompt_tokens_details": None, "completion_tokens_details": {"reasoning_tokens": None}},
            Usage(2000, 50),
        ),
        ({"total_tokens": 2300}, Usage(2000, 300)),
        ({"prompt_tokens": None}, None),
    ],
)
def test_usage_keeps_cached_and_reasoning_tokens_inside_their_totals(server, details, usage):
    assert (
        ask(server, Reply(usage={"prompt_tokens": 2000, "completion_tokens": 50, **details})).usage == usage
    )


def test_missing_usage_is_unknown_and_not_zero(server):
    assert ask(server, Reply("Hi", usage=None)).usage is None


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (Reply(status=400, error={"param": "temperature"}), InputError, "setting `temperature`"),
        (Reply(status=400, error="'temperature' is not supported."), InputError, "setting `temperature`"),
        (Reply(status=422, json={"detail": "Unexpected fields: {'max_tokens'}"}), InputError, "`max_tokens`"),
        (Reply(status=404, error={"code": "model_not_found"}), InputError, "Check `model`"),
        (Reply(status=400, error="Invalid model name passed in"), InputError, "Check `model`"),
        (Reply(status=401, error="Bad key"), RunStopped, "Bad key"),
        (Reply(status=403, raw="<h1>Forbidden</h1>"), RunStopped, "Forbidden"),
        (Reply(status=429, error={"type": "insufficient_quota"}), RunStopped, "no quota"),
        (Reply(status=400, error="Your credit balance is too low"), RunStopped, "no quota"),
        (Reply(status=400, error={"code": "context_length_exceeded"}), CallFailed, "HTTP 400"),
        (
            Reply(status=400, error={"param": "max_tokens", "message": "Past the maximum context length"}),
            CallFailed,
            "context length",
        ),
        (
            Reply(status=400, error={"code": "invalid_prompt", "message": "Malformed"}),
            CallFailed,
            "Malformed",
        ),
    ],
)
def test_a_lasting_error_is_named_and_not_retried(server, reply, error, words):
    with pytest.raises(error, match=words):
        ask(server, reply, params={"temperature": 0, "max_tokens": 9})
    assert server.calls("m") == 1


@pytest.mark.parametrize("params", [{"stream": True}, {"model": "other"}, {"messages": []}])
def test_params_that_would_replace_the_request_are_refused_before_any_call(server, params):
    with pytest.raises(InputError, match=next(iter(params))):
        ask(server, params=params)
    assert not server.requests


def test_openai_variables_reach_no_other_server_and_redirect_nothing(server, monkeypatch):
    for variable in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Private: {KEY}\nAuthorization: {KEY}")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/elsewhere")
    ask(server)
    [request] = server.requests
    assert request.path == "/v1/chat/completions"
    assert "authorization" not in request.headers
    assert KEY not in str(request.headers)


def test_the_named_key_headers_and_query_are_sent(server, monkeypatch):
    monkeypatch.setenv("BOT", f"{KEY}\n")
    monkeypatch.setenv("TEAM", "a&b=c")
    both = {"team": "${TEAM}"}
    ask(server, api_key_env="BOT", headers=both, query=both, base_url=f"{server.url}/?api-version=1")
    [request] = server.requests
    assert request.headers.getall("authorization") == [f"Bearer {KEY}"]
    assert request.headers["team"] == "a&b=c"
    assert (request.path, request.query) == ("/v1/chat/completions", {"api-version": "1", "team": "a&b=c"})


def test_a_query_keeps_its_empty_values(server):
    ask(server, base_url=f"{server.url}?flag=&a=1")
    assert server.requests[0].query == {"flag": "", "a": "1"}


def test_an_empty_key_is_missing_before_any_call(server, monkeypatch):
    monkeypatch.setenv("BOT", " ")
    with pytest.raises(MissingKey, match="BOT"):
        HostedChat("bot", ModelConfig(model="m", base_url=server.url, api_key_env="BOT")).require_key()
    with pytest.raises(MissingKey, match="BOT"):
        ask(server, api_key_env="BOT")
    assert not server.requests


def test_a_redirect_is_not_followed(server):
    with ModelServer(lambda request: "Hi") as other:
        with pytest.raises(InputError, match="redirects"):
            ask(server, Reply(status=307, headers={"Location": f"{other.url}/chat/completions"}))
        assert not other.requests


def test_an_echoed_key_reaches_no_message(server, monkeypatch):
    monkeypatch.setenv("BOT", KEY)
    settings = {"api_key_env": "BOT", "headers": {"X-Api-Key": "gate-0123456789"}, "retries": 0}
    echo = f"{KEY} gate-0123456789"
    for status in (200, 400, 401, 404, 500):
        with pytest.raises((CallFailed, InputError, RunStopped)) as raised:
            ask(server, Reply(status=status, error="x" * 385 + echo), **settings)
        assert "sk-test" not in str(raised.value)
        assert "[secret]" in str(raised.value)


def test_no_client_library_loads_before_the_first_call():
    script = """
import sys
from eval_assets.core.settings import ModelConfig
import eval_assets.defs.jobs
from eval_assets.providers.hosted import HostedChat
HostedChat("bot", ModelConfig(model="m", base_url="http://localhost/v1")).require_key()
print([name for name in ("openai", "aiohttp") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
