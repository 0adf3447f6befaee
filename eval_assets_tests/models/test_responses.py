import asyncio
import json

import pytest
from openai.types.responses import ResponseOutputItem
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from eval_assets.core.answers import Answer, ToolCall, Usage
from eval_assets.core.errors import CallFailed, InputError, RunStopped
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.endpoints import hosted_identity
from eval_assets.providers.hosted import HostedChat
from eval_assets_tests.support.model_server import ModelServer, Reply
from eval_assets_tests.support.project import cases, verdict

HELLO = [{"role": "user", "content": "Hello"}]
FIND = {"name": "find", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}}
TOOLS = [{"type": "function", "function": FIND}]
SUMMARY = [{"type": "summary_text", "text": "Look it up."}]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "encrypted_content": "gAAA"}
CALL = {"type": "function_call", "call_id": "call_1", "name": "find", "arguments": '{"id":  "K7"}'}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "Tuesday"}
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 40},
    "output_tokens": 10,
    "output_tokens_details": {"reasoning_tokens": 6},
    "total_tokens": 110,
}
OUTPUT, REQUEST = TypeAdapter(list[ResponseOutputItem]), TypeAdapter(ResponseCreateParamsNonStreaming)


def said(text, refusal=False, **fields):
    part = {"type": "output_text", "text": text, "annotations": []}
    content = [{"type": "refusal", "refusal": text} if refusal else part]
    return dict(type="message", id="msg_1", role="assistant", status="completed", content=content, **fields)


def response(*output, **fields):
    OUTPUT.validate_python(output)
    body = {"status": "completed", "error": None, "model": "m-1", "output": output, "usage": USAGE}
    return Reply(json=body | fields)


def incomplete(reason, *output):
    return response(*output, status="incomplete", incomplete_details={"reason": reason})


def failed(code):
    return response(status="failed", error={"code": code, "message": "It went wrong."})


def converse(replies, messages=HELLO, then=(), tools=None, schema=None, path="", **settings):
    """Ask, and ask again with the reply and each message of `then`. Gives the completions and the bodies."""
    waiting = iter(replies)

    async def ask(url):
        chat = HostedChat("bot", ModelConfig(model="m", api="responses", base_url=url + path, **settings))
        try:
            history, found = list(messages), [await chat.complete(messages, tools, schema)]
            for message in then:
                history += [json.loads(json.dumps(found[-1].message)), message]
                found.append(await chat.complete(history, tools, schema))
            return found
        finally:
            await chat.aclose()

    with ModelServer(lambda request: next(waiting)) as server:
        completions = asyncio.run(ask(server.url))
    assert {request.path for request in server.requests} == {"/v1/responses"}
    for request in server.requests:
        list(REQUEST.validate_python(request.body).get("tools", ()))  # an Iterable is checked as it is read
    return completions, [request.body for request in server.requests]


def test_a_target_and_a_judge_run_on_the_responses_api_and_are_reused(project):
    def reply(request):
        if request.model == "grader-1":
            return response(said(verdict(True)), model="grader-1")
        return response(REASONING, said("It is item 0."), model="bot-1")

    project.golden(cases(2))
    project.run()
    project.server.reply = reply
    project.model("bot", api="responses")
    project.model("grader", api="responses", params={"text": {"verbosity": "low"}})
    run = project.run()
    assert (run["score"], project.calls[0]) == (0.5, 2)
    assert {(r.path, r.body["store"]) for r in project.server.requests} == {("/v1/responses", False)}
    text = next(r.body["text"] for r in project.server.requests if r.model == "grader-1")
    assert (text["verbosity"], text["format"]["type"], text["format"]["strict"]) == (
        "low",
        "json_schema",
        True,
    )
    assert [case["thinking"] for case in run["cases"]] == ["Look it up."] * 2
    project.run()
    assert project.calls == (0, 0)


def test_only_the_responses_api_changes_a_models_identity():
    chat = {"endpoint": "https://api.openai.com/v1", "model": "m", "params": {}}
    assert hosted_identity(ModelConfig(model="m", api="chat")) == chat
    typed = ModelConfig(model="m", api="responses", base_url="https://api.openai.com/v1/responses/")
    assert hosted_identity(typed) == {**chat, "api": "responses"}


