import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_assets.judge.rubric import Rubric
from eval_assets.judge.verdicts import Unreadable, read_grades
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, section, verdict

PLAIN = Rubric(instructions="Be right.")
CRITERIA = {
    "criteria": [
        {"name": "Correct", "description": "It is right.", "weight": 3},
        {"name": "Polite", "description": "It is kind."},
        {"name": "Short", "description": "It is brief."},
    ]
}


def judged(project, reply, output="item 0", context=(), **judge):
    project.server.reply = lambda request: reply
    project.golden(cases(1))
    project.write_jsonl("out.jsonl", [{"id": "c0", "output": output, "context": list(context)}])
    project.configure(target={"outputs": "out.jsonl"}, judge={**project.suite["judge"], **judge})
    return project.run()["cases"][0]


def by_criterion(**verdicts):
    return json.dumps({"criteria": [{"name": n, "reason": "so", "verdict": v} for n, v in verdicts.items()]})


@pytest.mark.parametrize(
    "reply",
    [
        '<think>is it {"verdict":"fail"}?</think>{"reason":"ok","verdict":"pass"}',
        'is it {"verdict":"fail"}?</think>\n{"reason":"ok","verdict":"pass"}',
        '```json\n{"reason":"ok","verdict":"pass"}\n```',
        'Here: {"Reason": "has a } and\n<think>", "Verdict": " PASS"} Done.',
    ],
)
def test_a_verdict_is_read_past_thinking_and_fences(reply):
    assert read_grades(reply, [], PLAIN, None)[0]["score"] == 1


@pytest.mark.parametrize(
    "reply",
    [
        '<think>maybe {"verdict":"pass"}',
        '{"verdict":"pass"} or {"verdict":"fail"}',
        '{"verdict":"fail","verdict":"pass"}',
        '{"verdict":true}',
        '{"verdict":"pass or fail"}',
        '{"reason":"it shows", "example": {"verdict":"pass"}, "verdict": "fa',
    ],
)
def test_an_uncertain_reply_is_no_verdict(reply):
    with pytest.raises(Unreadable):
        read_grades(reply, [], PLAIN, None)


@given(st.text(), st.booleans())
def test_no_reason_can_change_the_verdict(reason, passed):
    assert read_grades(verdict(passed, reason + verdict(not passed)), [], PLAIN, None)[0]["score"] == passed


@given(st.text(), st.data())
def test_no_cut_off_reply_is_a_verdict(reason, data):
    whole = verdict(True, reason)
    with pytest.raises(Unreadable):
        read_grades(whole[: data.draw(st.integers(0, len(whole) - 1))], [], PLAIN, None)


@pytest.mark.parametrize(
    "reply", ["It looks fine to me.", '{"reason":"fine"}', Reply('{"reason":"fi', finish_reason="length")]
)
def test_an_unreadable_reply_is_asked_again_then_is_an_error_that_was_paid_for(project, reply):
    assert judged(project, reply)["status"] == "error"
    assert project.calls == (0, 3)
    assert project.sql("select round(spent, 6) as spent from runs") == [{"spent": 3 * 340 / 1e6}]


def test_a_reply_that_is_readable_the_second_time_counts(project):
    judged(project, "prose")
    replies = iter(["prose", verdict(False, "too curt")])
    project.server.reply = lambda request: next(replies)
    assert project.run()["cases"][0]["reason"] == "too curt"


@pytest.mark.parametrize(
    ("score", "status", "fraction"), [(5, "pass", 1), (3, "fail", 0.5), (1, "fail", 0), (6, "error", None)]
)
def test_a_scale_runs_from_1_to_its_top(project, score, status, fraction):
    result = judged(project, json.dumps({"reason": "so", "score": score}), scale=5)
    assert (result["status"], result["score"]) == (status, fraction)


def test_criteria_are_weighted_and_each_is_in_the_results(project):
    project.write_yaml("rubric.yaml", CRITERIA)
    result = judged(project, by_criterion(correct="pass", polite="fail", short="pass"), rubric="rubric.yaml")
    assert (result["score"], result["reason"]) == (0.8, "Polite: so")
    assert project.sql("select criterion from judgments where score = 0") == [{"criterion": "Polite"}]


def test_verdicts_for_fewer_criteria_than_the_rubric_has_are_an_error(project):
    project.write_yaml("rubric.yaml", CRITERIA)
    result = judged(project, by_criterion(Correct="pass", Polite="pass"), rubric="rubric.yaml")
    assert result["status"] == "error" and "Short" in result["reason"]


@pytest.mark.parametrize(("context", "status"), [([""], "fail"), ([], "fail"), (["It is item 0."], "pass")])
def test_groundedness_gives_no_free_pass_on_empty_context(project, context, status):
    assert judged(project, verdict(True), context=context, rubric="groundedness")["status"] == status


def test_the_judge_is_not_told_the_prompt_or_the_model(project):
    project.golden(cases(1))
    project.run()
    asked = project.server.requests[-1]
    assert (section(asked, "answer"), section(asked, "reference")) == ("It is item 0.", "item 0")
    assert "The answer is polite." in asked.text
    assert "Be helpful" not in asked.text and "bot-1" not in asked.text
