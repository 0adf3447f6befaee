"""A gate draws from the reserve while its verdict is in doubt, and the reserve washes out no drop."""

import pytest

from eval_assets_tests.support.judges import judged_by, pairwise
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk, number_of
from eval_assets_tests.support.provider import Provider
from eval_assets_tests.support.reserve import (
    BASE,
    HARMFUL,
    SIZE,
    UNLUCKY,
    gate_of,
    reserve_calls,
    with_reserve,
)


def test_a_harmless_swap_with_bad_luck_on_the_golden_set_passes_and_says_what_it_rules_out(project):
    with_reserve(project)
    gate = gate_of(project, UNLUCKY)
    assert (gate["verdict"], 0 < gate["reserve_cases"] <= SIZE) == ("pass", True)
    assert f"A drop of more than {-100 * gate['low']:.1f} points is ruled out." in gate["reasons"][0]
    assert reserve_calls(project) == 2 * gate["reserve_cases"]


def test_a_drop_that_the_golden_set_cannot_show_is_blocked_and_a_second_gate_is_free(project):
    with_reserve(project)
    gate = gate_of(project, HARMFUL)
    assert (gate["verdict"], any(case["in_reserve"] for case in gate["worse"])) == ("block", True)
    again = project.gate()
    assert (again["delta"], again["reserve_cases"], project.calls) == (
        gate["delta"],
        gate["reserve_cases"],
        (0, 0),
    )


def test_pull_requests_on_one_base_share_its_answers_to_the_reserve(project):
    with_reserve(project)
    gate_of(project, UNLUCKY)
    drawn = gate_of(project, f"{UNLUCKY} Be kind.")["reserve_cases"]
    assert reserve_calls(project) == drawn > 0


def test_with_no_reserve_the_report_says_how_many_cases_would_settle_a_swap(project):
    project.start_from(cases(100), BASE, judge=None)
    gate = gate_of(project, HARMFUL)
    needed = gate["metrics"]["score"]["cases_needed"]
    assert (gate["verdict"], gate["reserve_cases"], gate["mde"] > 0.1, 300 < needed < 1000) == (
        "pass",
        0,
        True,
        True,
    )
    assert f"about {needed} more cases" in " ".join(gate["notes"])


@pytest.mark.parametrize(
    ("prompt", "verdict"), [(f"{BASE} Be kind.", "pass"), (f"{BASE} break 30-50", "block")]
)
def test_a_verdict_that_is_not_in_doubt_draws_nothing(project, prompt, verdict):
    with_reserve(project)
    gate = gate_of(project, prompt)
    assert (gate["verdict"], gate["reserve_cases"], reserve_calls(project)) == (verdict, 0, 0)


@pytest.mark.parametrize(("in_the_reserve", "verdict"), [("", "review"), ("break 1100-1125", "block")])
def test_the_reserve_can_add_to_a_narrow_hold_but_not_wash_it_out(project, in_the_reserve, verdict):
    with_reserve(project)
    gate = gate_of(project, f"{BASE} break 30-34 {in_the_reserve}")
    assert (gate["verdict"], gate["reserve_cases"] > 0) == (verdict, True)


@pytest.mark.parametrize("apart", [{"bucket": "edge"}, {"checks": [{"type": "max_length", "value": 99}]}])
def test_cases_of_a_kind_that_the_reserve_lacks_keep_their_weight(project, apart):
    with_reserve(project, cases(80) + cases(range(80, 100), **apart))
    gate = gate_of(project, "break 10-16 break 80-90 break 1020-1040")
    assert (gate["verdict"], gate["delta"]) == ("block", pytest.approx(-0.1, abs=0.025))


def test_a_group_in_the_reserve_counts_once(project):
    reserve = [case | {"group": f"g{n // 25}"} for n, case in enumerate(cases(range(1000, 1000 + SIZE)))]
    with_reserve(project, reserve=reserve, prompt="break 0-6 break 1000-1050")
    assert gate_of(project, "break 10-18 break 1050-1125")["verdict"] == "review"


