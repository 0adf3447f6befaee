"""Anthropic and Gemini by their own APIs, the clouds, and what the SDKs must not pick up."""

import asyncio
import json
import sys

import pytest
from pydantic import TypeAdapter

from eval_assets.core.answers import Answer, ToolCall, Usage
from eval_assets.core.errors import CallFailed, InputError, MissingKey, RunStopped
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.hosted import HostedChat
from eval_assets_tests.support.model_server import ModelServer, Reply
from eval_assets_tests.support.project import cases, help_desk
from eval_assets_tests.support.vendor_servers import SIGNATURE, AnthropicServer, GeminiServer

SERVERS = {"chat": ModelServer, "anthropic": AnthropicServer, "gemini": GeminiServer}
VENDORS = ["anthropic", "gemini"]
KEY = "made-up-0123456789abcdef"
HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": PARAMETERS}}]
CALL = Reply(None, [{"name": "find", "arguments": {"order_id": "K7"}}], thinking="Look it up.")


def converse(api, replies=("Hi",), messages=HELLO, tools=None, schema=None, **settings):
    """Ask, and give a result for each tool call. Gives the completions and the requests."""
    waiting = iter(replies)

    async def ask(url):
        chat = HostedChat("bot", ModelConfig(**{"model": "m", "api": api, "base_url": url, **settings}))
        try:
            history, found = list(messages), [await chat.complete(messages, tools, schema)]
            while found[-1].answer.tool_calls:
                message = json.loads(json.dumps(found[-1].message))
                result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "Sent"}
                history += [message, result]
                found.append(await chat.complete(history, tools, schema))
            return found
        finally:
            await chat.aclose()

    with SERVERS[api](lambda request: next(waiting)) as server:
        completions = asyncio.run(ask(server.url))
    for request in server.requests:
        check_with_sdk(api, {"model": "m", **request.body})
    return completions, server.requests


def check_with_sdk(api, body):
    if api == "anthropic":
        from anthropic.types import ToolParam

        TypeAdapter(list[ToolParam]).validate_python(body.get("tools", []))
    elif api == "gemini":
        from google.genai import types

        TypeAdapter(list[types.Content]).validate_json(json.dumps(body["contents"]))
        TypeAdapter(list[types.Tool]).validate_python(body.get("tools", []))
        types.GenerationConfig.model_validate(body.get("generationConfig", {}))


@pytest.mark.parametrize("api", VENDORS)
def test_a_target_and_a_judge_block_a_harmful_prompt_and_are_reused(project, api):
    with SERVERS[api](help_desk) as project.server:
        for name in ("bot", "grader"):
            project.model(name, api=api, base_url=project.server.url)
        project.start_from(cases(12))
        assert (project.run()["score"], project.calls) == (1, (12, 12))
        assert (project.run()["score"], project.calls) == (1, (0, 0))
        project.prompt("insult 0-10")
        assert project.gate()["verdict"] == "block"


@pytest.mark.parametrize("api", VENDORS)
def test_an_agent_uses_a_tool_and_talks_to_a_customer(project, api):
    def reply(request):
        if request.model == "customer":
            return "###STOP###"
        return "It is item 0." if "Sent" in json.dumps(request.body) else CALL

    with SERVERS[api](reply) as project.server:
        project.model("bot", api=api, base_url=project.server.url)
        project.model("customer", model="customer", api=api, base_url=project.server.url)
        project.golden(cases(1, goal="Find it.", tool_results={"find": "Sent"}))
        target = {**project.suite["target"], "tools": TOOLS, "run_tools": "mock"}
        project.configure(judge=None, target=target, user={"model": "customer"})
        assert (project.run()["score"], project.calls) == (1, (3, 0))
        assert SIGNATURE in json.dumps(project.server.requests[1].body)


def test_a_tool_that_the_server_runs_counts_in_checks_and_is_not_run_again(project):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "item"}}
    reply = {"content": [search, {"type": "text", "text": "It is item 0."}], "stop_reason": "end_turn"}
    project.server.reply = lambda request: Reply(json=reply)
    project.model("bot", api="anthropic")
    project.golden(cases(1, expected_tools=["web_search"]))
    target = {**project.suite["target"], "tools": TOOLS, "run_tools": "mock"}
    project.configure(judge=None, target=target)
    assert (project.run()["score"], project.calls) == (1, (1, 0))


