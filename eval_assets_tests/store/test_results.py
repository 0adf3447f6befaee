import re
import shutil
from dataclasses import replace
from pathlib import Path

import duckdb

from eval_assets.project.opening import open_store
from eval_assets.store.parquet import read_rows, write_tables
from eval_assets.store.tables import now
from eval_assets_tests.support.judges import labels, with_labels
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


def test_a_client_sees_gates_reviews_labels_and_feedback_once_their_commands_end(project):
    store = project.path / ".evals"
    with_labels(project, labels(4, wrong=1, by="Kim"))
    project.start_from(cases(20, vars={"plan": "gold"}, metadata={"ticket": 7}))
    project.prompt("break 0-12")
    gate = project.gate()
    assert analyst(store, "select source, verdict, delta from gates") == [("change", "block", -0.6)]
    with open_store() as opened:  # a review must show although its gate is not the day's latest
        later = replace(opened.gates.named(gate["gate_id"]), gate_id="later", change="other", time=now())
        opened.gates.keep(replace(later, source="other", run_id="other"), {}, {})
    project.approve(gate)
    decided = "select verdict, decision, reviewer, reason from gates join reviews using (gate_id)"
    assert analyst(store, decided) == [("pass", "approve", "reviewer", "It is meant.")]
    labelled = "select agreement, labeller, count(*) from labels join calibrations using (labels_version) group by all"
    assert analyst(store, labelled) == [(0.75, "Kim", 4)]
    assert analyst(store, "select distinct vars->>'plan', metadata->>'ticket' from cases") == [("gold", "7")]

    project.write_jsonl("../events.jsonl", [{"id": "f1", "input": "退货?"}, {"id": "f2", "input": "Hello"}])
    project.cli("feedback", "add", "../events.jsonl")
    project.cli("feedback", "dismiss", "f2", "--by", "curator")
    queue = analyst(store, "select id, input, state, cluster_id from feedback order by id")
    assert queue == [("f1", "退货?", "open", None), ("f2", "Hello", "dismissed", None)]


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


def test_a_moved_store_gets_views_of_its_new_place_and_keeps_an_analysts_tables(
    project, tmp_path, monkeypatch
):
    project.run()
    moved = Path(shutil.move(project.path / ".evals", tmp_path / "it's [moved]"))
    with duckdb.connect(moved / "results.duckdb") as connection:
        connection.execute("create table notes as select 7")
    monkeypatch.setenv("EVAL_ASSETS_STORE", str(moved))
    project.cli("history")
    assert analyst(moved, "select count(*) from cases") == [(20,)]
    assert analyst(moved, "from notes") == [(7,)]


def test_a_file_of_views_that_cannot_be_opened_is_replaced_and_kept(project):
    project.cli("history")
    store = project.path / ".evals"
    (store / "results.duckdb").write_text("An analyst's tables, in a later format.")
    project.run()
    [kept] = store.glob("results.unreadable-*.duckdb")
    assert kept.read_text() == "An analyst's tables, in a later format."
    assert analyst(store, "select count(*) from runs") == [(1,)]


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


def test_a_table_of_many_rows_is_written_whole_and_in_order(tmp_path):
    rows = [{"number": n} for n in range(12_000)]
    write_tables(tmp_path, {"numbers": {"number": "int64"}}, {"numbers": rows})
    assert [path.name for path in tmp_path.iterdir()] == ["numbers.parquet"]
    assert read_rows(tmp_path / "numbers.parquet") == rows
