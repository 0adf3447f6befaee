"""`blame` names the edits behind a drop, and says so when it cannot."""

import asyncio
import runpy
from pathlib import Path

import dagster as dg
import pytest

from eval_assets.defs.instance import open_instance
from eval_assets_tests.support.judges import judged_by, pairwise
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import PROMPT, RUBRIC, cases, help_desk, number_of

SIMULATION = Path(__file__).parents[2] / "benchmarks/blame_simulation.py"


def prompt(*edited, rules=8):
    """A prompt of rules that stand apart. The first ones read as given, or as they were for None."""
    texts = [*edited, *[None] * (rules - len(edited))]
    return "".join(f"Rule {n}:\n{text or 'Be kind.'}\n" for n, text in enumerate(texts))


def blame(project, *arguments, code=0):
    outcome = project.cli("blame", "--json", *arguments)
    assert outcome.code == code, outcome.out + outcome.err
    return outcome.json


def culprits(found):
    """Each culprit's last line of diff, with its delta."""
    edits = (edit for edit in found["edits"] if edit["culprit"])
    return {edit["text"].splitlines()[-1]: pytest.approx(edit["delta"]) for edit in edits}


@pytest.fixture
def change(project):
    project.start_from(cases(40), prompt(), judge=None)
    return project


def test_one_harmful_edit_among_eight_on_200_cases_is_named_for_under_400_calls(project):
    project.start_from(cases(200), prompt(), judge=None)
    project.run()
    project.prompt(prompt(*["Be brief."] * 5, "break 0-20", "Be warm.", "Be calm."))
    before = project.git("status", "--porcelain"), project.read(PROMPT)
    found = blame(project)
    assert project.calls == (364, 0)  # with the change's first sample and the spot check
    first, *others = found["edits"]
    assert (first["file"], first["line"], first["text"]) == (
        PROMPT,
        12,
        "@@ -12 +12 @@\n-Be kind.\n+break 0-20",
    )
    assert (first["delta"], [edit["delta"] for edit in others]) == (-0.1, [0] * 7)
    assert (found["outcome"], found["cases"], found["verdict"]) == ("found", 20, "block")
    assert (blame(project)["edits"], project.calls) == (found["edits"], (0, 0))
    assert (project.git("status", "--porcelain"), project.read(PROMPT)) == before


def test_with_flaky_cases_the_culprit_comes_first_and_no_innocent_edit_is_accused():
    module = runpy.run_path(str(SIMULATION))
    first, _, innocent, _ = asyncio.run(module["simulate"](module["SETTINGS"][0], 100))
    assert first >= 0.9 and innocent <= 0.05
    assert asyncio.run(module["simulate"](module["SETTINGS"][-1], 100))[2] <= 0.05


def test_two_culprits_among_many_edits_each_get_their_cost(project):
    project.start_from(cases(40), prompt(rules=12), judge=None)
    project.prompt(prompt("break 0-10", *["Be brief."] * 10, "break 20-24"))
    assert culprits(blame(project)) == {"+break 0-10": -0.25, "+break 20-24": -0.1}


def test_two_edits_that_are_each_enough_are_named_together(change):
    change.prompt(prompt("break 0-10 now", "Be brief.", "Be warm.", "break 0-10"))
    found = blame(change)
    assert culprits(found) == {"+break 0-10 now": -0.25, "+break 0-10": -0.25}
    assert "No single edit explains the drop: 2 edits must all be reverted" in found["summary"]


def test_edits_that_cannot_be_reverted_alone_are_named_together(change):
    change.prompt(prompt("{% if true %}break 0-10", "Be brief.", "{% endif %}"))
    found = blame(change)
    assert culprits(found) == {"+{% if true %}break 0-10": -0.25, "+{% endif %}": -0.25}
    assert [edit["reverts_alone"] for edit in found["edits"]] == [False, False, True]


def test_a_setting_is_blamed_and_one_whose_reversal_fails_every_case_is_not_paid_for_twice(change):
    def reply(request):
        if "Be brief" in request.text and "seed" not in request.body:
            return Reply(status=400, error="That does not fit.")
        return "No idea." if request.body.get("top_p") and number_of(request) < 10 else help_desk(request)

    change.server.reply = reply
    change.prompt(prompt("Be brief."))
    change.model("bot", params={"seed": 1, "top_p": 0.5}, concurrency=4)
    change.model("grader", params={"seed": 2})
    change.golden(cases(41))
    found = blame(change)
    assert [(edit["setting"], edit["delta"]) for edit in found["edits"]] == [
        ("models.bot.params.top_p", -0.25), ("models.bot.params.seed", None), (None, 0),
    ]  # fmt: skip
    assert (blame(change)["edits"], change.calls) == (found["edits"], (0, 0))


def test_a_deleted_document_is_one_edit_and_files_that_the_subject_ignores_cost_nothing(project):
    project.server.reply = lambda r: help_desk(r) if "manual" in r.text or number_of(r) > 9 else "No idea."
    project.write("kb/manual.md", "The manual for any question.")
    project.write("kb/other.md", "Another question.")
    project.start_from(judge=None, target={"model": "bot", "prompt": PROMPT, "retrieval": {"index": "kb"}})
    (project.path / "kb/manual.md").unlink()
    project.write("README.md", "Hello")
    (project.path / "logo.png").write_bytes(b"\0\1")
    project.gate()
    found = blame(project)
    assert [(edit["file"], edit["delta"]) for edit in found["edits"]] == [
        ("kb/manual.md", -0.5), ("README.md", 0), ("logo.png", 0),
    ]  # fmt: skip
    assert found["edits"][0]["text"] == "@@ deleted @@\n-The manual for any question."
    assert project.calls == (4 * 10, 0)  # two draws, with the document and without


