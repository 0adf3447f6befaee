import re
import shutil
from pathlib import Path

import duckdb

from eval_assets_tests.support.project import cases

QUERIES = Path(__file__).parents[2] / "docs/guides/results.md"


def analyst(store, query):
    with duckdb.connect(store / "results.duckdb", read_only=True) as connection:
        return connection.execute(query).fetchall()


def test_the_views_hold_the_run_and_its_cases(project):
    project.golden([*cases(3), *cases([3], bucket="edge")])
    project.prompt("break 3-4")
    made = project.run()
    [row] = project.sql("select * from runs")
    assert {name: row[name] for name in made["tuple"]} == made["tuple"]
    assert (row["run_id"], row["team"], row["score"]) == (made["run_id"], "help-desk", 0.75)
    failed = analyst(
        project.path / ".evals", "select case_id, bucket, score, output from cases where status = 'fail'"
    )
    assert failed == [("c3", "edge", 0, "No idea.")]


def test_an_empty_store_answers_with_no_rows(project):
    assert project.sql("select * from cases") == []


def test_an_analysts_open_connection_stops_no_run_and_sees_it(project):
    project.run()
    with duckdb.connect(project.path / ".evals/results.duckdb") as connection:
        project.prompt("break 0-1")
        process = project.start("run")
        process.communicate()
        assert process.returncode == 0
        assert connection.execute("select count(*) from runs").fetchall() == [(2,)]


def test_a_moved_store_gets_views_of_its_new_place(project, tmp_path, monkeypatch):
    project.run()
    moved = Path(shutil.move(project.path / ".evals", tmp_path / "it's [moved]"))
    monkeypatch.setenv("EVAL_ASSETS_STORE", str(moved))
    project.cli("history")
    assert analyst(moved, "select count(*) from cases") == [(20,)]


def test_deleted_results_are_rebuilt_from_the_ledger(project):
    project.run()
    before = project.sql("select * from runs, cases order by case_id")
    shutil.rmtree(project.path / ".evals/results")
    assert project.sql("select * from runs, cases order by case_id") == before


def test_a_bad_query_is_bad_usage(project):
    outcome = project.cli("sql", "select nothing from runs")
    assert outcome.code == 2 and "nothing" in outcome.err


def test_the_store_stays_out_of_git(project):
    project.run()
    assert project.git("status", "--porcelain") == ""


def test_each_documented_query_finds_rows(project):
    project.prompt("break 0-2")
    project.run()
    project.prompt("break 0-4 insult 4-6")
    project.run()
    queries = re.findall(r"```sql\n(.*?)```", QUERIES.read_text(), re.S)
    assert queries and [query for query in queries if not project.sql(query)] == []
