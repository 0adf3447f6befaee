import json

import pytest

from eval_assets_tests.support.judges import LABELS, judged_by, labels, pointwise, with_labels
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk


def test_calibration_gives_agreement_and_what_padding_buys(project):
    project.server.reply = judged_by(pointwise(lambda answer: len(answer) > 100 or "rude" not in answer))
    with_labels(project, labels(40, wrong=4))
    found = project.cli("judge", "calibrate", "--json").json
    figures = ["labels", "agreement", "kappa", "sensitivity", "specificity", "attenuation", "padding_gain"]
    assert [found[name] for name in figures] == pytest.approx([40, 0.9, 0.8, 0.9, 0.9, 0.8, 0.5])
    assert found["intervals"]["agreement"] == pytest.approx([0.764, 0.966], abs=0.002)
    assert sorted(each["input"] for each in found["disagreements"]) == [f"sample {n}" for n in range(4)]
    assert project.calls == (0, 80)
    assert "kappa" in project.cli("judge", "calibrate").out
    assert project.calls == (0, 0)


def test_every_report_states_the_ceiling(project):
    assert "uncalibrated" in project.cli("run").out
    assert project.cli("judge", "calibrate").code == 2
    with_labels(project, labels(40, wrong=4))
    project.start_from(cases(100))
    assert "a true 5-point drop reads as 4." in project.cli("run").out
    project.prompt("insult 0-20, break 20-30")
    gate = project.gate()
    assert gate["true_delta"] == pytest.approx(-0.1 - 0.2 / 0.8)
    assert gate["true_mde"] > gate["mde"]
    assert "a true 5-point drop reads as 4." in project.cli("gate").out


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"source": "human"}, "10 human labels"),
        ({"by": "model-labelled"}, "10 model-labelled"),
        ({}, "10 labels"),
    ],
)
def test_labels_are_called_human_only_if_people_gave_them(project, fields, words):
    with_labels(project, labels(10, wrong=0, **fields))
    assert words in project.cli("judge", "calibrate").out


def test_a_judge_no_better_than_chance_cannot_block_but_the_rules_can(project):
    with_labels(project, labels(40, wrong=20))
    project.start_from()
    project.prompt("insult 0-15")
    gate = project.gate()
    assert gate["verdict"] == "review"
    assert "no better than chance" in gate["reasons"][0]
    project.prompt("insult 0-5, break 5-15")
    assert project.gate()["verdict"] == "block"


def test_new_labels_pass_and_cannot_disarm_the_judge_in_the_same_change(project):
    with_labels(project, labels(20, wrong=0))
    project.start_from()
    project.write_jsonl(LABELS, labels(20, wrong=0) + labels(40, wrong=40)[20:])
    gate = project.gate()
    assert (gate["verdict"], len(gate["new_labels"])) == ("pass", 20)
    project.prompt("insult 0-15")
    assert project.gate()["verdict"] == "block"
    project.prompt("Be helpful.")
    project.write_jsonl(LABELS, labels(19, wrong=0))
    assert project.gate()["verdict"] == "review"


def test_answers_are_picked_from_those_judged_whatever_the_verdict(project):
    project.prompt("insult 0-10, break 15-20")
    project.run()
    project.configure(judge={**project.suite["judge"], "labels": LABELS})
    assert [project.cli("judge", "pick", "--count", 10, "--json").json["picked"] for _ in range(3)] == [
        10,
        5,
        0,
    ]
    rows = [json.loads(line) for line in project.read(LABELS).splitlines()]
    assert {row["input"] for row in rows} == {f"question {n}" for n in range(15)}
    assert {row["label"] for row in rows} == {None}
    project.write_jsonl(
        LABELS, [row | {"label": "fail" if "rude" in row["output"] else "pass"} for row in rows]
    )
    assert project.cli("judge", "calibrate", "--json").json["agreement"] == 1


def strict(name):
    """A judge that also fails answers about the first four items."""
    judge = pointwise(
        lambda answer: "rude" not in answer and not answer.endswith((" 0.", " 1.", " 2.", " 3."))
    )
    return judged_by(lambda request: Reply(judge(request), model=name))


def trend(project):
    return project.cli("history", "--trend", "--json").json["runs"][::-1]


def test_a_judge_upgrade_is_bridged_with_no_generation_call_and_its_shift_is_no_regression(project):
    with_labels(project, labels(20, wrong=2))
    project.start_from()
    project.run()
    project.server.reply = lambda r: strict("grader-2")(r) if r.model == "grader-2" else help_desk(r)
    project.model("grader", model="grader-2")
    gate = project.gate()
    assert (gate["verdict"], gate["delta"], project.calls[0]) == ("review", 0, 0)
    assert (
        "shifts the score by -20.0 points. Agreement with the labels: 90% before, 90% now."
        in gate["reasons"][1]
    )
    project.approve(gate)
    project.merge()
    project.prompt("Changed")
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"], gate["delta"]) == ("pass", 0.8, 0)
    assert [entry["marks"] for entry in trend(project)] == [[], ["judge seam, shift -20.0"]]


def test_a_new_judge_stays_off_the_trend_until_it_is_calibrated(project):
    with_labels(project, labels(20, wrong=2))
    project.commit()
    project.run()
    project.write("rubrics/support.md", "The answer is courteous.")
    project.commit()
    project.server.reply = lambda request: "Hmm." if "sample" in request.last else help_desk(request)
    assert project.run()["score"] == 1
    assert len(trend(project)) == 1
    project.server.reply = help_desk
    project.run()
    assert len(trend(project)) == 2


def test_a_judge_swapped_by_the_server_is_bridged_like_any_new_one(project):
    project.start_from()
    project.run()
    project.server.reply = strict("grader-1-new")
    project.prompt("insult 19-20")
    project.configure(gate={"threshold": 0.03})
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"], gate["delta"]) == ("review", 0.8, -0.05)
    project.prompt("Changed")
    gate = project.gate()
    assert (gate["verdict"], gate["delta"]) == ("review", 0)
    assert "grader-1-new behind the judge's name" in gate["reasons"][0]
    assert trend(project)[-1]["marks"] == ["judge seam, shift -20.0, uncalibrated"]
    project.approve(gate)
    project.prompt("Changed again")
    assert project.gate()["verdict"] == "pass"


def test_a_useless_judge_does_not_disarm_the_scorer(project):
    with_labels(project, [row for row in labels(20, wrong=20) if row["label"] == "pass"])
    project.start_from(scorer="token_f1", passing_score=0.1, checks=None)
    project.server.reply = judged_by(
        pointwise(lambda answer: "rude" not in answer),
        lambda r: help_desk(r) + " So on." * 2 * ("More" in r.text),
    )
    project.prompt("More")
    gate = project.gate()
    assert "no better than chance" in gate["ceiling"][1]
    assert gate["verdict"] == "block"
