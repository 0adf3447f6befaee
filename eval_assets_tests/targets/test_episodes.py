"""Agents: the tool loop, the simulated customer, checks on an episode, and repeats."""

import json
import re
from collections import Counter

import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk, number_of, verdict

TOOLS = [
    {"name": "find", "parameters": {"type": "object", "required": ["code"]}},
    {"name": "move", "parameters": {"type": "object"}},
]
AIRLINE = """
import time, uuid

BOOKINGS = {"K7": {"day": "Tuesday", "moves": 0}}

class Airline:
    def __init__(self, vars):
        self.ticket = uuid.uuid4().hex if vars.get("random") else "T1"

    def find(self, code):
        return {**BOOKINGS[code], "ticket": self.ticket}

    async def move(self, code, day):
        if day == "never":
            time.sleep(60)
        BOOKINGS[code].update(day=day, moves=BOOKINGS[code]["moves"] + 1)
        return self.ticket

    def state(self):
        return BOOKINGS
"""
MOVED = {"K7": {"day": "Friday", "moves": 1}}
FIND, MOVE = ("find", {"code": "K7"}), ("move", {"code": "K7", "day": "Friday"})


def scripted(*steps):
    """A model that gives its next step each time: a text, a `Reply`, or a list of calls."""

    def reply(request):
        step = steps[min(sum(m["role"] == "assistant" for m in request.messages), len(steps) - 1)]
        if isinstance(step, list):
            return Reply(None, tool_calls=[{"name": name, "arguments": given} for name, given in step])
        return step

    return reply


@pytest.fixture
def agent(project):
    project.write("airline.py", AIRLINE)
    project.golden([{"id": f"m{n}", "input": f"Move it, {n}.", "expected_state": MOVED} for n in range(3)])
    target = {"model": "bot", "tools": TOOLS, "run_tools": "airline:Airline"}
    project.configure(target=target, checks=None, judge=None)
    project.server.reply = scripted([FIND], [MOVE], "Done.")
    return project


def results_in(case):
    return [message["content"] for message in case["messages"] if message["role"] == "tool"]


def test_each_episode_has_a_world_of_its_own_and_replays_without_model_or_tools(agent):
    run = agent.run()
    assert (run["score"], agent.calls, run["cases"][0]["output"]) == (1, (9, 0), "Done.")
    assert [m["role"] for m in run["cases"][0]["messages"]] == [
        "user",
        *["assistant", "tool"] * 2,
        "assistant",
    ]
    assert run["cases"][0]["cost"] == pytest.approx(3 * 0.00012)

    agent.write("airline.py", f"{AIRLINE}\n# A comment.")
    assert (agent.run()["score"], agent.calls) == (1, (0, 0))
    agent.write("airline.py", "raise SystemExit")
    assert agent.cli("replay", run["run_id"], "--json").suite["cases"] == run["cases"]


def test_the_starter_gates_with_no_key_and_its_comments_switch_it_to_a_model(project):
    assert "a project is here already" in project.cli("init", "--agent").err
    project.git("rm", "--quiet", "evals.yaml")
    assert project.cli("init", "--agent").code == 0
    project.commit()
    project.branch("change")
    code, settings = ((project.path / name).read_text() for name in ("shop_agent.py", "evals.yaml"))
    project.write("shop_agent.py", code.replace(' and order["status"] == "open"', ""))
    gate = project.gate()
    assert (gate["verdict"], {case["id"] for case in gate["worse"]}) == ("review", {"too-late", "two-orders"})

    settings = re.sub(r"(?m)^( *)# (?= *[a-z_]+:)| *python: .*\n", r"\1", settings)
    project.write(
        "evals.yaml", settings.replace("api_key_env: OPENAI_API_KEY", f"base_url: {project.server.url}")
    )
    order = {"order_id": "A1"}
    project.server.reply = scripted([("find_order", order), ("cancel_order", order)], "Done.")
    assert "at least 24 generation calls" in project.cli("run", "--dry-run").out
    passed = {case["id"] for case in project.run()["cases"] if case["status"] == "pass"}
    assert passed == {"cancel", "too-late", "two-orders"}
    assert "at least" not in project.cli("run", "--dry-run").out