def test_cases_with_no_expected_answer_serve_only_the_metrics_that_need_none(project):
    reserve = [{"id": case["id"], "input": case["input"]} for case in cases(range(1000, 1000 + SIZE))]
    with_reserve(
        project, reserve=reserve, metrics={"answers": {"checks": [{"type": "regex", "value": "item"}]}}
    )
    metrics = gate_of(project, HARMFUL)["metrics"]
    assert (metrics["score"]["delta"], metrics["answers"]["verdict"]) == (pytest.approx(-0.02), "block")


def test_a_pairwise_judge_compares_both_sides_answers_to_the_reserve(project):
    project.server.reply = judged_by(pairwise(lambda answer: "item" in answer))
    reserve = [{"id": case["id"], "input": case["input"]} for case in cases(range(1000, 1200))]
    judge = {"model": "grader", "rubric": "rubrics/support.md", "mode": "pairwise"}
    with_reserve(project, cases(40), reserve, "break 0-3 break 1000-1010", judge=judge, checks=None)
    gate = gate_of(project, "break 10-15 break 1020-1080")
    assert (gate["verdict"], gate["reserve_cases"] > 0) == ("block", True)


def test_an_agents_episodes_are_played_on_the_reserve(project):
    project.server.reply = Provider()
    project.model("customer", model="customer")
    golden, reserve = (
        [case | {"goal": f"Ask {case['input']}."} for case in cases(numbers)]
        for numbers in (30, range(1000, 1064))
    )
    with_reserve(project, golden, reserve, "break 0-3 break 1000-1003", user={"model": "customer"})
    gate = gate_of(project, "break 10-14 break 1020-1040")
    fallen = [case for case in gate["worse"] if case["in_reserve"]]
    assert (gate["verdict"], all(case["transcripts"] for case in fallen), bool(fallen)) == (
        "block",
        True,
        True,
    )


def test_a_gate_that_is_killed_in_a_wave_goes_on_from_there(project):
    def kill_in_the_reserve(request):
        if reserve_calls(project) == 150:
            process.kill()
        return help_desk(request)

    with_reserve(project)
    project.prompt(HARMFUL)
    project.server.reply = kill_in_the_reserve
    with project.start("gate") as process:
        assert process.wait() < 0
    gate = project.gate()
    assert (gate["verdict"], reserve_calls(project) <= 2 * gate["reserve_cases"] - 128) == ("block", True)


def test_doubt_at_the_end_of_the_budget_is_a_review_and_the_next_gate_goes_on(project):
    with_reserve(project)
    full = gate_of(project, UNLUCKY)
    project.prompt(f"{UNLUCKY} Be kind.")
    cut = project.gate("--budget", 0.3 * full["cost"]["spent"])
    assert (cut["verdict"], cut["reserve_cases"] < full["reserve_cases"]) == ("review", True)
    assert "still in doubt" in cut["reasons"][0]
    assert (project.gate()["verdict"], reserve_calls(project) < full["reserve_cases"]) == ("pass", True)


@pytest.mark.parametrize(("failing", "verdict"), [("Be kind.", "undecided"), (BASE, "review")])
def test_errors_in_the_reserve_are_no_pass(project, failing, verdict):
    def reply(request):
        fails = failing in request.text and number_of(request) >= 1100
        return Reply(status=400, error="Too long.") if fails else help_desk(request)

    project.server.reply = reply
    with_reserve(project)
    assert gate_of(project, f"{UNLUCKY} Be kind.")["verdict"] == verdict


def test_a_swap_that_the_reserve_cleared_is_no_drift_but_later_losses_are(project):
    with_reserve(project, prompt="break 0-4 break 1000-1020", reserve=cases(range(1000, 1900)))
    project.run()
    swap = "break 10-24 break 1020-1040"
    assert gate_of(project, swap)["verdict"] == "pass"
    for number in range(2):
        project.merge()
        later = gate_of(project, f"{swap} Edit {number}.")
        assert (later["verdict"], later["reserve_cases"], reserve_calls(project)) == ("pass", 0, 0)
    verdicts = []
    for broken in (2, 4, 6):
        project.merge()
        verdicts.append(gate_of(project, f"{swap} break 50-{50 + broken}")["verdict"])
    assert verdicts == ["pass", "pass", "review"]
