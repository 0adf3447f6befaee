from collections import Counter

import duckdb
import pytest

from eval_assets_tests.support.judges import labels, with_labels
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import RUBRIC, cases, help_desk

GENERATION, VERDICT = 120 / 1e6, 340 / 1e6  # dollars a call, at the test project's prices


def team(project):
    [only] = project.cli("cost", "--json").json["teams"]
    return only


def test_every_paid_reply_is_on_the_bill_and_duckdb_agrees(project):
    asked = Counter()

    def reply(request):
        asked[request.last] += 1
        return "Hmm." if "item 7." in request.last and asked[request.last] == 1 else help_desk(request)

    project.server.reply = reply
    with_labels(project, labels(4, wrong=0))
    project.start_from()
    project.prompt("break 0-1")
    project.gate()
    made = project.calls
    project.model("grader", model="grader-2")
    project.gate()
    generated, judged = made[0] + project.calls[0], made[1] + project.calls[1]

    found = team(project)
    assert (found["team"], found["generation_tokens"]) == ("help-desk", 110 * generated)
    assert found["spent"] == pytest.approx(generated * GENERATION + judged * VERDICT)
    assert found["judge_spent"] == pytest.approx(judged * VERDICT)
    activities = {row["activity"] for row in project.cli("cost", "--json").json["activities"]}
    assert {"extra sample", "calibration", "bridge"} <= activities
    with duckdb.connect(project.path / ".evals/results.duckdb", read_only=True) as analyst:
        [row] = analyst.sql("from team_costs").df().to_dict("records")
    assert row == pytest.approx({name: found[name] for name in row})
    assert "kept from judge" in project.cli("cost").out


def test_reuse_and_the_rules_show_what_they_saved(project):
    project.prompt("break 0-5")
    project.run()
    project.write(RUBRIC, "The answer is courteous.")
    project.run()
    project.run()
    found = team(project)
    assert (found["runs"], found["kept_share"]) == (2, 0.25)
    assert found["saved"] == pytest.approx(20 * GENERATION)


def test_a_list_price_is_the_default_and_an_unknown_one_is_never_zero(project):
    usage = {
        "prompt_tokens": 2000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 1500},
    }
    project.server.reply = lambda request: Reply(help_desk(request), usage=usage)
    project.model("bot", model="gpt-4o-mini-2024-07-18", price=None)
    project.model("grader", price=None)
    assert project.run()["cost"] == {"spent": None, "full": None}
    found = team(project)
    assert found["generation_spent"] == pytest.approx(20 * (500 * 0.15 + 1500 * 0.075 + 100 * 0.6) / 1e6)
    assert (found["spent"], found["judge_spent"], found["unpriced_calls"]) == (None, None, 20)
    assert (
        project.sql("select spent from team_costs union all select spent from runs") == [{"spent": None}] * 2
    )
    assert "unknown" in project.cli("cost").out


def test_a_dry_run_calls_nothing_and_foresees_the_run(project):
    project.run()
    project.golden(cases(30))
    forecast = project.cli("run", "--dry-run", "--json").suite
    assert project.calls == (0, 0)
    assert (forecast["generation"]["to_make"], forecast["judge"]["to_make"]) == (10, 10)
    assert project.cli("run", "--dry-run", "--fresh", "--json").suite["generation"]["to_make"] == 30
    assert project.run()["cost"]["spent"] == pytest.approx(forecast["cost"])


def test_a_budget_stops_a_run_cleanly_and_the_next_goes_on(project):
    outcome = project.cli("run", "--json", "--budget", 0.004)
    first = project.calls
    assert (outcome.code, outcome.suite["score"]) == (4, None)
    assert "budget" in outcome.suite["stopped"]
    assert 0.004 - VERDICT < outcome.suite["cost"]["spent"] <= 0.004
    project.configure(budget=1)
    assert project.run()["score"] == 1
    assert (first[0] + project.calls[0], first[1] + project.calls[1]) == (20, 20)


def test_a_budget_is_not_waived_where_the_price_is_unknown(project):
    project.model("bot", price=None)
    assert "no known price" in project.run("--budget", 5)["stopped"]
    assert project.calls == (1, 0)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda project: project.prompt("Mended."), "20 cases reach the judge, up from 8"),
        (lambda project: project.write(RUBRIC, "Be fair. " * 400), "its rubric is longer"),
    ],
)
def test_doubled_judge_tokens_go_to_review_with_the_cause_even_when_reused(project, edit, cause):
    project.server.reply = lambda r: Reply(
        help_desk(r), usage={"prompt_tokens": len(r.text) // 4, "completion_tokens": 9}
    )
    project.start_from(prompt="break 0-12")
    edit(project)
    project.run()
    gate = project.gate()
    assert gate["verdict"] == "review"
    assert cause in " ".join(gate["reasons"])