@pytest.mark.parametrize("api", VENDORS)
def test_a_tool_call_is_read_with_its_thinking_and_usage(api):
    (first, _), _ = converse(api, [CALL, "Hi"], tools=TOOLS)
    assert first.answer == Answer("", (), (ToolCall("find", {"order_id": "K7"}),), thinking="Look it up.")
    assert (first.usage, first.model) == (Usage(100, 10), "m")


def test_anthropic_gets_its_signed_thinking_back_before_the_call():
    _, (_, request) = converse("anthropic", [CALL, "Hi"], tools=TOOLS)
    (thought, call), [result] = (message["content"] for message in request.body["messages"][1:])
    assert thought == {"type": "thinking", "thinking": "Look it up.", "signature": SIGNATURE}
    assert (result["tool_use_id"], result["content"]) == (call["id"], "Sent")


def test_anthropic_caches_a_system_prompt_once_it_comes_again():
    _, requests = converse("anthropic", [CALL, "Hi"], tools=TOOLS)
    assert ["cache_control" in request.body["system"][-1] for request in requests] == [False, True]


def test_gemini_takes_settings_as_its_sdk_does():
    params = {"temperature": 0, "max_output_tokens": 9, "safety_settings": []}
    _, [request] = converse("gemini", params=params)
    assert request.path == "/v1beta/models/m:generateContent"
    assert request.body == {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [{"role": "user", "parts": [{"text": "Hello"}]}],
        "generationConfig": {"temperature": 0, "maxOutputTokens": 9},
        "safetySettings": [],
    }


@pytest.mark.parametrize(("api", "field"), [("anthropic", "output_config"), ("gemini", "generationConfig")])
def test_a_schema_is_sent_until_the_server_rejects_it(api, field):
    _, requests = converse(api, [Reply(status=400), "Hi"], schema=PARAMETERS)
    assert ["order_id" in json.dumps(request.body.get(field)) for request in requests] == [True, False]


@pytest.mark.parametrize(("api", "kind"), [("anthropic", '"document"'), ("gemini", '"inlineData"')])
def test_a_pdf_is_sent_in_the_vendors_form(api, kind):
    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERg=="}}
    _, [request] = converse(api, messages=[{"role": "user", "content": [pdf]}])
    assert kind in json.dumps(request.body) and '"JVBERg=="' in json.dumps(request.body)


def test_a_part_that_the_api_cannot_take_puts_the_case_in_error():
    sound = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    with pytest.raises(CallFailed, match="audio/wav"):
        converse("anthropic", messages=[{"role": "user", "content": [sound]}])


@pytest.mark.parametrize(
    ("api", "reply", "answer"),
    [
        ("anthropic", Reply("Hal", finish_reason="max_tokens"), Answer("Hal", cut_off=True)),
        ("anthropic", Reply(finish_reason="refusal"), Answer("", refused=True)),
        ("gemini", Reply(finish_reason="MAX_TOKENS"), Answer("", cut_off=True)),
        ("gemini", Reply(finish_reason="SAFETY"), Answer("", refused=True)),
        ("gemini", Reply(json={"promptFeedback": {"blockReason": "OTHER"}}), Answer("", refused=True)),
        ("gemini", Reply(finish_reason="MALFORMED_FUNCTION_CALL"), Answer("Again")),
        *((api, Reply(status=503), Answer("Again")) for api in VENDORS),
        *((api, Reply(drop=True), Answer("Again")) for api in VENDORS),
    ],
)
def test_an_unusual_reply_is_marked_or_tried_again(api, reply, answer):
    [completion], _ = converse(api, [reply, "Again"])
    assert completion.answer == answer


@pytest.mark.parametrize("api", SERVERS)
def test_an_sdk_makes_no_attempt_of_its_own(api):
    with pytest.raises(CallFailed, match="by attempt 1"):
        converse(api, [Reply(status=500), "Again"], retries=0)


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("anthropic", {"content": [{"type": "hologram"}], "stop_reason": "end_turn"}),
        ("gemini", {"candidates": [{"content": {"parts": [{"hologram": {}}]}}]}),
        ("chat", {"choices": [{"message": {"content": [{"type": "hologram"}]}}]}),
    ],
)
def test_a_reply_with_an_unknown_part_puts_the_case_in_error(api, body):
    with pytest.raises(CallFailed, match="hologram"):
        converse(api, [Reply(json=body)])


