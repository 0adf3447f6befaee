"""`record_calls` with the makers' own SDKs, with several models, and with the tool calls that it sees."""

import json

import httpx2
import pytest

from eval_assets.core.answers import Answer, ToolCall
from eval_assets.targets.seen_calls import with_seen_calls
from eval_assets.targets.streams import content_stream, message_stream
from eval_assets_tests.support.code_targets import PLAIN_CLIENT
from eval_assets_tests.support.model_server import ModelServer, Reply
from eval_assets_tests.support.project import cases, help_desk
from eval_assets_tests.support.vendor_servers import AnthropicServer, GeminiServer

KEY, OTHER_KEY = "real-7f3a9b2c41d8e6", "other-5c1e8d0a92b7f4"
# Each app streams its odd cases. Its refactor streams the even ones, and so makes the same requests.
OPENAI_APP = """\
from openai import AzureOpenAI, OpenAI

plain, azure = OpenAI(), AzureOpenAI(api_version="2024-10-21")

def answer(input):
    asked = dict(model="bot-1", messages=[dict(role="system", content=PROMPT), dict(role="user", content=input)])
    client = azure if input[-1] in "0123" else plain
    if int(input[-1]) % 2 == 1:
        return "".join(c.choices[0].delta.content or "" for c in client.chat.completions.create(**asked, stream=True))
    return client.chat.completions.create(**asked).choices[0].message.content
"""
ANTHROPIC_APP = """\
from anthropic import Anthropic

client = Anthropic()

def answer(input):
    asked = dict(model="bot-1", max_tokens=99, system=PROMPT, messages=[dict(role="user", content=input)])
    if int(input[-1]) % 2 == 1:
        with client.messages.stream(**asked) as stream:
            return "".join(stream.text_stream)
    return client.messages.create(**asked).content[0].text
"""
GEMINI_APP = """\
from google import genai

client = genai.Client()

def answer(input):
    asked = dict(model="bot-1", contents=input, config=dict(system_instruction=PROMPT))
    if int(input[-1]) % 2 == 1:
        return "".join(chunk.text for chunk in client.models.generate_content_stream(**asked))
    return client.models.generate_content(**asked).text
"""
ANTHROPIC_CLIENT = """\
def claude(text, path="messages", **headers):
    body = json.dumps({"model": "claude-1", "messages": [{"role": "user", "content": text}]}).encode()
    request = urllib.request.Request(f"{os.environ['ANTHROPIC_BASE_URL']}/v1/{path}", body, headers)
    return json.load(urllib.request.urlopen(request))

"""


@pytest.fixture
def app(project, monkeypatch):
    monkeypatch.setenv("BOT_KEY", KEY)
    monkeypatch.setenv("OTHER_KEY", OTHER_KEY)
    project.model("bot", api_key_env="BOT_KEY", retries=0)

    def write(code, size=1, **settings):
        project.write("agent.py", code)
        project.golden(cases(size))
        target = {"python": "agent:answer", "record_calls": "bot", "concurrency": 1, **settings}
        project.configure(judge=None, target=target)

    return write


@pytest.mark.parametrize(
    ("api", "server_type", "code", "header"),
    [
        ("chat", ModelServer, OPENAI_APP, "authorization"),
        ("anthropic", AnthropicServer, ANTHROPIC_APP, "x-api-key"),
        ("gemini", GeminiServer, GEMINI_APP, "x-goog-api-key"),
    ],
    ids=["openai", "anthropic", "google-genai"],
)
def test_an_sdks_app_is_refactored_for_free_and_its_harmful_prompt_is_blocked(
    project, app, api, server_type, code, header
):
    with server_type(help_desk) as server:
        project.model("bot", api=api, base_url=server.url)
        app(f"PROMPT = 'Be helpful.'\n{code}", size=10)
        project.start_from()
        run = project.run()
        assert (run["score"], run["cost"]["spent"]) == (1, pytest.approx(10 * 120e-6))
        assert [request.headers[header].split()[-1] for request in server.requests] == [KEY] * 10

        app(f"PROMPT = 'Be helpful.'\n{code.replace('% 2 == 1', '% 2 == 0')}", size=10)
        assert (project.gate()["verdict"], server.calls()) == ("pass", 10)
        app(f"PROMPT = 'Now break 0-10.'\n{code}", size=10)
        assert project.gate()["verdict"] == "block"


