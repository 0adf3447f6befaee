"""A pass is always measured, and a score is never stale."""

import json
import shutil

import pytest

from eval_assets import Store, run_suite
from eval_assets.checks import parse_check
from eval_assets.checks.scorers import exact_match
from eval_assets.runs import yardstick
from eval_assets.store import work_cache
from eval_assets_tests.support.judges import labels, with_labels
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import RUBRIC, cases, help_desk

AGENT = """\
import os
from pathlib import Path

def answer(question):
    number = int(question.split()[-1])
    return f"item {{number}}" if {condition} else "No idea."
"""
FROM_INDEX = "Path('index.db').exists()"


def agent(project, condition="True"):
    project.write("agent.py", AGENT.format(condition=condition))


def code_project(project, condition="True", ignored=None, **target):
    """Commit a Python target that is right where the condition holds, and switch to a new branch."""
    agent(project, condition)
    project.write(".gitignore", "".join(f"{name}\n" for name in ignored or {}))
    for name, text in (ignored or {}).items():
        project.write(name, text)
    project.start_from(target={"python": "agent:answer", **target}, judge=None)


def retarget(project, **settings):
    project.configure(target={**project.suite["target"], **settings})


def made(report):
    return report["calls"]["generation"]["made"]


def said(report):
    return " ".join([*report.get("reasons", []), *report["notes"]])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FROM_INDEX, f"{FROM_INDEX} and number < 10"),
        (
            f"number < 10 or {FROM_INDEX}",
            "number < 10",
        ),  # the change breaks just the cases that need the file
    ],
)
def test_an_ignored_file_that_both_sides_lack_hides_no_loss(project, before, after):
    code_project(project, before, {"index.db": "rows"})
    agent(project, after)
    gate = project.gate()
    assert gate["verdict"] == "undecided"
    assert "share" in said(gate) and "index.db" in said(gate)
    assert project.cli("history", "--trend", "--json").json["runs"] == []
    retarget(project, share=["index.db"])
    assert (project.gate()["verdict"], project.gate()["delta"]) == ("block", -0.5)
    project.commit()
    project.switch("main")
    assert project.run()["score"] == 1


def test_an_ignored_file_that_nothing_needs_holds_no_change(project):
    code_project(project, "number < 15", {"notes.txt": "mine"})
    agent(project, "number < 16")
    assert project.gate()["verdict"] == "pass"
    assert made(project.gate()) == 0


def test_sharing_a_file_needs_a_review_and_a_file_that_is_there(project):
    code_project(project, FROM_INDEX, {"index.db": "rows"})
    retarget(project, share=["index.db"])
    assert project.gate()["verdict"] == "review"
    (project.path / "index.db").unlink()
    outcome = project.cli("gate")
    assert (outcome.code, "index.db" in outcome.err) == (2, True)


def test_both_sides_get_the_dotenv_file_with_their_own_paths(project):
    condition = "number < int(Path(Path('.env').read_text().split('=')[1]).read_text())"
    project.write("limit.txt", "20")
    code_project(project, condition, {".env": f"LIMIT_FILE={project.path}/limit.txt"})
    project.write("limit.txt", "10")
    assert project.gate()["delta"] == -0.5


def test_answers_from_another_branch_are_not_filed_under_this_one(project, tmp_path):
    switch = f"if [ $EVAL_CASE_ID = c1 ] && rm {tmp_path}/once; then git switch --quiet main; fi"
    project.write("bot.sh", "sed s/question/item/")
    target = {"command": ["sh", "-c", f"{switch}; sh bot.sh"], "concurrency": 1}
    project.start_from(target=target, judge=None)
    project.write("bot.sh", "echo broken")
    project.commit()
    (tmp_path / "once").touch()
    run = project.run()
    assert run["score"] is None and "bot.sh changed while the run was going" in run["stopped"]
    project.switch("change")
    assert (project.gate()["verdict"], project.run()["score"]) == ("block", 0)


def test_a_log_that_the_target_writes_does_not_void_its_run(project):
    code_project(project, "open('agent.log', 'a').write('.')", {"agent.log": ""})
    assert project.run()["score"] == 1
    again = project.run()
    assert again["score"] == 1 and "agent.log" in said(again) and "depends_on" in said(again)


def test_answers_are_not_reused_after_an_ignored_file_changed_under_them(project):
    code_project(
        project, "Path('mode').read_text() == 'a' or Path('mode').write_text('a') < 0", {"mode": "b"}
    )
    project.run()
    project.write("mode", "b")
    assert made(project.run()) == 20


