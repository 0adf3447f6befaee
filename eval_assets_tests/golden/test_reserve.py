"""How a reserve gets into a project: reading it, filling it, editing it and promoting from it."""

import json

import pytest

from eval_assets.pipeline.planning import gate_plans, stored_plan
from eval_assets.project.opening import open_project, open_store
from eval_assets.providers.local_entities import Entity
from eval_assets.runs.reserve import on_reserve
from eval_assets_tests.support.project import GOLDEN, cases

RESERVE = "golden/reserve.jsonl"
KEY = "sk-proj-" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL" * 2
SHORT = {"short": {"checks": [{"type": "regex", "value": "item"}]}}
OWN_CHECK = [{"type": "python", "function": "rules:is_fine"}]


@pytest.fixture
def project(project):
    project.golden(cases(4))
    project.configure(judge=None)
    project.commit()
    return project


def keep(project, rows, **settings):
    project.write_jsonl(RESERVE, rows)
    project.configure(reserve=RESERVE, **settings)


def rows_of(project, name=RESERVE):
    return [json.loads(line) for line in (project.path / name).read_text().splitlines()]


def sample(project, questions, *options):
    project.write_jsonl("log.jsonl", [{"input": each, "output": "Ours."} for each in questions])
    return project.cli("golden", "sample", "log.jsonl", "--reserve", *options)


def test_a_reserve_changes_no_run_of_a_code_target(project):
    project.write("app.py", "def answer(question):\n    return question.replace('question', 'item')\n")
    project.golden(cases(4, checks=[{"type": "contains"}]))
    project.configure(target={"python": "app:answer"})
    before = project.run()
    project.write("rules.py", "def is_fine(output):\n    return True\n")
    keep(project, cases(range(4, 9), checks=OWN_CHECK))
    after = project.run()
    assert (after["run_id"], len(after["cases"])) == (before["run_id"], 4)


def test_adding_a_reserve_needs_no_review_and_no_call(project):
    project.branch("change")
    keep(project, cases(range(4, 9)))
    assert (project.gate()["verdict"], project.calls) == ("pass", (0, 0))


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (cases([4]), "removes 1 reserve case (c5)"),
        (cases([4]) + cases([5], expected="item"), "edits 1 reserve case (c5)"),
        (cases([5], id="twin", expected="item") + cases([4, 5]), "edits 1 reserve case (c5)"),
        (None, "drops the reserve"),
    ],
)
def test_weakening_a_reserve_goes_to_review(project, rows, said):
    keep(project, cases([4, 5]))
    project.start_from()
    keep(project, rows) if rows else project.configure(reserve=None)
    gate = project.gate()
    assert gate["verdict"] == "review"
    assert said in json.dumps(gate)


def test_an_approval_covers_only_its_own_edit_of_the_reserve(project):
    keep(project, cases([4, 5, 6]))
    project.start_from()
    keep(project, cases([4, 5]))
    project.approve(project.gate())
    assert project.gate()["verdict"] == "pass"
    keep(project, cases([4, 6]))
    assert project.gate()["verdict"] == "review"


def test_a_stored_gate_has_the_bases_reserve_and_reaches_its_checks(project):
    project.write("rules.py", "def is_fine(output):\n    return True\n")
    keep(project, cases([6, 5], checks=OWN_CHECK))
    project.start_from(cases(4, checks=[{"type": "contains"}]))
    keep(project, cases([5], checks=OWN_CHECK))
    project.write("rules.py", "def is_fine(output):\n    return False\n")
    with open_store() as store, gate_plans(store, open_project(), None) as [made]:
        yardstick = stored_plan(store, made.plan.key).suite.yardstick
        assert [case.id for case in yardstick.reserve.cases] == ["c6", "c5"]
        assert made.connections.runs(on_reserve(yardstick), "rules:is_fine")
        assert "edits the code of a check" in made.plan.edit.to_review


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (cases([5], expected=None), "no `expected`"),
        (cases([5], bucket="edge"), "no case in edge"),
        (cases([5], checks=[{"type": "refusal"}]), "Other rules"),
        (cases([1], id="other"), "in the golden set already"),
        (cases([5], goal="A refund."), "nobody plays its customer"),
        (cases([5], metadata={"key": KEY}), "a key or a password"),
        ([{"question": "Why?"}], "reserve: {"),
    ],
)
def test_a_reserve_that_cannot_be_used_is_refused_before_any_call(project, rows, said):
    keep(project, rows)
    outcome = project.cli("run")
    assert (outcome.code, project.calls) == (2, (0, 0))
    assert RESERVE in outcome.err
    assert said in outcome.err