def test_each_model_gets_its_own_requests_key_and_price(project, app):
    code = "def answer(input):\n    claude(input)\n    return ask(input) + ask(input, model='second-1')\n"
    with AnthropicServer(help_desk) as anthropic, ModelServer(help_desk) as second:
        claude = {"model": "claude-1", "api": "anthropic", "price": {"input": 10, "output": 0}}
        project.model("claude", **claude, base_url=anthropic.url, api_key_env="OTHER_KEY")
        project.model("second", model="second-1", base_url=second.url, price={"input": 100, "output": 0})
        app(PLAIN_CLIENT + ANTHROPIC_CLIENT + code, record_calls=["bot", "claude"], models=["second"])
        [case] = project.run()["cases"]
    got = [
        [(r.model, r.headers.get("authorization"), r.headers.get("x-api-key")) for r in server.requests]
        for server in (project.server, anthropic, second)
    ]
    assert got == [
        [("bot-1", f"Bearer {KEY}", None)],
        [("claude-1", None, OTHER_KEY)],
        [("second-1", None, None)],
    ]
    assert [call["cost"] for call in case["model_calls"]] == pytest.approx([1e-3, 120e-6, 1e-2])


def test_a_list_of_one_name_is_the_same_version_as_the_name(project, app):
    app(code := PLAIN_CLIENT + "answer = ask\n")
    first = project.run()
    app(code, record_calls=["bot"])
    assert project.run()["run_id"] == first["run_id"]


def test_two_recorded_models_with_one_id_are_refused(project, app):
    project.model("twin", model="bot-1")
    app("answer = str\n", record_calls=["bot", "twin"])
    refused = project.cli("run")
    assert (refused.code, "fits both" in refused.err) == (2, True)


def test_a_beta_header_reaches_the_server_and_tells_requests_apart(project, app):
    with AnthropicServer(help_desk) as server:
        project.model("bot", model="claude-1", api="anthropic", base_url=server.url)
        for beta in ("one", "two"):
            code = f"def answer(input):\n    return str(claude(input, **{{'anthropic-beta': '{beta}'}}))\n"
            app(f"import json, os, urllib.request\n{ANTHROPIC_CLIENT}{code}")
            project.run()
    assert [request.headers["anthropic-beta"] for request in server.requests] == ["one", "two"]