def test_what_setup_builds_costs_no_second_run(project):
    code_project(project, FROM_INDEX, {"index.db": ""}, setup="date +%N > index.db")
    (project.path / "index.db").unlink()
    assert [made(project.run()), made(project.run())] == [20, 0]


@pytest.mark.parametrize("route", ["variable", "link", "argument"])
def test_a_path_into_the_working_tree_leads_into_each_sides_checkout(project, monkeypatch, route):
    script = project.write("bot.sh", "sed s/question/item/")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.path))
    (project.path / "link.sh").symlink_to(script)
    path = {"variable": "$GITHUB_WORKSPACE/bot.sh", "link": "link.sh", "argument": script}[route]
    project.start_from(target={"command": ["sh", "-c", f"sh {path}"]}, judge=None)
    project.write("bot.sh", "sed 's/question 1/no/; s/question/item/'")
    assert project.gate()["verdict"] == "block"


def test_code_that_opens_the_working_tree_by_its_absolute_path_is_undecided(project):
    limit = project.write("limit.txt", "20")
    project.golden(cases([0, 15]))
    code_project(project, f"number < int(open({str(limit)!r}).read())")
    project.write("limit.txt", "10")
    gate = project.gate()
    assert gate["verdict"] == "undecided" and "relative path" in said(gate)


def with_remote(project, tmp_path):
    project.git("clone", "--quiet", "--bare", ".", tmp_path / "remote.git")
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    project.git("fetch", "--quiet", "origin")
    return project.git("rev-parse", "HEAD")


@pytest.mark.parametrize("then", [["switch", "--create", "pr"], ["switch", "--detach"]])
@pytest.mark.parametrize("base", [[], ["--base", "main"]])
def test_a_commit_that_only_the_local_main_has_is_part_of_the_change(project, tmp_path, then, base):
    pushed = with_remote(project, tmp_path)
    project.prompt("break 0-10")
    project.commit()
    project.git(*then)
    gate = project.gate(*base)
    assert (gate["verdict"], gate["base_commit"]) == ("block", pushed)


