"""`record_calls`: code keeps its own client, and its model calls are recorded, reused, priced and shown."""

import json
import sys

import httpx2
import openai
import pytest

from eval_assets.gate.latency_and_cost import LEAST_RISE
from eval_assets.targets.streams import chat_stream, response_stream
from eval_assets_tests.support.code_targets import PLAIN_CLIENT
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, number_of

KEY = "real-7f3a9b2c41d8e6"
APOLOGISING = """\
def answer(input):
    try:
        return {}
    except Exception:
        return "Sorry."
"""
OPENAI_AGENT = """\
from openai import OpenAI

client = OpenAI()

def answer(input):
    messages = [{"role": "user", "content": input}]
    vector = client.embeddings.create(model="embedder-1", input=input).data[0].embedding
    whole = client.chat.completions.create(model="bot-1", messages=messages).choices[0].message.content
    chunks = client.chat.completions.create(model="bot-1", messages=messages, stream=True)
    streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    response = client.responses.create(model="bot-1", input=input).output_text
    with client.responses.stream(model="bot-1", input=input) as events:
        deltas = "".join(e.delta for e in events if e.type == "response.output_text.delta")
    return " | ".join([str(vector), whole, streamed, response, deltas])
"""
RESPONSE = {
    "id": "resp_1",
    "object": "response",
    "status": "completed",
    "model": "bot-1",
    "output": [
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Let me see."}]},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "find", "arguments": '{"id": 7}'},
        {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "A  response.\n", "annotations": []}],
        },
    ],
    "usage": {"input_tokens": 100, "output_tokens": 10},
}


@pytest.fixture
def agent(project, monkeypatch):
    """Gives the project a code target with recorded calls, and no judge."""
    monkeypatch.setenv("BOT_KEY", KEY)
    project.model("bot", api_key_env="BOT_KEY", retries=0)

    def write(code, size=3, client=PLAIN_CLIENT, **settings):
        project.write("agent.py", client + code)
        project.golden(cases(size))
        kind = {} if "command" in settings else {"python": "agent:answer"}
        project.configure(judge=None, target={**kind, "record_calls": "bot", "concurrency": 2, **settings})

    return write


def test_a_commit_pays_only_for_the_requests_that_it_changes(project, agent):
    agent("def answer(input):\n    return ask(input)\n", size=10)
    project.start_from()
    first = project.run()
    assert (first["score"], project.calls) == (1, (10, 0))
    assert first["calls"]["generation"] == {"made": 10, "reused": 0, "tokens": 1100}
    assert first["cost"]["spent"] == pytest.approx(10 * 120e-6)
    for case in first["cases"]:  # two processes ran at once
        [call] = case["model_calls"]
        assert call["request"]["messages"][0]["content"] == f"question {case['id'][1:]}"
        assert (call["input_tokens"], call["cost"], case["cost"]) == (100, 120e-6, 120e-6)

    agent("def answer(question):\n    return ask(question)\n", size=10)
    assert (project.gate()["verdict"], project.calls) == ("pass", (0, 0))
    agent("def answer(input):\n    return ask(input + '?' * (input[-1] in '01'))\n", size=10)
    assert (project.gate()["verdict"], project.calls) == ("pass", (2, 0))


def test_a_pruned_store_replays_the_calls_and_their_bill_with_no_code(project, agent):
    agent("GREETING = ask('question 99')\ndef answer(input):\n    return ask(input)\n")
    first = project.run()
    assert project.calls == (4, 0)  # the import's call is made once, and is no case's
    assert [len(case["model_calls"]) for case in first["cases"]] == [1, 1, 1]
    (project.path / "agent.py").unlink()
    assert project.cli("prune", "--older-than", 0).code == 0
    again = project.cli("replay", first["run_id"], "--json").suite
    assert (again["cases"], again["cost"]["full"]) == (first["cases"], first["cost"]["full"])
    assert again["calls"]["generation"] == {"made": 0, "reused": 4, "tokens": 440}
    rows = project.sql("select case_id, step, api, request, output_tokens from model_calls order by 1")
    assert len(rows) == 3 and "question 2" in json.dumps(rows[2])


