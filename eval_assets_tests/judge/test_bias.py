import pytest

from eval_assets_tests.support.judges import flipping, judged_by, pointwise, wordy
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk

LOVES_LENGTH = pointwise(lambda answer: len(answer) > 100 or "rude" not in answer)


def test_padding_cannot_pay_for_broken_cases(project):
    project.server.reply = judged_by(LOVES_LENGTH, wordy)
    project.start_from(cases(100), "insult 70-100")
    project.prompt("Pad. insult 70-100, break 0-10")
    gate = project.gate()
    assert (gate["verdict"], gate["raw_delta"], gate["delta"]) == ("block", 0.2, -0.1)
    assert "+20.0 points raw, and after length control -10.0" in project.cli("gate").out


def test_a_longer_answer_that_is_better_keeps_its_gain(project):
    project.server.reply = wordy
    project.start_from(prompt="insult 0-10")
    project.prompt("Pad.")
    assert project.gate()["delta"] == 0.5


def test_truncating_gains_nothing(project):
    project.server.reply = judged_by(LOVES_LENGTH, wordy)
    project.start_from(prompt="Pad. insult 0-10")
    project.prompt("insult 0-10")
    gate = project.gate()
    assert (gate["verdict"], gate["delta"], gate["raw_delta"]) == ("block", -0.5, -0.5)


def test_a_noisy_judges_single_gains_are_not_voided(project):
    project.server.reply = judged_by(flipping(0.1, seed=1), wordy)
    project.model("grader", concurrency=1)
    project.start_from(cases(60))
    project.prompt("Pad.")
    gate = project.gate()
    assert gate["better_count"] > 0
    assert gate["delta"] == gate["raw_delta"]


@pytest.mark.parametrize("alias", ["bot-1", "OpenAI/Bot-1-2024-07-18"])
def test_a_judge_that_is_the_model_under_test_is_refused_before_any_call(project, alias):
    project.model("grader", model=alias)
    outcome = project.cli("run")
    assert (outcome.code, project.calls) == (2, (0, 0))
    assert "judge.model" in outcome.err


def test_an_alias_is_seen_through_by_the_id_that_the_server_reports(project):
    project.server.reply = lambda request: Reply(help_desk(request), model="bot-1")
    assert project.cli("run").code == 2
    assert project.cli("history", "--json").json["runs"] == []


def test_code_declares_the_models_that_it_uses(project):
    project.configure(target={"command": ["cat"], "models": ["grader"]})
    assert project.cli("run").code == 2


def test_the_bases_target_cannot_become_the_judge_in_the_same_change(project):
    project.start_from()
    project.model("bot", model="other-1")
    project.model("grader", model="bot-1")
    outcome = project.cli("gate")
    assert outcome.code == 2
    assert "the base's model under test" in outcome.err


def test_when_the_old_judge_becomes_the_target_the_new_one_grades_both_sides(project):
    project.start_from()
    project.server.reply = lambda request: help_desk(request) if "Rubric" in request.text else "item 1"
    project.model("bot", model="grader-1")
    project.model("grader", model="grader-2")
    assert project.gate()["verdict"] == "review"
    assert {request.model for request in project.server.requests if "Rubric" in request.text} == {"grader-2"}


def test_the_same_family_is_noted(project):
    project.server.reply = lambda r: pointwise(bool)(r) if "Rubric" in r.text else help_desk(r)
    project.model("bot", model="gpt-4o-mini")
    project.model("grader", model="gpt-4o")
    assert "same family" in project.cli("run").out