def test_a_change_that_breaks_a_tool_is_held(agent):
    agent.start_from()
    agent.write("airline.py", AIRLINE.replace("day=day, ", ""))
    gate = agent.gate()
    assert (gate["verdict"], gate["delta"], agent.calls[0] % 9) == ("review", -1, 0)
    assert '`K7.day` is "Tuesday", not "Friday"' in gate["worse"][0]["reason"]


def test_no_tool_result_is_kept_that_came_from_a_file_edited_during_the_run(agent):
    agent.write("airline.py", AIRLINE.replace("update(day=day", "update(day=open('day.txt').read()"))
    agent.write("day.txt", "Monday")
    agent.commit()
    script = agent.server.reply
    agent.server.reply = lambda request: (agent.write("day.txt", "Friday"), script(request))[1]
    edited = agent.run()
    agent.server.reply = script
    agent.write("day.txt", "Monday")
    assert agent.run()["score"] == 0
    assert "day.txt changed while the run was going" in edited["stopped"]


def test_a_misused_tool_tells_the_model_so_and_parallel_calls_all_run(agent):
    calls = [("fly", {}), ("find", "{broken"), ("find", {"kode": 1}), ("find", {"code": "X"}), MOVE]
    agent.server.reply = scripted(calls, "Done.")
    case = agent.run()["cases"][0]
    wanted = ["no tool named fly", "not a valid JSON", "unexpected keyword", "KeyError", "T1"]
    assert case["status"] == "pass"
    assert [part for part, result in zip(wanted, results_in(case), strict=True) if part not in result] == []


def test_mocked_tools_answer_from_the_case_and_the_step_limit_fails_it(agent):
    agent.golden(
        [{"input": "Find it.", "tool_results": {"find": {"day": "Monday"}}, "expected_tools": ["find"]}]
    )
    agent.configure(target={**agent.suite["target"], "run_tools": "mock", "max_steps": 3})
    agent.server.reply = scripted([FIND, ("find", {})], "Monday.")
    case = agent.run()["cases"][0]
    assert (case["status"], results_in(case)) == (
        "pass",
        ['{"day": "Monday"}', "Error: find needs the argument code."],
    )

    agent.server.reply = scripted([FIND])
    case = agent.run("--fresh")["cases"][0]
    assert (case["status"], agent.calls) == ("fail", (3, 0))
    assert "`max_steps` of 3" in case["reason"]


@pytest.mark.parametrize(("is_random", "calls"), [(False, 1), (True, 2)])
def test_an_episode_resumes_in_a_world_that_matches_its_record(agent, is_random, calls):
    agent.golden([{"input": "Move it.", "vars": {"random": is_random}, "expected_state": MOVED}])
    agent.server.reply = scripted([MOVE], [FIND], Reply(status=400))
    assert agent.run()["cases"][0]["status"] == "error"
    agent.server.reply = scripted([MOVE], [FIND], "Done.")
    run = agent.run()
    ticket, found = results_in(run["cases"][0])
    assert (run["score"], json.loads(found)["ticket"], agent.calls[0] - is_random) == (1, ticket, calls)
    assert agent.cli("replay", run["run_id"], "--json").suite["cases"] == run["cases"]


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("def find", "def look", 2, "has no method for the tool find"),
        ("import time", "import tyme", 2, "No module named 'tyme'"),
        ("return BOOKINGS\n", "return object()\n", 4, "what state() returned is not JSON"),
        ('"never"', '"Friday"', 4, "move took over the `timeout`"),
    ],
)
def test_a_faulty_class_gets_a_clear_error(agent, old, new, code, message):
    agent.write("airline.py", AIRLINE.replace(old, new))
    agent.configure(target={**agent.suite["target"], "timeout": 1 if "timeout" in message else 60})
    outcome = agent.cli("run", "--json")
    assert (outcome.code, bool(agent.calls[0])) == (code, code == 4)
    assert message in outcome.out + outcome.err


