import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk, number_of

FLAGGED = {"code": 403, "message": "No.", "metadata": {"reasons": ["violence"], "flagged_input": "question"}}


def test_a_filtered_case_is_refused_and_the_run_goes_on(project):
    finish = "content_filter: PROHIBITED_CONTENT"
    replies = [
        Reply(json={"choices": [{"index": 0, "finish_reason": finish}]}),
        Reply("It is", finish_reason="content_filter: RECITATION"),
        Reply(status=403, error=FLAGGED),
        Reply(error=FLAGGED),
        Reply(status=400, error="litellm.ContentPolicyViolationError: blocked"),
        "Gladly.",
    ]
    project.server.reply = lambda request: replies[number_of(request)]
    project.golden(cases(len(replies)))
    project.configure(judge=None, checks=[{"type": "no_refusal"}])
    assert [case["status"] for case in project.run()["cases"]] == ["fail"] * 5 + ["pass"]
    assert project.calls == (6, 0)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(status=422, error={"type": "budget_exceeded", "message": "Spent 11 of 10"}), "its budget"),
        (Reply(status=429, error={"type": "budget_exceeded"}), "its budget"),
        (Reply(error={"code": 402, "message": "Insufficient credits"}), "no quota"),
        (Reply(json={"choices": [{"finish_reason": "error", "error": {"code": 401}}]}), "refused access"),
    ],
)
def test_a_spent_budget_or_a_lasting_code_inside_a_200_stops_the_run_at_once(project, reply, words):
    project.server.reply = lambda request: reply
    project.model("bot", concurrency=1)
    outcome = project.cli("run")
    assert outcome.code == 4 and words in outcome.out + outcome.err and project.calls == (1, 0)


def test_a_code_inside_a_200_decides_whether_the_case_is_tried_again(project):
    faults = {0: Reply(error={"code": 502}), 1: Reply(error={"code": 400, "message": "Too long"})}
    project.server.reply = lambda request: faults.pop(number_of(request), None) or help_desk(request)
    project.golden(cases(2))
    project.configure(judge=None)
    first, second = project.run()["cases"]
    assert (first["status"], second["status"]) == ("pass", "error") and "HTTP 400" in second["reason"]
