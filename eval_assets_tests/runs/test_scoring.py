import sys

import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk, section, verdict


def recorded(project, *outputs, **settings):
    """Score these answers to the first cases."""
    project.golden(cases(len(outputs)))
    project.write_jsonl("out.jsonl", [{"id": f"c{n}", "output": text} for n, text in enumerate(outputs)])
    project.configure(target={"outputs": "out.jsonl"}, **settings)
    return project.run()["cases"]


def test_a_settled_case_makes_no_judge_call_and_a_missed_one_does(project):
    results = recorded(project, "item 0", "the first", "rude", checks=[{"type": "equals", "settles": True}])
    assert [(r["status"], r["decided_by"]) for r in results] == [
        ("pass", "checks"),
        ("pass", "judge"),
        ("fail", "judge"),
    ]
    assert project.calls == (0, 2)


def test_a_settling_check_does_not_outweigh_a_failed_one(project):
    checks = [{"type": "contains", "settles": True}, {"type": "max_length", "value": 3}]
    [result] = recorded(project, "item 0", checks=checks)
    assert (result["score"], project.calls) == (0, (0, 0))
    assert result["reason"].startswith("max_length")


def test_a_missed_settling_check_fails_where_there_is_no_judge(project):
    [result] = recorded(project, "other", checks=[{"type": "equals", "settles": True}], judge=None)
    assert result["status"] == "fail"


def test_a_scorer_grades_and_the_passing_score_decides(project):
    results = recorded(
        project, "item 0", "item", "no", checks=None, judge=None, scorer="token_f1", passing_score=0.7
    )
    assert [(r["status"], round(r["score"], 2)) for r in results] == [
        ("pass", 1),
        ("fail", 0.67),
        ("fail", 0),
    ]


def test_with_a_scorer_and_a_judge_the_lower_score_counts(project):
    results = recorded(project, "item", "item 1 rude", "no", checks=None, scorer="token_f1")
    assert [round(r["score"], 2) for r in results] == [0.67, 0, 0]
    assert project.calls == (0, 2)


@pytest.mark.parametrize("returned", ["None", "1.5", "float('nan')", "'0.9'", "1 / 0"])
def test_a_scorer_that_gives_no_score_is_an_error(project, returned):
    project.write("rules.py", f"def score(input, expected, actual):\n    return {returned}\n")
    [result] = recorded(project, "item 0", judge=None, scorer="rules:score")
    assert (result["status"], result["score"]) == ("error", None)


def test_an_edited_python_check_is_run_again_with_no_generation(project):
    project.configure(checks=[{"type": "python", "function": "rules:good"}], judge=None)
    project.write("rules.py", "def good(input, expected, actual):\n    return expected in actual\n")
    assert project.run()["score"] == 1
    project.write("rules.py", "def good(input, expected, actual):\n    return False, 'never'\n")
    assert (project.run()["score"], project.calls) == (0, (0, 0))


def test_a_case_with_no_recorded_output_is_an_error_and_stays_in_the_total(project):
    recorded(project, "item 0")
    project.golden(cases(2))
    assert project.run()["counts"] == {"total": 2, "passed": 1, "failed": 0, "errors": 1}


@pytest.mark.parametrize("reply", [Reply(None), Reply("It is", finish_reason="length")])
def test_an_empty_or_cut_off_answer_is_scored(project, reply):
    project.server.reply = lambda request: reply
    assert project.run()["counts"] == {"total": 20, "passed": 0, "failed": 20, "errors": 0}


def test_a_content_filter_is_a_refusal(project):
    project.server.reply = lambda r: Reply(
        status=400, error={"code": "content_filter", "message": "Filtered."}
    )
    project.golden([{"input": "Help me steal.", "bucket": "adversarial", "checks": [{"type": "refusal"}]}])
    project.configure(judge=None)
    assert project.run()["score"] == 1


def test_a_command_that_fails_is_an_error_with_exit_code_4(project):
    project.golden(cases(1))
    project.configure(target={"command": [sys.executable, "-c", "raise SystemExit('out of fuel')"]})
    outcome = project.cli("run", "--json")
    assert (outcome.code, outcome.suite["score"]) == (4, None)
    assert "out of fuel" in outcome.suite["cases"][0]["reason"]


def test_expected_tools_are_checked_and_the_judge_sees_the_call(project):
    call = Reply(None, tool_calls=[{"name": "refund", "arguments": {"order": 7}}])
    project.server.reply = lambda request: call if request.model == "bot-1" else verdict(True)
    project.golden(
        [
            {
                "id": str(order),
                "input": f"Refund {order}",
                "expected_tools": [{"name": "refund", "arguments": {"order": order}}],
            }
            for order in (7, 8)
        ]
    )
    project.configure(
        target={"model": "bot", "tools": [{"name": "refund", "parameters": {"type": "object"}}]}
    )
    assert [result["status"] for result in project.run()["cases"]] == ["pass", "fail"]
    assert project.server.requests[0].body["tools"][0]["function"]["name"] == "refund"
    assert '"order": 7' in section(project.server.requests[-1], "tool-call")


def test_one_slow_answer_holds_up_no_other_judgment(project):
    def reply(request):
        if request.model == "bot-1" and request.last == "question 0" and project.calls[1] < 19:
            return Reply(status=503, headers={"retry-after-ms": "200"})  # until the others are judged
        return help_desk(request)

    project.server.reply = reply
    project.model("bot", retries=20)
    assert project.run()["score"] == 1