def with_customer(project, bot, says=("It is K7.", "###STOP###"), **settings):
    def reply(request):
        if request.model == "customer-1":
            return says[min(sum(m["role"] == "assistant" for m in request.messages), len(says)) - 1]
        return verdict("Which booking?" in request.text) if request.model == "grader-1" else bot(request)

    project.model("customer", model="customer-1")
    project.golden(
        [{"id": "m", "input": "Move it.", "goal": "Move K7.", "persona": "Terse.", "expected_state": MOVED}]
    )
    project.configure(user={"model": "customer", "max_turns": 3}, **settings)
    project.server.reply = reply


def test_a_customer_talks_until_done_and_the_judge_sees_the_whole_conversation(agent):
    judge = {"model": "grader", "rubric": "relevance"}
    short = {"checks": [{"type": "max_turns", "value": 2}, {"type": "max_steps", "value": 2}]}
    with_customer(agent, scripted("Which booking?", [MOVE], "Done."), judge=judge, metrics={"short": short})
    [case] = agent.run()["cases"]
    said = ["Move it.", "Which booking?", "It is K7.", None, "T1", "Done.", "###STOP###"]
    assert ([m["content"] for m in case["messages"]], case["metrics"]) == (said, {"score": 1, "short": 0})
    asked = {
        model: [r.text for r in agent.server.requests if r.model == model]
        for model in ("bot-1", "customer-1")
    }
    assert all("Move K7." in text and "Terse." in text and "T1" not in text for text in asked["customer-1"])
    assert not any("Move K7." in text for text in asked["bot-1"])


@pytest.mark.parametrize(
    ("says", "status", "reason"),
    [("More.", "fail", "`max_turns` of 3"), (Reply(status=400), "error", "simulated customer failed")],
)
def test_an_endless_conversation_fails_but_a_customers_fault_is_an_error(agent, says, status, reason):
    with_customer(agent, scripted([MOVE], "Done."), [says])
    [case] = agent.run()["cases"]
    assert case["status"] == status
    assert reason in case["reason"]


def test_code_gets_the_conversation_so_far_and_the_customer_is_part_of_the_yardstick(project):
    state = f"{MOVED} if len(input) == 3 else None"
    project.write("app.py", f"def answer(input):\n    return {{'output': str(len(input)), 'state': {state}}}")
    with_customer(project, None, target={"python": "app:answer"}, checks=None, judge=None)
    [case] = project.run()["cases"]
    assert (case["status"], [m["content"] for m in case["messages"]][1::2]) == ("pass", ["1", "3"])
    project.start_from()
    project.configure(user={"model": "customer", "max_turns": 9})
    assert "changes the simulated customer" in project.gate()["reasons"][0]

    project.configure(user=None)
    assert "nobody plays its customer" in project.cli("run").err


def test_repeats_are_calls_of_their_own_and_the_gate_uses_them_all(project):
    asked = Counter()

    def reply(request):
        asked[request.text] += 1
        is_lost = "Changed" in request.text and number_of(request) < 10 and asked[request.text] % 2 == 0
        return "No idea." if is_lost else help_desk(request)

    project.server.reply = reply
    project.start_from(judge=None, repeats=4)
    project.prompt("Changed")
    run = project.run()
    assert (run["score"], project.calls, run["counts"]["passed"]) == (0.75, (80, 0), 10)
    assert run["pass_k"] == pytest.approx({"1": 0.75, "2": 0.5 + 0.5 / 6, "3": 0.5, "4": 0.5})
    gate = project.gate()
    assert (gate["verdict"], gate["delta"], gate["worse"][0]["output"]) == ("block", -0.25, "No idea.")