@pytest.mark.parametrize("options", [[], ["--single-branch"]])
def test_a_clone_that_takes_the_branch_for_its_default_is_undecided(project, tmp_path, monkeypatch, options):
    project.branch("pr")
    project.prompt("break 0-10")
    project.commit()
    project.git("clone", "--quiet", *options, ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    gate = project.gate()
    assert gate["verdict"] == "undecided" and "--base" in said(gate)


def test_a_branch_against_itself_is_undecided_but_its_uncommitted_edits_are_measured(project):
    project.branch("pr")
    project.prompt("break 0-6")
    project.commit()
    assert project.gate("--base", "HEAD")["verdict"] == "undecided"
    project.prompt("Be helpful again.")
    assert project.gate("--base", "HEAD")["verdict"] == "pass"


def test_every_report_names_its_base_commit(project, tmp_path):
    base, files = project.git("rev-parse", "HEAD")[:8], [tmp_path / name for name in ("md", "xml", "html")]
    outcome = project.cli("gate", "--markdown", files[0], "--junit", files[1], "--html", files[2])
    assert all(base in text for text in (outcome.out, *(file.read_text() for file in files)))


def test_a_renamed_suite_does_not_pass_as_new(project):
    project.start_from()
    project.suites = {"help": project.suite}
    project.configure()
    project.prompt("break 0-10")
    gate = project.gate("help")
    assert gate["verdict"] == "review" and "support" in said(gate)


def test_a_branch_that_is_older_than_the_suite_does_not_pass_as_new(project):
    project.git("rm", "--quiet", "evals.yaml")
    project.commit()
    project.git("branch", "old")
    project.configure()
    project.commit()
    project.switch("old")
    project.configure()
    project.prompt("break 0-10")
    gate = project.gate()
    assert gate["verdict"] == "undecided" and "older" in said(gate)


@pytest.mark.parametrize("narrowing", [{"depends_on": ["agent.py"]}, {"env": []}])
def test_narrowing_is_reviewed_and_hides_nothing_from_its_own_gate(project, narrowing):
    project.write("limit.txt", "20")
    code_project(project, "number < int(Path('limit.txt').read_text())")
    retarget(project, **narrowing)
    assert project.gate()["verdict"] == "review"
    project.write("limit.txt", "10")
    assert project.gate()["verdict"] == "block"


def test_the_modules_that_a_target_imports_count_whatever_depends_on_says(project):
    project.write("helper.py", "LIMIT = 20")
    code_project(project, "number < __import__('helper').LIMIT", depends_on=["agent.py"])
    project.write("helper.py", "LIMIT = 10")
    assert project.gate()["verdict"] == "block"


def test_a_change_cannot_hide_a_file_by_calling_it_a_rubric(project):
    project.write("limit.txt", "20")
    code_project(project, "number < int(Path('limit.txt').read_text())")
    project.suites["other"] = {**project.suite, "judge": {"model": "grader", "rubric": "limit.txt"}}
    project.configure()
    project.write("limit.txt", "10")
    assert project.gate("support")["verdict"] == "block"


@pytest.mark.parametrize("name", ["config/local.yaml", "../outside/local.yaml", "README.md", "report.json"])
def test_any_file_that_the_target_could_read_gives_a_new_score(project, name):
    """Ignored under `depends_on`, behind a link, a README, and data that looks like a report of ours."""
    project.write("config/base.yaml", "")
    text = '{\n  "suites": [\n    {\n      "suite": "%s"'
    project.write("../outside/other.yaml", "")
    (project.path / "config/outside").symlink_to("../../outside")
    narrowed = {"depends_on": ["config"]} if name.endswith("yaml") else {}
    code_project(project, f"'good' in Path({name!r}).read_text()", {"config/local.yaml": ""}, **narrowed)
    project.write(name, text % "good")
    assert project.run()["score"] == 1
    project.write(name, text % "bad")
    assert project.run()["score"] == 0


def test_a_variable_gives_a_new_score_and_the_report_names_it_but_not_its_value(project, monkeypatch):
    code_project(project, "os.environ['MODEL'] == 'a-large-one'")
    monkeypatch.setenv("MODEL", "a-large-one")
    assert project.run()["score"] == 1
    monkeypatch.setenv("MODEL", "a-small-one")
    run = project.run()
    assert run["score"] == 0 and "variable MODEL" in said(run) and "target.env" in said(run)
    stored = [path.read_bytes() for path in (project.path / ".evals").rglob("*") if path.is_file()]
    assert not any(b"a-small-one" in content for content in stored)


def test_env_narrows_the_variables(project, monkeypatch):
    code_project(project, env=["MODEL"])
    project.run()
    monkeypatch.setenv("OTHER", "1")
    assert made(project.run()) == 0
    monkeypatch.setenv("MODEL", "1")
    assert made(project.run()) == 20


def test_an_upgraded_package_gives_a_new_score(project, tmp_path, monkeypatch):
    def install(version, works):
        shutil.rmtree(tmp_path / "site-packages", ignore_errors=True)
        project.write("../site-packages/sdk.py", f"WORKS = {works}")
        project.write(f"../site-packages/sdk-{version}.dist-info/RECORD", "sdk.py,,\n")

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    code_project(project, "__import__('sdk').WORKS")
    install("1.0", True)
    assert project.run()["score"] == 1
    install("2.0", False)
    run = project.run()
    assert run["score"] == 0 and "package sdk" in said(run)


def test_a_data_file_of_a_python_check_gives_a_new_score(project):
    project.write("banned.txt", "rude")
    project.write(
        "rules.py", "def ok(input, expected, actual):\n    return open('banned.txt').read() not in actual"
    )
    project.configure(checks=[{"type": "python", "function": "rules:ok"}], judge=None)
    assert project.run()["score"] == 1
    project.write("banned.txt", "item")
    assert project.run()["score"] == 0


def test_the_next_job_pays_for_no_answer_again(project, tmp_path, monkeypatch):
    """Another folder, runner and key, a new rubric, and a new case in another suite."""
    agent(project)
    project.write_jsonl("other.jsonl", cases(2))
    project.suites["other"] = {**project.suite, "golden": "other.jsonl", "target": {"python": "agent:answer"}}
    project.start_from(target={"python": "agent:answer"})
    monkeypatch.setenv("EVAL_ASSETS_STORE", str(tmp_path / "store"))
    for job in (1, 2):
        project.git("clone", "--quiet", "--branch", "main", ".", folder := tmp_path / f"job-{job}")
        monkeypatch.chdir(folder)
        for name in ("GITHUB_RUN_ID", "RUNNER_NAME", "CI_JOB_ID", "CI_COMMIT_SHA", "SHLVL", "HOSTNAME"):
            monkeypatch.setenv(name, str(job))
        monkeypatch.setenv("OPENAI_API_KEY", f"sk-proj-{job}abcdefghijklmnopqrstuvwxyz")
        monkeypatch.setenv("APP_DATA", f"{folder}/data")
        monkeypatch.setenv("EVAL_ASSETS_DEFAULT_BRANCH", "main")
        if job == 1:
            assert made(project.run("support")) == 20
    (folder / RUBRIC).write_text("The answer is kind.")
    (folder / "other.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases(3)))
    assert [made(project.gate("support")), made(project.run("support"))] == [0, 0]


def test_our_own_reports_are_known_by_path_or_inode(project):
    code_project(project)
    with (project.path / "gate.json").open("w") as redirected:
        assert project.start("gate", "--json", "--markdown", "a.md", stdout=redirected).wait() == 0
    assert json.loads(project.read("gate.json"))["suites"][0]["changed"] == []
    assert project.gate()["changed"] == []
    project.write("a.md", "The user's own notes.")
    assert project.gate()["changed"] == ["model"]


def test_a_reused_reply_is_still_scored_with_the_changes_own_passages(project):
    project.write("kb/refunds.md", "Each question has an item.")
    project.write("rules.py", "def cites(i, e, a, context):\n    return context[0]['source'] == 'refunds.md'")
    project.start_from(
        prompt="{{ context }}",
        target={**project.suite["target"], "retrieval": {"index": "kb"}},
        checks=[{"type": "python", "function": "rules:cites"}],
    )
    project.git("mv", "kb/refunds.md", "kb/returns.md")
    assert project.gate()["verdict"] == "block"


def test_a_target_that_becomes_a_file_of_answers_goes_to_review(project):
    code_project(project)
    agent(project, "False")
    project.write_jsonl(
        "answers.jsonl", [{"id": case["id"], "output": case["expected"]} for case in cases(20)]
    )
    project.configure(target={"outputs": "answers.jsonl"})
    gate = project.gate()
    assert gate["verdict"] == "review" and "`outputs`" in said(gate)


@pytest.mark.parametrize("check", [{"type": "contains"}, {"type": "not_contains", "value": "rude"}])
def test_answers_that_were_all_cut_off_are_undecided(project, check):
    choice = {"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "length"}
    project.server.reply = lambda request: Reply(json={"choices": [choice]})
    project.model("bot", params={"max_completion_tokens": 16})
    project.start_from(checks=[check], judge=None)
    project.prompt("Think hard.")
    gate = project.gate()
    assert (gate["verdict"], gate["cut_off"]) == ("undecided", 20)
    assert "`max_completion_tokens` of 16" in said(gate)
    assert "cut off 20 of 20 answers" in project.cli("run").out


def test_two_sides_that_score_nothing_are_undecided_but_a_repair_passes(project):
    project.start_from(prompt="break 0-20")
    project.prompt("Still break 0-20")
    assert project.gate()["verdict"] == "undecided"
    project.prompt("Be helpful.")
    assert project.gate()["verdict"] == "pass"


@pytest.mark.parametrize("raises_the_revision", [True, False])
def test_a_release_with_other_rules_rewrites_no_stored_score(project, monkeypatch, raises_the_revision):
    old = project.run()
    contains = type(parse_check({"type": "contains"}))
    evaluate = contains.evaluate
    monkeypatch.setattr(
        contains,
        "evaluate",
        lambda check, case, answer: evaluate(
            check, case, type(answer)("" if case.id == "c0" else answer.text)
        ),
    )
    monkeypatch.setattr(work_cache, "PROGRAM", "the next release")
    monkeypatch.setattr(yardstick, "RULES_REVISION", yardstick.RULES_REVISION + raises_the_revision)
    new = project.run()
    assert (new["score"], project.calls) == (0.95, (0, 0))
    shutil.rmtree(project.path / ".evals/results")
    scores = project.sql("select run_id, avg(score) as score from cases group by all")
    assert {row["run_id"]: row["score"] for row in scores} == {old["run_id"]: 1, new["run_id"]: 0.95}
    replayed = project.cli("replay", old["run_id"], "--json").suite
    assert (replayed["score"], replayed["score_today"], replayed["counts"]["passed"]) == (1, 0.95, 20)
    project.branch("change")
    project.prompt("Be kind.")
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"]) == ("pass", 0.95)


def test_a_run_says_that_its_calibration_failed(project):
    with_labels(project, labels(4, wrong=0))
    project.server.reply = lambda request: (
        help_desk(request) if "It is item" in request.text or request.model == "bot-1" else "?"
    )
    run = project.run()
    assert run["score"] == 1 and "could not be calibrated" in said(run)


def test_a_first_run_in_python_can_fail():
    def report(agent, **options):
        return run_suite("qa", cases(2), agent, exact_match, Store.in_memory(), **options)

    assert report(lambda question: "no").verdict == "undecided"
    assert report(lambda question: "item 0", min_score=0.9).verdict == "block"
    assert report(lambda question: "item 0", min_score=0.5).passed
