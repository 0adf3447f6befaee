"""The command line on a ledger that a team shares."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import dagster as dg
import pytest

from eval_assets_tests.support.project import cases
from eval_assets_tests.support.servers import (
    PASSWORD,
    REPOSITORY,
    dagster_on_postgres,
    free_port,
    postgres_program,
)


def back_up_and_restore(project, ledger, folder):
    """As docs/guides/deployment.md says, into a new store folder."""
    folder.mkdir()
    if old := os.environ.get("EVAL_ASSETS_DATABASE_URL"):
        dump = folder.with_suffix(".dump")
        subprocess.run([postgres_program("pg_dump"), "--format=custom", f"--file={dump}", old], check=True)
        ledger()
        new = os.environ["EVAL_ASSETS_DATABASE_URL"]
        subprocess.run([postgres_program("pg_restore"), "--no-owner", f"--dbname={new}", dump], check=True)
    else:
        with closing(sqlite3.connect(project.path / ".evals/ledger.sqlite")) as connection:
            connection.execute("VACUUM INTO ?", [str(folder / "ledger.sqlite")])


def test_a_run_a_gate_and_a_review_survive_a_backup_and_replay_in_another_folder(
    project, ledger, tmp_path, monkeypatch
):
    monkeypatch.setenv("EVAL_ASSETS_SITE", "office")  # both folders reach the same loopback server
    project.start_from(cases(100))
    base = project.run()
    project.prompt("insult 0-3")
    gate = project.gate()
    assert gate["verdict"] == "review"
    project.approve(gate)
    results = project.sql("select * from cases order by run_id, case_id")
    assert len(results) == 200

    back_up_and_restore(project, ledger, tmp_path / "restored")
    monkeypatch.setenv("EVAL_ASSETS_STORE", str(tmp_path / "restored"))
    assert project.sql("select * from cases order by run_id, case_id") == results
    assert project.cli("replay", base["run_id"], "--json").suite["cases"] == base["cases"]
    assert (project.gate()["verdict"], project.calls) == ("pass", (0, 0))


@pytest.mark.parametrize("scheme", ["postgresql", "postgres"])
def test_dagster_and_a_second_store_folder_share_the_ledgers_database(
    project, postgres, scheme, tmp_path, monkeypatch
):
    monkeypatch.setenv("EVAL_ASSETS_DATABASE_URL", postgres.new_database().replace("postgresql", scheme))
    monkeypatch.setenv("DAGSTER_HOME", dagster_on_postgres(tmp_path / "dagster"))
    made = project.run()
    assert not list(tmp_path.rglob("*.db")) and not list(tmp_path.rglob("*.sqlite"))
    with dg.DagsterInstance.from_config(dagster_on_postgres(tmp_path / "elsewhere")) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True]
        assert instance.get_latest_materialization_event(dg.AssetKey("run_results"))
        assert instance.run_monitoring_enabled and not instance.telemetry_enabled
    monkeypatch.setenv("EVAL_ASSETS_STORE", str(tmp_path / "second"))
    assert project.sql("select run_id, score from runs") == [{"run_id": made["run_id"], "score": 1}]


def test_the_file_for_one_machine_monitors_runs_and_sends_no_telemetry(tmp_path):
    shutil.copy(REPOSITORY / "dagster.yaml", tmp_path)
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        assert instance.run_monitoring_enabled and not instance.telemetry_enabled


def test_a_database_that_is_down_is_named_without_its_password(project, monkeypatch):
    monkeypatch.setenv("EVAL_ASSETS_DATABASE_URL", f"postgresql://evals:{PASSWORD}@127.0.0.1:{free_port()}/x")
    outcome = project.cli("run")
    assert outcome.code == 4 and "127.0.0.1" in outcome.err and "of-the-tests" not in outcome.err