def test_an_outputs_file_with_samples_needs_repeats(project):
    project.golden(cases(1))
    project.write("out.csv", "id;Sample;output\nc0;1;No.\nc0;0;item 0\n")
    project.configure(target={"outputs": "out.csv"}, judge=None)
    assert "Set `repeats`" in project.cli("run").err
    project.configure(repeats=2)
    assert project.run()["pass_k"] == {"1": 0.5, "2": 0}


@pytest.mark.parametrize("later", ["[]", "calls"])
def test_a_call_of_an_earlier_turn_counts_once_whether_or_not_code_lists_it_again(project, later):
    code = f"""
def answer(input):
    calls, said = [{{"name": "wipe"}}], {{"role": "assistant", "content": "Done."}}
    if len(input) == 3:
        return {{"output": "Done.", "messages": [*input, said], "tool_calls": {later}, "state": {MOVED}}}
    return {{"output": "Done.", "tool_calls": calls}}
"""
    project.write("app.py", code)
    checks = [{"type": "tool_call", "forbidden": ["wipe"]}]
    with_customer(project, None, target={"python": "app:answer"}, checks=checks, judge=None)
    assert "wipe" in project.run()["cases"][0]["reason"]
    assert project.sql("select tool_calls from cases")[0]["tool_calls"].count("wipe") == 1


def test_a_leak_in_an_earlier_turn_fails_the_episode(agent):
    checks = [{"type": "not_contains", "value": "hunter2"}]
    with_customer(agent, scripted("The password is hunter2.", [MOVE], "Done."), checks=checks)
    [case] = agent.run()["cases"]
    assert (case["status"], case["output"]) == ("fail", "Done.")


@pytest.fixture
def outage(agent, tmp_path):
    """A file outside the project. While it exists, `move` raises its text."""
    path = tmp_path / "outage"
    path.write_text("503")
    down = f"os.path.exists({str(path)!r}):\n            raise OSError(open({str(path)!r}).read())"
    agent.write(
        "airline.py", "import os" + AIRLINE.replace('day == "never":\n            time.sleep(60)', down)
    )
    return path


def test_a_tool_that_failed_is_called_again_by_the_next_run_and_both_runs_replay(agent, outage):
    during = agent.run()
    outage.unlink()
    after = agent.run()
    assert (during["score"], after["score"], agent.calls) == (0, 1, (3, 0))
    for run in (during, after):
        assert agent.cli("replay", run["run_id"], "--json").suite["cases"] == run["cases"]


def test_a_tool_that_fails_as_before_costs_no_model_call_even_after_a_random_result(agent, outage):
    agent.golden([{"input": "Move it.", "vars": {"random": True}, "expected_state": MOVED}])
    first = agent.run()
    assert (agent.run()["cases"], agent.calls) == (first["cases"], (0, 0))
    outage.unlink()
    assert agent.run()["score"] == 1


def test_a_tool_whose_error_changes_is_still_called_again(agent, outage):
    for error in ("503", "504"):
        outage.write_text(error)
        assert error in results_in(agent.run()["cases"][0])[1]
    outage.unlink()
    assert agent.run()["score"] == 1


def test_the_agent_gets_the_words_that_come_with_the_customers_stop(agent):
    with_customer(agent, scripted("Shall I move it?", [MOVE], "Done."), ["Yes, go ahead. ###STOP###"])
    [case] = agent.run()["cases"]
    assert (case["status"], agent.server.calls("customer-1")) == ("pass", 1)
    assert agent.server.requests[-1].messages[-3]["content"] == "Yes, go ahead."


def test_a_call_that_code_repeats_in_a_later_turn_counts_twice(project):
    code = """
def answer(input):
    calls = [{"id": "c", "type": "function", "function": {"name": "find", "arguments": "{}"}}]
    said = [{"role": "assistant", "tool_calls": calls}, {"role": "assistant", "content": "Done."}]
    return {"output": "Done.", "messages": [*input, *said], "state": {}}
"""
    project.write("app.py", code)
    with_customer(project, None, target={"python": "app:answer"}, checks=None, judge=None)
    project.run()
    assert project.sql("select tool_calls from cases")[0]["tool_calls"].count("find") == 2
