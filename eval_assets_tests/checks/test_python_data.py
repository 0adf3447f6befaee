"""Python checks and scorers read data that no version names."""

import shutil
import sqlite3
from contextlib import closing

import dagster as dg
import pytest

from eval_assets.core.secrets import Secrets
from eval_assets.definitions import defs
from eval_assets.defs.instance import open_instance
from eval_assets.project.opening import open_store
from eval_assets_tests.support.project import cases, help_desk, number_of

CHECK = {"type": "python", "function": "rules:in_stock"}
RULES = """
import glob, os, sqlite3, subprocess

def in_stock(input, expected, actual, vars):
    return input.split()[1] not in {sold_out}
"""
FROM_DATABASE = "[name for (name,) in sqlite3.connect(vars['db']).execute('select name from sold_out')]"
FROM_PROGRAM = "subprocess.check_output('cat data/*', shell=True, text=True).split()"
FROM_PATTERN = "' '.join(open(name).read() for name in glob.glob('data/*')).split()"
FROM_VARIABLE = "os.environ['SOLD_' + 'OUT'].split()"


def stock_check(project, sold_out, **settings):
    project.write("rules.py", RULES.format(sold_out=sold_out))
    project.write("data/sold", "none\n")
    project.golden(cases(20, vars={"db": "shop.db"}))
    project.configure(**{"judge": None, "checks": [{"type": "contains"}, CHECK], **settings})


def sell_out(project, numbers):
    (path := project.path / "shop.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table sold_out (name text)")
        database.executemany("insert into sold_out values (?)", [[str(n)] for n in numbers])


def failing(run):
    return [case["id"] for case in run["cases"] if case["status"] == "fail"]


def test_a_rebased_branch_gets_the_same_verdict_on_any_store_after_main_edits_a_database(project):
    stock_check(project, FROM_DATABASE)
    sell_out(project, range(8))
    project.start_from()
    project.prompt("break 0-8")
    project.commit()
    assert project.gate()["verdict"] == "pass"
    project.switch("main")
    sell_out(project, [])
    project.commit()
    project.switch("change")
    project.git("rebase", "--quiet", "main")

    used = project.gate()
    shutil.rmtree(project.path / ".evals")
    empty = project.gate()
    assert (used["verdict"], used["delta"]) == (empty["verdict"], empty["delta"]) == ("block", -0.4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"checks": None, "scorer": CHECK["function"]},
        {"checks": None, "metrics": {"stock": {"checks": [CHECK]}}},
    ],
    ids=["check", "scorer", "metric"],
)
def test_a_run_scores_recorded_answers_with_the_data_of_today(project, settings):
    stock_check(project, FROM_PROGRAM, **settings)
    project.run()
    project.write("data/sold", "1 2\n")
    assert (failing(project.run()), project.calls) == (["c1", "c2"], (0, 0))


def test_each_run_replays_its_own_cases_without_the_code_even_where_the_mean_is_the_same(
    project, monkeypatch
):
    stock_check(project, FROM_VARIABLE, checks=None)
    project.golden(cases(4, checks=[CHECK]))
    runs = []
    for sold_out in ("1", "2"):
        monkeypatch.setenv("SOLD_OUT", sold_out)
        runs.append(project.run())
    (project.path / "rules.py").unlink()
    replayed = [project.cli("replay", run["run_id"], "--json").suite for run in runs]
    assert [run["cases"] for run in replayed] == [run["cases"] for run in runs]
    assert list(map(failing, replayed)) == [["c1"], ["c2"]]


def test_a_check_that_has_lost_its_data_is_an_error_and_replays_as_one(project):
    stock_check(project, FROM_PROGRAM)
    project.run()
    shutil.rmtree(project.path / "data")
    run = project.run()
    assert (run["score"], project.cli("replay", run["run_id"], "--json").suite["score"]) == (None, None)


def test_an_answer_that_held_a_secret_is_checked_with_the_data_of_today(project, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "q7Lm2Xv9Rt4Zp8Wn3Kd6")
    project.server.reply = lambda request: f"{help_desk(request)} {key}"
    stock_check(project, FROM_PATTERN)
    project.run()
    project.write("data/sold", "3\n")
    run = project.run()
    assert (failing(run), project.calls) == (["c3"], (0, 0))
    assert failing(project.cli("replay", run["run_id"], "--json").suite) == ["c3"]


def test_an_answer_whose_secret_is_lost_is_asked_again_only_when_the_data_has_moved(project, monkeypatch):
    project.server.reply = lambda request: (
        help_desk(request) + f" sk-{'A1b2' * 12}" * (number_of(request) == 3)
    )
    stock_check(project, FROM_PATTERN)

    def in_a_new_process():
        monkeypatch.setattr(Secrets, "_sealed", {})
        return failing(project.run()), project.calls[0]

    project.run()
    assert in_a_new_process() == ([], 0)
    project.write("data/sold", "3\n")
    assert in_a_new_process() == (["c3"], 1)