def test_reasoning_goes_back_with_a_tools_result():
    output = [REASONING, said("One moment.", phase="commentary"), {**CALL, "id": "fc_1"}]
    (first, last), bodies = converse([response(*output), response(said("Hi"))], then=[RESULT], tools=TOOLS)
    assert bodies[0] == {
        "model": "m",
        "input": HELLO,
        "tools": [{"type": "function", **FIND, "strict": False}],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    assert first.answer == Answer(
        "One moment.", (), (ToolCall("find", {"id": "K7"}),), thinking="Look it up."
    )
    assert (first.usage, first.model) == (Usage(100, 10, 40, 6), "m-1")
    function = {"name": "find", "arguments": CALL["arguments"]}
    assert first.message["tool_calls"] == [{"id": "call_1", "type": "function", "function": function}]
    result = {"type": "function_call_output", "call_id": "call_1", "output": "Tuesday"}
    assert bodies[1]["input"] == [*HELLO, *output, result]
    assert last.message == {"role": "assistant", "content": "Hi"}


def test_reasoning_that_the_server_would_have_to_look_up_is_not_sent_back():
    first = response({**REASONING, "encrypted_content": None}, {**CALL, "id": "fc_1"})
    _, bodies = converse([first, response(said("Hi"))], then=[RESULT], tools=TOOLS)
    assert bodies[1]["input"][1:-1] == [CALL]


def test_a_model_that_does_not_reason_is_asked_for_its_reasoning_only_once():
    error = {"message": "Encrypted content is not supported with this model.", "param": "include"}
    replies = [Reply(status=400, error=error), response(CALL), response(said("Hi"))]
    _, bodies = converse(replies, then=[RESULT], tools=TOOLS)
    assert ["include" in body for body in bodies] == [True, False, False]


def test_params_win_over_what_is_added():
    params = {"store": True, "include": [], "text": {"format": {"type": "json_object"}}}
    _, [body] = converse(
        [response()], tools=TOOLS, schema={"type": "object"}, params=params, path="/responses"
    )
    assert {name: body[name] for name in params} == params


def test_a_server_that_rejects_a_schema_is_asked_without_one():
    rejected = Reply(status=400, error={"message": "Not supported.", "param": "text.format"})
    _, bodies = converse([rejected, response(said("1")), response()], then=HELLO, schema={"type": "object"})
    assert ["text" in body for body in bodies] == [True, False, False]


def test_images_and_custom_tools_are_translated():
    url = "data:image/png;base64,AAAA"
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": url}}]
    call = {"id": "call_1", "type": "custom", "custom": {"name": "sql", "input": "select 1"}}
    messages = [{"role": "user", "content": parts}, {"role": "assistant", "tool_calls": [call]}, RESULT]
    tools = [{"type": "custom", "custom": {"name": "sql"}}, {"type": "web_search"}]
    _, [body] = converse([response()], messages, tools=tools)
    assert body["tools"] == [{"type": "custom", "name": "sql"}, {"type": "web_search"}]
    image = {"type": "input_image", "image_url": url, "detail": "auto"}
    assert body["input"] == [
        {"role": "user", "content": [{"type": "input_text", "text": "Look"}, image]},
        {"type": "custom_tool_call", "call_id": "call_1", "name": "sql", "input": "select 1"},
        {"type": "custom_tool_call_output", "call_id": "call_1", "output": "Tuesday"},
    ]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (response(said("No.", refusal=True)), Answer("No.", refused=True)),
        (response(said("Hm.", phase="commentary"), said("Yes.")), Answer("Yes.", thinking="Hm.")),
        (incomplete("max_output_tokens", REASONING), Answer("", cut_off=True, thinking="Look it up.")),
        (incomplete("content_filter", said("So")), Answer("So", refused=True)),
        (failed("image_content_policy_violation"), Answer("", refused=True)),
    ],
)
def test_unusual_answers_are_marked(reply, answer):
    [completion], _ = converse([reply])
    assert completion.answer == answer


@pytest.mark.parametrize(
    "fault", [failed("server_error"), response(status="cancelled"), incomplete("out_of_memory", said("Hal"))]
)
def test_a_response_that_the_server_gave_up_is_tried_again(fault):
    [completion], _ = converse([fault, response(said("Hi"))])
    assert completion.answer.text == "Hi"


@pytest.mark.parametrize(
    ("reply", "params", "kind", "words"),
    [
        (failed("invalid_image"), {}, CallFailed, "rejected the case.*It went wrong"),
        (failed("insufficient_quota"), {}, RunStopped, "no quota left"),
        (Reply(status=404), {}, InputError, "has the `api`"),
        (Reply(status=400, error={"param": "max_tokens"}), {"max_tokens": 9}, InputError, "`max_tokens`"),
        (None, {"background": True}, InputError, "`background` cannot"),
    ],
)
def test_a_failure_names_its_cause(reply, params, kind, words):
    with pytest.raises(kind, match=words):
        converse([reply], params=params)