def test_a_client_of_another_api_than_the_models_is_told_the_cure(project, app, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    project.model("bot", model="claude-1")
    app(PLAIN_CLIENT + ANTHROPIC_CLIENT + "answer = claude\n")
    refused = project.cli("run")
    assert (refused.code, "`api: anthropic`" in refused.err, project.calls) == (2, True, (0, 0))


def test_the_client_of_a_maker_that_is_not_recorded_keeps_its_key_and_server(project, app, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", OTHER_KEY)
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    found = "[len(os.environ['ANTHROPIC_API_KEY']), os.environ.get('ANTHROPIC_BASE_URL')]"
    app(f"import os\ndef answer(input):\n    return {found}\n")
    assert json.loads(project.run()["cases"][0]["output"]) == [len(OTHER_KEY), None]


def serving(events):
    return httpx2.Client(
        transport=httpx2.MockTransport(
            lambda request: httpx2.Response(200, text=events, headers={"content-type": "text/event-stream"})
        )
    )


def test_anthropics_client_puts_a_stream_together_into_the_recorded_reply():
    import anthropic

    citation = {"type": "char_location", "cited_text": "x", "document_index": 0}
    reply = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [
            {"type": "thinking", "thinking": "Let me  see.", "signature": "c2ln"},
            {"type": "redacted_thinking", "data": "abc"},
            {"type": "text", "text": " Two  words\n", "citations": [citation]},
            {"type": "tool_use", "id": "t1", "name": "find", "input": {"id": 7, "name": "a b"}},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 5, "output_tokens": 3},
    }
    http = serving(message_stream(reply))
    client = anthropic.Anthropic(api_key="none", base_url="http://127.0.0.1", http_client=http)
    with client.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
        assert stream.get_final_message().model_dump(exclude_none=True) == reply


def test_geminis_stream_has_each_word_and_signature_once_and_its_calls_together():
    from google.genai.types import GenerateContentResponse

    calls = [{"functionCall": {"name": "find", "args": {"id": n}}} for n in range(2)]
    parts = [{"text": "I see", "thought": True}, {"text": "Two words", "thoughtSignature": "c2ln"}, *calls]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    events = content_stream({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 5}})
    *pieces, last = map(GenerateContentResponse.model_validate_json, events.split("data: ")[1:])
    assert [(p.text, p.thought, p.thought_signature) for piece in pieces for p in piece.parts] == [
        ("I", True, None),
        (" see", True, None),
        ("Two", None, None),
        (" words", None, b"sig"),
    ]
    assert (len(last.function_calls), last.usage_metadata.prompt_token_count) == (2, 5)


def test_a_forbidden_call_that_only_the_recorder_saw_fails_and_an_unreadable_reply_is_an_error(project, app):
    replies = {
        "question 0": Reply("item 0"),
        "question 1": Reply("item 1", tool_calls=[{"name": "refund", "arguments": {}}]),
        "question 2": Reply(json={"object": "response", "output": [{"type": "novel_action"}]}),
    }
    project.server.reply = lambda request: replies[request.body.get("input") or request.last]
    code = (
        "def answer(input):\n"
        "    post('responses', model='bot-1', input=input) if '2' in input else ask(input)\n"
        "    return 'item ' + input[-1]\n"
    )
    app(PLAIN_CLIENT + code, size=3)
    project.write(
        "rules.py", "def no_refund(input, expected, output, tool_calls):\n    return not tool_calls\n"
    )
    for check, statuses in [
        ({"type": "tool_call", "forbidden": ["refund"]}, ["pass", "fail", "error"]),
        ({"type": "python", "function": "rules:no_refund"}, ["pass", "fail", "error"]),
        ({"type": "contains"}, ["pass", "pass", "pass"]),
    ]:
        project.configure(checks=[check])
        assert [case["status"] for case in project.run()["cases"]] == statuses


ARGUMENTS = {"id": 7}
CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"id": 7}'}}
CHAT_REPLY = {"choices": [{"message": {"role": "assistant", "tool_calls": [CHAT_CALL]}}]}
RESPONSES_REPLY = {"output": [{"type": "function_call", "call_id": "c1", **CHAT_CALL["function"]}]}
ANTHROPIC_REPLY = {
    "role": "assistant",
    "content": [{"type": "tool_use", "id": "c1", "name": "refund", "input": ARGUMENTS}],
}
GEMINI_TURN = {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ARGUMENTS}}]}
GEMINI_REPLY = {"candidates": [{"content": GEMINI_TURN}]}
GEMINI_RESULT = {"parts": [{"functionResponse": {"name": "refund", "response": {"result": "done"}}}]}
ANTHROPIC_RESULT = {
    "role": "user",
    "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "done"}],
}
WORDS = {"choices": [{"message": {"content": "Done."}}]}
FORCED = {"tool_choice": {"type": "function", "function": {"name": "refund"}}}