def test_a_function_that_asks_for_reuse_is_not_called_again(project):
    stock_check(project, FROM_PATTERN)
    project.write("rules.py", RULES.format(sold_out=FROM_PATTERN) + "in_stock.reuse_results = True\n")
    project.run()
    project.write("data/sold", "3\n")
    assert project.run()["score"] == 1


@pytest.mark.parametrize(
    ("sold_out", "edited"),
    [(FROM_DATABASE, "shop.db"), (FROM_PROGRAM, "data/sold"), (FROM_PATTERN, "data/added")],
    ids=["database", "program", "pattern"],
)
def test_an_edit_of_the_data_of_a_check_goes_to_review(project, sold_out, edited):
    stock_check(project, sold_out)
    sell_out(project, [])
    project.start_from()
    # No answer of today shows this edit.
    sell_out(project, [99]) if edited == "shop.db" else project.write(edited, "99\n")
    assert project.gate()["verdict"] == "review"


def test_a_change_is_measured_with_the_data_of_its_base(project):
    project.server.reply = lambda request: "It is gone." if "gone" in request.text else help_desk(request)
    stock_check(project, FROM_PATTERN, checks=[CHECK])
    project.write(
        "rules.py", RULES.format(sold_out=FROM_PATTERN).replace("input.split()[1]", "actual.split()[2]")
    )
    project.write("data/sold", "gone.\n")
    project.start_from()
    project.prompt("Say that it is gone.")
    project.write("data/sold", "\n")
    assert project.gate()["delta"] == -1


def test_an_unrelated_commit_passes_with_no_call(project):
    stock_check(project, FROM_PROGRAM)
    project.start_from()
    project.write("README.md", "# The shop\n")
    assert (project.gate()["verdict"], project.calls) == ("pass", (0, 0))


def gate_after_the_data_has_moved(project, monkeypatch):
    stock_check(project, FROM_VARIABLE)
    monkeypatch.setenv("SOLD_OUT", "")
    for prompt in ("One.", "Two."):
        project.prompt(prompt)
        project.commit()
        project.run()
    monkeypatch.setenv("SOLD_OUT", "0 1 2 3 4 5 6 7")
    project.branch("change")
    project.prompt("Three.")
    return project.gate()


def test_earlier_runs_are_scored_with_the_data_that_both_sides_get(project, monkeypatch):
    gate = gate_after_the_data_has_moved(project, monkeypatch)
    assert (gate["verdict"], gate["delta"], gate["baseline_score"]) == ("pass", 0, 0.6)


def test_a_stored_gate_replays_with_the_results_that_its_checks_gave(project, monkeypatch):
    gate_after_the_data_has_moved(project, monkeypatch)
    (project.path / "rules.py").unlink()
    with open_store() as store, open_instance(store.path) as instance:

        def verdict():
            return instance.get_latest_materialization_event(
                dg.AssetKey("gate_verdict")
            ).asset_materialization

        first = verdict()
        defs.resolve_job_def("gate").execute_in_process(instance=instance, partition_key=first.partition)
        assert verdict().metadata == first.metadata


def test_a_check_finds_what_setup_builds_even_where_the_base_needs_no_call(project):
    project.write("app.py", "def answer(input):\n    return input.replace('question', 'item')\n")
    project.write(".gitignore", ".evals\nbuilt\n")
    target = {"python": "app:answer", "setup": "mkdir built; echo 1 > built/sold"}
    stock_check(project, FROM_PROGRAM.replace("data", "built"), target=target)
    project.start_from()
    project.write("notes.txt", "A first gate records both sides.")
    project.gate()
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"]) == ("pass", 0.95)


def test_a_gate_is_undecided_until_an_ignored_file_that_a_check_reads_is_shared(project):
    project.write(".gitignore", ".evals\ndata\n")
    stock_check(project, FROM_PATTERN)
    project.start_from()
    project.prompt("Be brief.")
    outcome = project.cli("gate")
    assert (outcome.code, "Git ignores data/sold" in outcome.out) == (4, True)


def test_an_edit_of_a_database_that_a_case_names_by_its_absolute_path_is_no_pass(project):
    stock_check(project, FROM_DATABASE)
    project.golden(cases(2, vars={"db": str(project.path / "shop.db")}))
    sell_out(project, [1])
    project.start_from()
    sell_out(project, [])
    assert project.gate()["verdict"] != "pass"
