"""A command keeps Dagster's SQLite files open, and shares them with Dagster's own classes."""

import sqlite3
from contextlib import closing
from queue import Queue

import dagster as dg
import pytest

from eval_assets.defs.instance import open_instance


@dg.job
def nothing():
    pass


@pytest.fixture
def ours(tmp_path, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    with open_instance(tmp_path) as instance:
        yield instance


@pytest.fixture
def theirs(ours, tmp_path):
    with dg.DagsterInstance.from_config(str(tmp_path / "dagster")) as instance:
        yield instance


def layout_of(home):
    """Each file's tables, revision and finished data migrations."""
    found = {}
    for path in home.rglob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            found[str(path.relative_to(home))] = [
                sorted(database.execute(query).fetchall())
                for query in (
                    "SELECT name, sql FROM sqlite_master",
                    "SELECT * FROM alembic_version",
                    "SELECT name FROM secondary_indexes WHERE migration_completed NOT NULL",
                    "PRAGMA journal_mode",
                )
            ]
    return found


def test_a_new_instance_has_the_files_that_dagster_would_make(ours, tmp_path):
    (home := tmp_path / "theirs").mkdir()
    with dg.DagsterInstance.from_config(str(home)) as theirs:
        for instance in (ours, theirs):
            instance.all_logs("a-run")
    assert len(layout_of(home)) == 4
    assert layout_of(tmp_path / "dagster") == layout_of(home)


def test_the_ui_sees_a_runs_events_as_they_happen(ours, theirs):
    run, seen = ours.create_run_for_job(nothing), Queue()
    ours.report_engine_event("first", run)
    theirs.watch_event_logs(run.run_id, None, lambda event, _: seen.put(event.message))
    ours.report_engine_event("second", run)
    assert [seen.get(timeout=20) for _ in range(2)] == ["first", "second"]


def test_a_half_read_result_does_not_hide_what_another_process_writes(ours, theirs):
    ours.add_dynamic_partitions("tuples", ["a", "b", "c"])
    with ours.event_log_storage.index_connection() as connection:
        unfinished = connection.exec_driver_sql("SELECT partition FROM dynamic_partitions")
        unfinished.fetchone()
    theirs.add_dynamic_partitions("tuples", ["d"])
    ours.add_dynamic_partitions("tuples", ["e"])
    assert ours.get_dynamic_partitions("tuples") == list("abcde")
