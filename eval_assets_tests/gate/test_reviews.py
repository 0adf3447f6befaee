import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases

PROMPT = "Be helpful.\n\nBe brief.\n\nBe kind.\n"


@pytest.fixture
def held(project):
    project.start_from(cases(100), PROMPT, judge=None)
    project.prompt(PROMPT + "break 0-3\n")
    project.commit()
    gate = project.gate()
    assert gate["verdict"] == "review"
    return gate


def waiting(project):
    return [review["run_id"] for review in project.cli("review", "list", "--json").json["reviews"]]


def rebase_onto(project, prompt):
    project.switch("main")
    project.prompt(prompt)
    project.commit()
    project.switch("change")
    project.git("rebase", "main")


def test_a_verdict_decides_the_next_gate_and_is_never_overwritten(project, held):
    assert waiting(project) == [held["run_id"]]
    project.approve(held)
    assert waiting(project) == []
    gate = project.gate()
    assert gate["verdict"] == "pass"
    assert gate["reasons"][0].startswith("Approved by reviewer")
    assert project.calls == (0, 0)
    project.approve(held, "reject")
    assert project.gate()["verdict"] == "block"
    log = project.cli("review", "log", "--json").json["reviews"]
    assert [(entry["decision"], entry["run_id"]) for entry in log] == [
        ("reject", held["run_id"]),
        ("approve", held["run_id"]),
    ]


@pytest.mark.parametrize("further", [PROMPT + "break 0-3\nSmile.\n", "break 0-3\n" + PROMPT])
def test_a_further_edit_needs_a_new_review(project, held, further):
    project.approve(held)
    project.prompt(further)
    gate = project.gate()
    assert gate["verdict"] == "review"
    assert waiting(project) == [gate["run_id"]]


def test_an_approval_survives_a_rebase_over_an_edit_of_the_same_file(project, held):
    project.approve(held)
    rebase_onto(project, "Greet first.\n" + PROMPT)
    gate = project.gate()
    assert gate["run_id"] != held["run_id"]
    assert (gate["verdict"], gate["delta"]) == ("pass", -0.03)


def test_an_approval_does_not_survive_a_rebase_that_makes_the_result_really_worse(project, held):
    project.approve(held)
    reply = project.server.reply
    project.server.reply = lambda r: "No idea." if "Greet" in r.text and "break" in r.text else reply(r)
    rebase_onto(project, "Greet first.\n" + PROMPT)
    gate = project.gate()
    assert gate["verdict"] == "block"
    assert "no longer holds" in gate["reasons"][-1]


def test_an_approved_drop_is_no_override_of_an_outage(project, held):
    project.approve(held)
    rebase_onto(project, "Greet first.\n" + PROMPT)
    project.server.reply = lambda request: Reply(status=401)
    assert project.gate()["verdict"] == "undecided"


def test_a_merged_and_approved_block_does_not_hold_the_next_change(project):
    project.start_from(cases(100), PROMPT, judge=None)
    project.prompt(PROMPT + "break 0-20\n")
    project.commit()
    project.approve(project.gate())
    # The default branch moves on, so what is merged is a tuple that no gate has seen.
    rebase_onto(project, "Greet first.\n" + PROMPT)
    project.merge()
    project.prompt(project.read("prompts/support.md") + "Smile.\n")
    assert project.gate()["verdict"] == "pass"


def test_approving_one_edit_of_the_yardstick_does_not_cover_the_next(project):
    project.start_from()
    project.golden(cases(19))
    first = project.gate()
    project.golden(cases(5))
    second = project.gate()
    project.approve(first)
    assert project.gate()["verdict"] == "review"
    assert waiting(project) == [second["run_id"]]
    assert project.cli("replay", second["run_id"]).code == 0


def test_an_override_of_an_outage_does_not_cover_a_drop_measured_later(project):
    project.start_from(cases(100), judge=None)
    reply, project.server.reply = project.server.reply, lambda request: Reply(status=401)
    project.prompt("break 0-3")
    project.approve(project.gate())
    project.server.reply = reply
    assert project.gate()["verdict"] == "review"


def test_an_approval_is_spent_once_its_change_was_merged_and_undone(project):
    project.start_from(prompt=PROMPT, judge=None)
    project.prompt(PROMPT + "break 0-10\n")
    project.approve(project.gate())
    project.merge()
    project.prompt(PROMPT)
    project.gate()
    project.merge()
    project.prompt(PROMPT + "break 0-10\n")
    assert project.gate()["verdict"] == "block"


def test_an_approval_that_was_never_merged_does_not_move_the_anchor(project):
    reply = project.server.reply
    project.server.reply = lambda request: reply(request) if "brief" in request.text else "No."
    project.start_from(prompt=PROMPT, judge=None)
    project.prompt(PROMPT.replace("Be brief.\n", ""))
    project.approve(project.gate())
    project.prompt(PROMPT.replace("Be brief.", "Be very brief."))
    project.merge()
    project.run()
    assert [run["marks"] for run in project.cli("history", "--trend", "--json").json["runs"]] == [[], []]


@pytest.mark.parametrize(("run_id", "reason"), [("0123456789abcdef", "Fine."), (None, "  ")])
def test_a_review_needs_a_known_run_and_a_reason(project, held, run_id, reason):
    assert (
        project.cli("review", "approve", run_id or held["run_id"], "--by", "a", "--reason", reason).code == 2
    )
    assert waiting(project) == [held["run_id"]]