def test_openais_client_gets_all_three_apis_streamed_or_not(project, agent):
    def reply(request):
        if request.path == "/v1/embeddings":
            return Reply(json={"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 1000}})
        return Reply(json=RESPONSE) if request.path == "/v1/responses" else f"Take {project.server.calls()}."

    project.server.reply = reply
    project.model("embedder", model="embedder-1", price={"input": 0.1, "output": 0})
    agent(OPENAI_AGENT, size=1, client="", models=["embedder"])
    [case] = project.run()["cases"]
    # The second of two equal requests is not the first's replay.
    assert case["output"] == "[0.5] | Take 2. | Take 3. | A  response.\n | A  response.\n"
    assert case["cost"] == pytest.approx(100e-6 + 4 * 120e-6)
    assert case["model_calls"][0]["reply"]["data"] == [{"embedding": None}]
    agent(OPENAI_AGENT + "# edited\n", size=1, client="", models=["embedder"])
    assert (project.run()["cases"][0]["output"], project.calls) == (case["output"], (0, 0))


def client_that_gets(events):
    reply = httpx2.Response(200, text=events, headers={"content-type": "text/event-stream"})
    transport = httpx2.MockTransport(lambda request: reply)
    return openai.OpenAI(
        api_key="none", base_url="http://127.0.0.1/v1", http_client=httpx2.Client(transport=transport)
    )


def test_openais_client_puts_a_stream_together_into_the_recorded_reply():
    calls = [
        {"id": f"c{n}", "type": "function", "function": {"name": "find", "arguments": f'{{"id": {n}}}'}}
        for n in range(2)
    ]
    message = {"role": "assistant", "content": " Two  words\n", "tool_calls": calls}
    reply = {
        "id": "1",
        "choices": [{"message": message, "finish_reason": "tool_calls"}],
        "usage": {"total_tokens": 3},
    }
    with client_that_gets(chat_stream(reply, True)).chat.completions.stream(model="m", messages=[]) as stream:
        whole = stream.get_final_completion()
    [choice] = whole.choices
    assert (choice.message.content, choice.finish_reason) == (" Two  words\n", "tool_calls")
    assert [(c.id, c.function.arguments) for c in choice.message.tool_calls] == [
        ("c0", '{"id": 0}'),
        ("c1", '{"id": 1}'),
    ]
    assert whole.usage.total_tokens == 3
    with client_that_gets(response_stream(RESPONSE)).responses.stream(model="m", input="") as stream:
        snapshots = {event.type: getattr(event, "snapshot", None) for event in stream}
    assert snapshots["response.function_call_arguments.delta"] == '{"id": 7}'
    assert snapshots["response.output_text.delta"] == "A  response.\n"


def test_the_server_gets_the_key_and_a_command_never_does(project, agent, monkeypatch):
    monkeypatch.setenv("A_COPY", KEY)
    check = f"assert not any({KEY[::-1]!r}[::-1] in value for value in os.environ.values())\n"
    code = check + "print(ask(sys.stdin.read() or 'question 99'))\n"
    agent(code, command=[sys.executable, "agent.py"], setup=[sys.executable, "agent.py"])
    assert project.run()["score"] == 1
    assert [request.headers["authorization"] for request in project.server.requests] == [f"Bearer {KEY}"] * 4
    monkeypatch.delenv("BOT_KEY")
    monkeypatch.delenv("A_COPY")
    agent(code + "# edited\n", command=[sys.executable, "agent.py"])
    assert (project.run()["score"], project.calls) == (1, (0, 0))


def test_a_request_without_the_token_is_not_forwarded(project, agent):
    agent(APOLOGISING.format("ask(input, url=URL.rsplit('/', 2)[0] + '/guess/v1')"), size=1)
    run = project.run()
    assert (run["cases"][0]["output"], project.calls) == ("Sorry.", (0, 0))
    assert any("reached the recorder" in note for note in run["notes"])


@pytest.mark.parametrize(
    "fault", [Reply(status=500), Reply(status=400), Reply(raw="<html>"), Reply(drop=True)]
)
def test_a_fault_that_the_code_swallows_is_an_error_and_is_not_recorded(project, agent, fault):
    healthy = project.server.reply
    project.server.reply = lambda request: fault if number_of(request) == 1 else healthy(request)
    agent(APOLOGISING.format("ask(input)"))
    assert [case["status"] for case in project.run()["cases"]] == ["pass", "error", "pass"]
    project.server.reply = healthy
    assert (project.run()["score"], project.calls) == (1, (1, 0))


def test_a_bad_key_and_a_spent_budget_stop_the_run(project, agent):
    agent(APOLOGISING.format("ask(input)"), size=6)
    run = project.run("--budget", 0.0003)
    assert (run["counts"]["passed"], run["counts"]["failed"], project.calls) == (2, 0, (2, 0))
    assert "budget" in run["stopped"]
    project.server.reply = lambda request: Reply(status=401)
    run = project.run()
    assert (run["counts"]["failed"], "refused access" in run["stopped"]) == (0, True)


def test_a_fault_that_an_import_swallows_stops_the_run(project, agent):
    project.server.reply = lambda request: Reply(status=500)
    agent(APOLOGISING.format("ask(input)") + "answer('question 99')\n", size=1)
    assert "while the code was starting" in project.run()["stopped"]


def test_code_may_recover_from_a_rejected_request(project, agent):
    healthy = project.server.reply
    project.server.reply = lambda r: Reply(status=400, error="too long") if "!" in r.text else healthy(r)
    agent(APOLOGISING.format("ask(input + '!')").replace('"Sorry."', "ask(input)"), size=1)
    assert project.run()["score"] == 1


def test_only_declared_models_and_known_paths_are_forwarded(project, agent):
    agent(code := APOLOGISING.format("ask(input, model='dear-1')"), size=1)
    refused = project.cli("run")
    assert (refused.code, project.calls) == (2, (0, 0))
    assert '"dear-1"' in refused.err and "target.models" in refused.err
    agent(code, size=1, models=["dear-1"])
    [case] = project.run()["cases"]
    assert (case["status"], case["cost"]) == ("pass", None)  # the other model's price is not its price
    agent(APOLOGISING.format("post('files', model='bot-1')"), size=1)
    assert (project.run()["cases"][0]["status"], project.calls) == ("error", (0, 0))


def test_a_reused_call_counts_its_recorded_time(project, agent):
    project.server.reply = lambda request: Reply("item 0", delay=0.2)
    for edit in ("", "# edited\n"):
        agent("def answer(input):\n    return ask(input) + ask(input)\n" + edit, size=1)
        [case] = project.run()["cases"]
        assert case["latency"] >= sum(call["latency"] for call in case["model_calls"]) >= 0.4
    assert project.calls == (0, 0)


def test_the_code_gets_a_secret_in_a_reply_and_no_report_does(project, agent, monkeypatch):
    monkeypatch.setenv("CANARY_SECRET", secret := "canary-7f3a9b2c41d8")
    project.server.reply = lambda request: secret
    for edit in ("", "# edited\n"):
        agent("def answer(input):\n    return ask(input) == os.environ['CANARY_SECRET']\n" + edit, size=1)
        run = project.run()
        assert run["cases"][0]["output"] == "true" and secret not in json.dumps(run)
    assert project.calls == (0, 0)


def test_record_calls_needs_a_model_on_a_server(project, agent):
    agent("answer = ask\n", record_calls="nobody")
    assert "nobody" in project.cli("run").err
    project.models["small"] = {"local": "some/model"}
    agent("answer = ask\n", record_calls="small")
    assert "on a server" in project.cli("run").err


def test_each_turn_and_repeat_of_a_conversation_has_calls_of_its_own(project, agent):
    def reply(request):
        is_done = request.model == "customer-1" and "Take" in request.last and len(request.messages) > 4
        return "###STOP###" if is_done else f"Take {project.server.calls('bot-1')}."

    project.server.reply = reply
    project.model("customer", model="customer-1")
    for edit, calls in (("", 4), ("# edited\n", 0)):
        agent("def answer(input):\n    return ask('Hello.')\n" + edit)
        project.golden([{"id": "c", "input": "Hello.", "goal": "Chat.", "expected": "Take"}])
        project.configure(user={"model": "customer"}, repeats=2)
        [case] = project.run()["cases"]
        assert (case["status"], len(case["model_calls"]), project.server.calls("bot-1")) == ("pass", 2, calls)


def test_a_call_that_the_code_gave_up_on_during_a_retry_is_an_error_and_is_kept(project, agent):
    busy = Reply(status=429, headers={"retry-after": "1"})
    project.server.reply = lambda request: busy if project.server.calls() == 1 else "item 0"
    project.model("bot", retries=1)
    agent("import socket\nsocket.setdefaulttimeout(0.5)\n" + APOLOGISING.format("ask(input)"), size=1)
    assert "stopped waiting" in project.run()["cases"][0]["reason"]
    assert (project.run()["score"], project.calls) == (1, (0, 0))


FOUR_CALLS = """\
from concurrent.futures import ThreadPoolExecutor

def answer(input):
    with ThreadPoolExecutor({}) as threads:
        return " ".join(threads.map(ask, [f"{{input}}, part {{n}}" for n in range(4)]))
"""


def test_reused_calls_side_by_side_share_their_time_and_a_change_that_lines_them_up_is_held(
    project, agent, monkeypatch
):
    monkeypatch.setitem(LEAST_RISE, "latency", 0.5)
    project.server.reply = lambda request: Reply(f"item {number_of(request)}", delay=0.5)
    for edit in ("", "# edited\n"):
        agent(FOUR_CALLS.format(4) + edit, size=2)
        project.commit()
        case = project.run()["cases"][0]
    assert (case["latency"] < sum(call["latency"] for call in case["model_calls"]) / 2, project.calls) == (
        True,
        (0, 0),
    )
    project.branch("change")
    agent(FOUR_CALLS.format(1), size=2)
    gate = project.gate()
    assert (gate["verdict"], "latency rose" in gate["reasons"][0]) == ("review", True)


def test_an_answer_that_went_around_the_recorder_has_only_the_cost_that_it_states(project, agent):
    agent("def answer(input):\n    return {'output': input, 'cost': 0.5 if '1' in input else None}\n", size=2)
    assert [case["cost"] for case in project.run()["cases"]] == [None, 0.5]


@pytest.mark.parametrize(
    ("call", "half"),
    [
        ("ask(input)", Reply("item", finish_reason="out_of_memory")),
        (
            "str(post('responses', model='bot-1', input=input))",
            Reply(json=RESPONSE | {"status": "out_of_memory"}),
        ),
    ],
)
def test_code_never_gets_a_reply_that_ended_for_an_unknown_reason(project, agent, call, half):
    project.server.reply = lambda request: half
    agent(APOLOGISING.format(call), size=1)
    [case] = project.run()["cases"]
    assert (case["status"], "out_of_memory" in case["reason"]) == ("error", True)
