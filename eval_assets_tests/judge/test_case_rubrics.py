import json

import pytest

from eval_assets_tests.support.judges import LABELS, judged_by, winner, with_labels
from eval_assets_tests.support.project import RUBRIC, cases, section, verdict

LIMIT = "Mentions the 30-day limit."


def asked(project):
    return [request.text for request in project.server.requests if request.model.startswith("grader")]


def strict(request):
    return verdict(LIMIT not in request.text or "30" in section(request, "answer"))


def test_a_rubric_applies_to_its_own_case_beside_the_suites(project):
    project.server.reply = judged_by(strict)
    project.start_from(cases(2))
    project.run()
    project.golden([*cases([0], rubric=LIMIT), *cases([1])])
    assert [case["status"] for case in project.run()["cases"]] == ["fail", "pass"]
    [prompt] = asked(project)
    assert LIMIT in prompt and "The answer is polite." in prompt and project.calls == (0, 1)
    assert f'+ rubric: "{LIMIT}"' in project.cli("golden", "diff").out
    assert LIMIT in str(project.sql("select case_rubric from cases where case_id = 'c0'"))


@pytest.mark.parametrize(("own", "short", "score"), [("fail", "pass", 0), ("pass", "fail", 0.75)])
def test_among_weighted_criteria_it_can_only_lower_the_score(project, own, short, score):
    criteria = [
        {"name": "kind", "description": "Kind.", "weight": 3},
        {"name": "short", "description": "Short."},
    ]
    project.write_yaml("rubric.yaml", {"criteria": criteria})
    project.configure(judge={"model": "grader", "rubric": "rubric.yaml"})
    project.golden(cases(1, rubric=LIMIT))
    grades = {"kind": "pass", "short": short, "case rubric": own}
    project.server.reply = judged_by(lambda request: json.dumps({"criteria": grades}))
    assert project.run()["score"] == score


def test_with_no_expected_answer_the_default_judge_asks_for_the_rubric_alone(project):
    project.configure(checks=None, judge={"model": "grader"})
    project.golden([{"input": "question 0", "rubric": LIMIT}, *cases([1], rubric=LIMIT)])
    assert project.run()["score"] == 1
    with_reference = {"<reference" in text: "is correct" in text for text in asked(project) if LIMIT in text}
    assert with_reference == {True: True, False: False}


def test_a_pair_is_judged_by_the_cases_rubric(project):
    def judge(request):
        return winner(
            "tie" if LIMIT not in request.text else "B" if "rude" in section(request, "answer-A") else "A"
        )

    project.server.reply = judged_by(judge)
    pairwise = {"model": "grader", "rubric": RUBRIC, "mode": "pairwise"}
    project.start_from([*cases([0], rubric=LIMIT), *cases([1])], judge=pairwise)
    project.prompt("insult 0-2")
    assert [case["score"] for case in project.gate()["cases"]] == [0, 0.5]


def test_calibration_sees_the_rubric_that_the_judge_saw(project):
    project.server.reply = judged_by(strict)
    with_labels(project, [])
    project.golden([*cases([0], rubric=LIMIT), *cases([0], id="twin")])
    project.run()
    project.cli("judge", "pick")
    rows = [json.loads(line) for line in (project.path / LABELS).read_text().splitlines()]
    assert {row["id"]: row.get("rubric") for row in rows} == {"c0": LIMIT, "twin": None}
    project.write_jsonl(LABELS, [row | {"label": "fail" if "rubric" in row else "pass"} for row in rows])
    assert project.cli("judge", "calibrate", "--json").json["agreement"] == 1


@pytest.mark.parametrize(
    ("judge", "row", "cure"),
    [
        (None, {"expected": "item 0", "rubric": LIMIT}, "Give the suite a judge on a server"),
        ({"model": "grader"}, {"best": "item 0"}, "no case has `expected`"),
        ({"model": "grader", "rubric": "correctness", "mode": "pairwise"}, {}, "no case has `expected`"),
    ],
)
def test_a_rubric_that_cannot_be_applied_is_refused_before_any_call(project, judge, row, cure):
    project.configure(judge=judge, checks=[{"type": "no_refusal"}])
    project.golden([{"input": "question 0", **row}])
    outcome = project.cli("run")
    assert (outcome.code, project.calls) == (2, (0, 0)) and cure in outcome.err


def test_a_change_that_adds_the_missing_references_can_be_gated(project):
    project.start_from([{"id": "c0", "input": "question 0"}], checks=None, judge={"model": "grader"})
    project.golden(cases(1))
    assert project.gate()["score"] == 1