def test_a_hunk_of_code_is_blamed_beside_one_that_the_code_needs(project):
    code = "{}\n\n\ndef answer(question):\n    n = int(question.split()[1])\n{}\n    # so\n    return {}\n"
    project.write("app.py", code.format("", "", "f'item {n}'"))
    project.start_from(judge=None, target={"python": "app:answer"})
    project.write("app.py", code.format("WORD = 'item'", "    n = n or 99", "f'{WORD} {n}'"))
    found = blame(project)
    assert culprits(found) == {"+    n = n or 99": -0.05}
    assert sum(not edit["reverts_alone"] for edit in found["edits"]) == 1


def test_the_metric_that_fell_is_blamed_down_to_one_must_pass_case(project):
    metrics = {"polite": {"judge": {"model": "grader", "rubric": RUBRIC}}}
    project.start_from(cases(40), prompt(), judge=None, metrics=metrics, gate={"must_pass": {"ids": ["c7"]}})
    project.prompt(prompt("break 0-1", "insult 7-8"))
    found = blame(project)
    assert (found["metric"], culprits(found)) == ("polite", {"+insult 7-8": -0.025})


def test_a_lost_pair_is_blamed_under_a_pairwise_judge(project):
    project.server.reply = judged_by(pairwise(lambda answer: "rude" not in answer))
    project.start_from(prompt=prompt(), judge={"model": "grader", "rubric": RUBRIC, "mode": "pairwise"})
    project.prompt(prompt("Be brief.", "insult 0-10"))
    assert culprits(blame(project)) == {"+insult 0-10": -0.25}


def test_it_says_when_nothing_fell_and_when_the_fall_was_noise(change):
    assert (blame(change)["outcome"], change.calls) == ("nothing fell", (0, 0))
    change.prompt(prompt("Be brief."))
    assert (change.gate("--blame")["blame"], change.calls) == (None, (80, 0))
    assert "nothing to blame" in change.cli("blame").out
    unlucky = {0, 1}

    def reply(request):
        is_unlucky = number_of(request) in unlucky
        unlucky.discard(number_of(request))
        return "No idea." if is_unlucky else help_desk(request)

    change.server.reply = reply
    change.prompt(prompt("Be brief.", "Be warm."))
    found = blame(change)
    assert (found["outcome"], found["cases"], culprits(found)) == ("noise", 2, {})


def test_it_says_when_no_few_edits_explain_the_drop(change):
    change.prompt(prompt(*["break 0-10"] * 5))
    found = blame(change)
    assert (found["outcome"], culprits(found)) == ("unexplained", {})


def test_a_spent_budget_stops_the_search_and_leaves_the_verdict(change):
    change.prompt(prompt("Be brief.", "break 0-30"))
    plain = change.gate()
    gate = change.gate("--blame", "--budget", 0.0005)
    assert (gate["verdict"], gate["reasons"]) == ("block", plain["reasons"])
    assert gate["blame"]["outcome"] == "stopped" and "budget" in gate["blame"]["summary"]
    assert all(edit["reverts_alone"] for edit in gate["blame"]["edits"])
    assert culprits(blame(change)) == {"+break 0-30": -0.75}


def test_blame_hides_what_the_diff_of_a_gate_hides(change):
    change.write("prod.env", "PRIVATE=words")
    change.write("settings.py", "password = 'tulip garden'")
    change.prompt(prompt("break 0-30"))
    shown = {edit["file"]: edit["text"] for edit in blame(change)["edits"]}
    assert shown["prod.env"] == "@@ added @@"
    assert shown["settings.py"] == "@@ added @@\n+password = '[secret]'"


def test_every_report_shows_the_culprit_as_text_and_without_secrets(change, tmp_path):
    key = "token=" + "a1B2" * 3
    change.prompt(prompt("Be brief.", f"break 0-20 <b>@all</b> ``` ##[error] \x1b[2J {key}"))
    files = {name: tmp_path / f"report.{name}" for name in ("markdown", "html", "junit")}
    shown = change.cli("gate", "--blame", *(f"--{name}={path}" for name, path in files.items())).out
    markdown, html, junit = (path.read_text() for path in files.values())
    with open_instance(change.path / ".evals") as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("gate_verdict"))
    metadata = str(event.asset_materialization.metadata["edits"])
    for text in (shown, markdown, html, junit):
        assert f"{PROMPT}, line 4: -50.0 points" in text.replace("\\", "")
    assert "\x1b" not in shown + markdown + junit and "##[" not in shown + markdown + junit
    assert "````diff\n@@ -4 +4 @@\n-Be kind.\n+break 0-20 <b>" in markdown
    assert "<b>@all" not in html and "break 0-20" in metadata
    for text in (shown, markdown, html, junit, metadata, change.cli("blame", "--json").out):
        assert "[secret]" in text and key not in text