def test_a_reserve_case_needs_the_prompts_variables(project):
    project.golden(cases(4, vars={"plan": "free"}))
    project.prompt("The plan is {{ plan }}.")
    keep(project, cases([5]))
    outcome = project.cli("golden", "check")
    assert outcome.code == 2
    assert RESERVE in outcome.err


def test_check_counts_the_cases_that_serve_each_metric(project):
    keep(project, cases([3, 4]) + cases([5, 6], expected=None), metrics=SHORT)
    assert project.cli("golden", "check", "--json").json["reserve"]["serves"] == {"score": 1, "short": 3}


def test_a_sample_is_redacted_and_holds_each_new_input_once(project, monkeypatch):
    def names(_, texts):
        return [[Entity(4, 9, "person")] if text.startswith("Ask ") else [] for text in texts]

    monkeypatch.setattr("eval_assets.feedback.name_redaction.find_entities", names)
    project.configure(reserve=RESERVE, metrics=SHORT)
    log = ["Question 1?", "Why?", "why", "Mail jo@mail.com", "Ask Maria now", "Ask Pedro now"]
    assert sample(project, log, "--json").json["serves"] == ["short"]
    assert sample(project, log, "--json").json["added"] == 0
    rows = sorted(rows_of(project), key=str)
    assert rows[:2] == [{"input": "Ask [NAME] now"}, {"input": "Mail [EMAIL]"}]
    assert len(rows) == 3


def test_a_sampled_conversation_leaves_out_productions_answer(project):
    project.configure(reserve=RESERVE, metrics=SHORT)
    asked = {"role": "user", "content": "Why?"}
    sample(project, [[asked, {"role": "assistant", "content": "Because."}]])
    assert rows_of(project) == [{"input": [asked]}]


@pytest.mark.parametrize("name", ["reserve.jsonl", "reserve.csv", "reserve.yaml", "reserve.json"])
def test_a_sample_of_the_given_size_fills_an_empty_file(project, name):
    project.write(name, "")
    project.configure(reserve=name, metrics=SHORT)
    assert project.cli("golden", "check", "--json").json["reserve"]["cases"] == 0
    sample(project, [f"question {n}" for n in range(30)], "--count", 10)
    assert project.cli("golden", "check", "--json").json["reserve"]["serves"]["short"] == 10


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "Add `reserve:"),
        ({"reserve": RESERVE}, "no `expected`"),
        ({"reserve": RESERVE, "metrics": SHORT, "feedback": {"names_model": "./nowhere"}}, "--yes"),
    ],
)
def test_a_sample_that_is_refused_writes_nothing(project, settings, said):
    project.configure(**settings)
    outcome = sample(project, ["Why?"])
    assert (outcome.code, (project.path / RESERVE).exists()) == (2, False)
    assert said in outcome.err


def test_a_promoted_case_counts_once_and_needs_no_review(project):
    keep(project, cases([4, 5], expected=None), metrics=SHORT)
    project.start_from()
    promote = ("golden", "promote", "--reserve", "c5", "--by", "ana")
    assert "`expected`" in project.cli(*promote).err
    assert project.cli(*promote, "--expected", "item 5").code == 0
    assert rows_of(project, GOLDEN)[-1]["expected"] == "item 5"
    assert "already" in project.cli(*promote, "--expected", "item 5").err
    assert project.cli("golden", "check", "--json").json["reserve"]["serves"]["short"] == 1
    assert project.gate()["verdict"] == "pass"


def test_a_case_that_moves_to_the_golden_set_needs_no_review(project):
    keep(project, cases([4, 5]))
    project.start_from()
    project.golden(cases(5))
    keep(project, cases([5]))
    assert project.gate()["verdict"] == "pass"
