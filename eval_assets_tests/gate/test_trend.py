from collections import Counter

import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk, number_of


def trend(project):
    return project.cli("history", "--trend", "--json").json["runs"][::-1]


def test_only_complete_runs_of_the_default_branchs_committed_content_join_the_trend(project):
    project.write("notes.txt", "Not in the tuple.")
    committed = project.run()
    project.prompt("Not committed.")
    project.run()
    project.branch("change")
    project.commit()
    project.run()
    project.switch("main")
    project.prompt("Half fails.")
    project.commit()
    project.server.reply = lambda request: (
        Reply(status=400) if number_of(request) == 3 else help_desk(request)
    )
    assert project.run()["score"] is None
    assert [entry["run_id"] for entry in trend(project)] == [committed["run_id"]]
    assert [entry["on_trend"] for entry in project.cli("history", "--json").json["runs"]] == [
        False,
        False,
        True,
    ]


def test_small_drops_add_up_against_the_anchor_and_none_is_blocked(project):
    project.start_from(cases(100), judge=None)
    verdicts = []
    for broken in range(1, 7):
        project.prompt(f"break 0-{broken}")
        verdicts.append((gate := project.gate())["verdict"])
        project.merge()
    assert verdicts == ["pass"] * 4 + ["review"] * 2
    assert "anchor" in gate["reasons"][0]
    assert gate["delta"] == -0.01

    pinned = project.run("--set-baseline")
    flagged = [run["run_id"] for run in project.cli("history", "--json").json["runs"] if run["is_baseline"]]
    assert flagged == [pinned["run_id"]]
    project.prompt("break 0-7")
    assert project.gate()["verdict"] == "pass"


def test_the_baseline_is_the_mean_of_recent_runs_on_the_cases_in_common(project):
    project.configure(judge=None)
    for size, prompt in [(40, "break 0-2"), (40, "break 2-4"), (50, "break 4-6")]:
        project.golden(cases(size))
        project.prompt(prompt)
        project.commit()
        project.run()
    project.branch("change")
    project.prompt("Changed")
    gate = project.gate()
    assert (gate["baseline_runs"], gate["better_count"]) == (3, 6)
    assert gate["baseline_score"] == pytest.approx(48 / 50)
    assert [entry["marks"] for entry in trend(project)] == [[], [], ["new golden version"]]


def test_a_real_gain_becomes_the_baseline_and_the_anchor(project):
    project.start_from(cases(100), "break 0-30", judge=None)
    project.prompt("Mended.")
    assert project.gate()["verdict"] == "pass"
    project.merge()
    project.prompt("break 0-20")
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"]) == ("block", 1)
    assert trend(project)[-1]["marks"] == ["confirmed gain"]


def test_one_lucky_run_is_no_gain(project):
    asked = Counter()

    def reply(request):
        asked[request.text] += 1
        is_lucky = "Lucky" in request.text and asked[request.text] == 1
        return (
            f"item {number_of(request)}"
            if is_lucky or number_of(request) > 5
            else f"No {asked[request.text]}"
        )

    project.server.reply = reply
    project.start_from(cases(100), judge=None)
    project.prompt("Lucky")
    project.gate()
    project.merge()
    project.prompt("Changed")
    assert project.gate()["verdict"] == "pass"
    assert trend(project)[-1]["marks"] == []


def test_later_runs_of_the_default_branch_are_no_baseline_for_an_older_branch(project):
    project.start_from(cases(50), "break 0-20", judge=None)
    project.switch("main")
    project.prompt("Mended.")
    project.commit()
    project.run("--set-baseline")
    project.switch("change")
    project.prompt("break 0-20, politely")
    assert project.gate()["verdict"] == "pass"
    assert [entry["score"] for entry in trend(project)] == [0.6, 1]


def test_lower_runs_before_the_base_do_not_hide_a_drop_from_it(project):
    project.configure(judge=None)
    project.golden(cases(50))
    for prompt in ["break 0-4", "break 0-4 a", "break 0-4 b", "break 0-4 c", "Mended."]:
        project.prompt(prompt)
        project.commit()
        project.run()
    project.branch("change")
    project.prompt("break 10-14")
    gate = project.gate()
    assert gate["verdict"] != "pass"
    assert gate["delta"] == -0.08


def test_a_run_that_mixes_two_models_is_no_anchor(project):
    project.configure(judge=None)
    project.commit()
    project.run()
    project.server.reply = lambda r: Reply(help_desk(r) if number_of(r) > 9 else "No.", model="bot-1-turbo")
    project.golden(cases(21))
    project.commit()
    project.run()
    project.branch("change")
    project.model("bot", params={"max_tokens": 99})
    gate = project.gate()
    assert (gate["verdict"], gate["delta"]) == ("pass", 0)