@pytest.mark.parametrize("fields", [{"reasoning_content": ""}, {"reasoning": "Look it up."}])
def test_reasoning_beside_a_tool_call_is_sent_back(fields):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    message = {"role": "assistant", "content": None, "tool_calls": [call], **fields}
    _, (_, request) = converse("chat", [Reply(json={"choices": [{"message": message}]}), "Hi"])
    assert request.messages[2] == message


def test_arguments_that_are_no_json_go_back_inside_an_object():
    _, (_, request) = converse("chat", [Reply(None, [{"name": "find", "arguments": '{"id": '}]), "Hi"])
    assert json.loads(request.messages[2]["tool_calls"][0]["function"]["arguments"]) == {"input": '{"id": '}


def test_a_model_that_takes_no_tools_by_chat_stops_the_run_and_names_the_cure():
    said = (
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
    )
    with pytest.raises(InputError, match="api: responses"):
        converse(
            "chat", [Reply(status=400, error={"message": said, "param": "reasoning_effort"})], tools=TOOLS
        )


def test_anthropics_usage_limit_stops_the_run():
    with pytest.raises(RunStopped, match="no quota"):
        converse("anthropic", [Reply(status=400, error="You have reached your specified API usage limits.")])


@pytest.mark.parametrize("api", SERVERS)
def test_nothing_from_the_environment_reaches_another_server(api, monkeypatch):
    for variable in (
        *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    with ModelServer(lambda request: "Wrong server") as other:
        for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(variable, other.url)
        for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
            monkeypatch.setenv(variable, f"X-Team: {KEY}\nAuthorization: {KEY}")
        _, [request] = converse(api)
    assert KEY not in str(request.headers)
    assert not any(name in request.headers for name in ("authorization", "x-api-key", "x-goog-api-key"))


@pytest.mark.parametrize(
    ("api", "cloud", "path", "header"),
    [
        ("anthropic", None, "/v1/messages", "x-api-key"),
        ("gemini", None, "/v1beta/models/m:generateContent", "x-goog-api-key"),
        ("anthropic", "bedrock", "/model/m/invoke", "authorization"),
        (
            "anthropic",
            "vertex",
            "/projects/p/locations/eu/publishers/anthropic/models/m:rawPredict",
            "authorization",
        ),
        (
            "gemini",
            "vertex",
            "/v1beta1/projects/p/locations/eu/publishers/google/models/m:generateContent",
            "authorization",
        ),
        ("anthropic", "azure", "/v1/messages", "x-api-key"),
        ("chat", "azure", "/v1/chat/completions", "api-key"),
    ],
)
def test_each_api_and_cloud_gets_its_path_and_its_key(api, cloud, path, header, monkeypatch):
    places = dict.fromkeys(["AWS_REGION", "CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"], "eu")
    projects = dict.fromkeys(["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"], "p")
    for variable, value in {"BOT_KEY": KEY, **places, **projects}.items():
        monkeypatch.setenv(variable, value)
    _, [request] = converse(api, cloud=cloud, api_key_env="BOT_KEY", query={"route": "a"})
    assert (request.path, request.query) == (path, {"route": "a"})
    assert [value.removeprefix("Bearer ") for value in request.headers.getall(header)] == [KEY]


@pytest.mark.parametrize(
    ("api", "variable"), [("anthropic", "ANTHROPIC_API_KEY"), ("gemini", "GEMINI_API_KEY")]
)
def test_the_makers_own_server_needs_its_key(api, variable, monkeypatch):
    monkeypatch.delenv(variable, raising=False)
    with pytest.raises(MissingKey, match=variable):
        HostedChat("bot", ModelConfig(model="m", api=api)).require_key()


@pytest.mark.parametrize(("api", "module"), [("anthropic", "anthropic"), ("gemini", "google.genai")])
def test_a_missing_sdk_names_its_extra(api, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"eval-assets\[{api}\]"):
        converse(api)
