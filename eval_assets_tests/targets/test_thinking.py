import json
import sys

import pytest

from eval_assets.core.answers import Answer
from eval_assets_tests.support.judges import with_labels
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, number_of, section, verdict

THOUGHT = "Canberra? No, the biggest city."
TAGGED = f"<think>{THOUGHT}</think> Sydney."
PARTS = [{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": "Sydney."}]


def message(**fields):
    return Reply(json={"choices": [{"message": {"content": "Sydney.", **fields}, "finish_reason": "stop"}]})


def run_on(project, replies, expected="Canberra", check="contains"):
    project.server.reply = lambda request: replies[number_of(request)]
    project.golden(cases(len(replies), expected=expected))
    project.configure(judge=None, checks=[{"type": check}])
    return project.run()


def seen(run):
    return [(case["status"], case["output"], case["thinking"]) for case in run["cases"]]


def test_a_right_answer_in_the_thinking_alone_fails(project):
    replies = [
        TAGGED,
        f"\n<Thinking>\n{THOUGHT}\n</Thinking>\n\nSydney.",
        f"{THOUGHT}\n</think>\n\nSydney.",
        f"{THOUGHT} </think> Sydney.",
        f"Sydney. <think>{THOUGHT}</think>",
        f"<reasoning>{THOUGHT}</reasoning>Sydney.",
        f"<thought>{THOUGHT}</thought>Sydney.",
        f"[THINK]{THOUGHT}[/THINK]Sydney.",
        f"<|channel|>analysis<|message|>{THOUGHT}<|end|><|start|>assistant<|channel|>final<|message|>Sydney.",
        message(reasoning_content=THOUGHT),
        message(reasoning=THOUGHT, reasoning_details=[{"type": "reasoning.text", "text": THOUGHT}]),
        message(content=PARTS),
        message(content=[{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}, PARTS[1]]),
        message(content=[{"text": THOUGHT, "thought": True}, {"text": "Sydney."}]),
    ]
    assert seen(run_on(project, replies)) == [("fail", "Sydney.", THOUGHT)] * len(replies)
    assert project.sql("select distinct output, thinking from cases") == [
        {"output": "Sydney.", "thinking": THOUGHT}
    ]


def test_an_answer_equals_the_expected_text_without_its_thinking(project):
    replies = ["<think>The capital.</think> Canberra", "<think>\n\n</think>\n\nCanberra"]
    replies += ["<think>a</think><think>b</think>Canberra", "<think>End with </think>? Yes.</think>Canberra"]
    assert run_on(project, replies, check="equals")["score"] == 1


def test_thinking_with_no_end_is_an_empty_answer_that_was_cut_off(project):
    cut = {"message": {"content": None, "reasoning_content": THOUGHT}, "finish_reason": "length"}
    run = run_on(project, [f"<think>{THOUGHT}", Reply(json={"choices": [cut]})])
    assert seen(run) == [("fail", "", THOUGHT)] * 2 and run["cut_off"] == 2


def test_an_answer_that_speaks_of_the_tags_stays_whole(project):
    replies = [
        "Strip `<think>` and `</think>` first.",
        "Models put it between <think> and </think> tags.",
        "It looks like <think>...</think> in the reply.",
        "So:\n```\n<think>a</think>\n```",
        '{"tag": "<think>a</think>", "others": ["</think>"]}',
    ]
    assert seen(run_on(project, replies, "think")) == [("pass", reply, None) for reply in replies]


@pytest.mark.parametrize("kind", ["python", "command", "http", "outputs"])
def test_every_kind_of_target_has_its_thinking_kept_apart(project, kind):
    replies = [{"output": TAGGED}]
    if kind != "outputs":
        replies += [{"output": "Sydney.", "thinking": THOUGHT}, {"output": PARTS}]
    if kind in ("python", "http"):
        replies += [TAGGED, PARTS, {"role": "assistant", "content": "Sydney.", "reasoning_content": THOUGHT}]
    by_id = {f"c{n}": reply for n, reply in enumerate(replies)}
    project.server.reply = lambda request: Reply(json=by_id[request.body["id"]])
    project.write_jsonl("out.jsonl", [{"id": "c0", "output": TAGGED}])
    project.write(
        "bot.py",
        f"import json, os\ndef answer(input, id): return {by_id!r}[id]\n"
        "if __name__ == '__main__': print(json.dumps(answer('', os.environ['EVAL_CASE_ID'])))",
    )
    targets = {"python": "bot:answer", "command": [sys.executable, "bot.py"], "outputs": "out.jsonl"}
    project.golden(cases(len(replies), expected="Canberra"))
    project.configure(judge=None, target={kind: targets.get(kind, project.server.url)})
    assert seen(project.run()) == [("fail", "Sydney.", THOUGHT)] * len(replies)


def test_no_scorer_or_judge_sees_thinking_in_an_answer_or_a_label(project):
    project.server.reply = lambda request: TAGGED if request.model == "bot-1" else verdict(True)
    project.write("rules.py", "def score(input, expected, actual): return float(actual == 'Sydney.')")
    project.golden(cases(1, expected="Sydney"))
    project.configure(scorer="rules:score")
    with_labels(project, [{"input": "Capital?", "output": TAGGED, "label": "pass"}])
    assert project.run()["score"] == 1
    judged = [request for request in project.server.requests if request.model == "grader-1"]
    assert "Capital?" in {section(request, "request") for request in judged}
    assert all(section(request, "answer").startswith("Sydney.") for request in judged)
    assert not any(THOUGHT in request.text for request in judged)


def test_an_answer_that_was_recorded_before_thinking_was_known_is_reused_and_separated(project, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(Answer, "separated", lambda answer: answer)
        earlier.setattr("eval_assets.runs.yardstick.RULES_REVISION", 1)
        old = run_on(project, [TAGGED])
    assert seen(project.run()) == [("fail", "Sydney.", THOUGHT)] and project.calls == (0, 0)
    assert project.cli("replay", old["run_id"], "--json").suite["score"] == 1


def test_a_secret_in_the_thinking_is_masked(project, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-test-0123456789abcdef")
    run = run_on(project, [f"<think>Use {key} now</think>Canberra", message(reasoning=f"Use {key} now")])
    assert [case["thinking"] for case in run["cases"]] == ["Use [secret] now"] * 2
    assert key not in json.dumps(run)