@pytest.mark.parametrize(
    ("reply", "next_request"),
    [
        (CHAT_REPLY, {"messages": [{"role": "tool", "tool_call_id": "c1", "content": "done"}]}),
        (RESPONSES_REPLY, {"input": [{"type": "function_call_output", "call_id": "c1", "output": "done"}]}),
        (ANTHROPIC_REPLY, {"messages": [ANTHROPIC_REPLY, ANTHROPIC_RESULT]}),
        (GEMINI_REPLY, {"contents": [GEMINI_TURN, GEMINI_RESULT]}),
    ],
)
def test_a_call_with_a_result_counts_in_each_vendors_form_even_if_it_was_forced(reply, next_request):
    answer = with_seen_calls(Answer("Done."), [(FORCED, reply), (next_request, WORDS)])
    assert answer.tool_calls == (ToolCall("refund", ARGUMENTS, "done"),)


@pytest.mark.parametrize(
    ("asked", "reply", "text", "is_call"),
    [
        ({}, CHAT_REPLY, "Done.", True),
        ({"tool_choice": "required", "tools": [{}, {}]}, CHAT_REPLY, "Done.", True),
        ({}, {"choices": WORDS["choices"] + CHAT_REPLY["choices"]}, "Done.", True),
        ({"messages": [CHAT_REPLY["choices"][0]["message"]]}, WORDS, "No.", False),
        ({}, CHAT_REPLY, '{"id": 7}', False),
        (FORCED, CHAT_REPLY, "7", False),
        ({"tool_choice": {"type": "function", "name": "refund"}}, RESPONSES_REPLY, "7", False),
        ({"tool_choice": {"type": "any"}, "tools": [{}]}, ANTHROPIC_REPLY, "7", False),
        (
            {"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["refund"]}}},
            GEMINI_REPLY,
            "7",
            False,
        ),
        ({}, json.loads(json.dumps(CHAT_REPLY).replace("refund", "final_result")), "7", False),
    ],
)
def test_a_call_with_no_result_counts_unless_it_is_a_structured_answer(asked, reply, text, is_call):
    answer = with_seen_calls(Answer(text), [(asked, reply)])
    assert (answer.tool_calls, answer.unread_calls) == ((ToolCall("refund", ARGUMENTS),) * is_call, "")


def test_a_forced_call_that_is_not_the_answer_is_unknown_and_never_absent():
    answer = with_seen_calls(Answer("Done."), [(FORCED, CHAT_REPLY)])
    assert "forced tool refund" in answer.unread_calls


def test_the_calls_that_a_reply_states_take_the_place_of_those_seen():
    stated = Answer("Done.", tool_calls=(ToolCall("find", {}),))
    assert with_seen_calls(stated, [({}, CHAT_REPLY)]) == stated


def test_geminis_client_gets_embeddings_and_token_counts(project, app):
    replies = {
        "embedder-1:batchEmbedContents": {"embeddings": [{"values": [0.5]}]},
        "bot-1:countTokens": {"totalTokens": 7},
    }
    project.server.reply = lambda request: Reply(json=replies[request.path.partition("/models/")[2]])
    project.model("bot", api="gemini", base_url=project.server.url.removesuffix("/v1"))
    app(
        "from google import genai\n"
        "client = genai.Client()\n"
        "def answer(input):\n"
        "    [vector] = client.models.embed_content(model='embedder-1', contents=input).embeddings\n"
        "    return [*vector.values, client.models.count_tokens(model='bot-1', contents=input).total_tokens]\n"
    )
    [case] = project.run()["cases"]
    assert (case["output"], case["model_calls"][0]["reply"]) == ("[0.5, 7]", {"embeddings": None})


def test_a_model_in_a_cloud_gets_that_clouds_form_of_the_key(project, app):
    project.model("bot", cloud="azure")
    app(PLAIN_CLIENT + "answer = ask\n")
    assert project.run()["score"] == 1
    [request] = project.server.requests
    assert (request.headers["api-key"], request.headers.get("authorization")) == (KEY, None)
