"""What was parsed or scored before is used again, but only while all that it was made from is the same."""

import gzip
import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from eval_assets.checks.text import ContainsCheck
from eval_assets.project import parsed_files
from eval_assets.store import work_cache
from eval_assets.store.work_cache import WorkCache
from eval_assets_tests.support.project import GOLDEN, RUBRIC, cases


@pytest.fixture
def work(monkeypatch):
    """Counts the files that are parsed and the answers that are checked."""
    counts = Counter()

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: counts.update([name]) or real(*given))

    count(parsed_files, "read_golden"), count(parsed_files, "read_outputs"), count(ContainsCheck, "_decide")
    return counts


def record(project, text="It is item {}."):
    project.write_jsonl("outputs.jsonl", [{"id": f"c{n}", "output": text.format(n)} for n in range(20)])
    project.configure(target={"outputs": "outputs.jsonl"}, judge=None)


def entries(project):
    return list((project.path / ".evals/cache").iterdir())


def test_the_same_run_again_parses_and_checks_nothing_and_reports_the_same(project, work):
    project.prompt("break 0-3, insult 3-5")
    project.configure(repeats=2, metrics={"tone": {"judge": {"model": "grader", "rubric": RUBRIC}}})
    project.run()
    project.model("bot", price={"input": 7, "output": 7})
    work.clear()
    recalled = project.run()
    assert not work and recalled["calls"]["generation"]["reused"] == 40

    shutil.rmtree(project.path / ".evals/cache")
    assert project.run() == recalled
    assert (work, project.calls) == ({"read_golden": 1, "_decide": 40}, (0, 0))


def test_a_gate_works_only_on_the_change_and_a_replay_on_everything(project, work):
    record(project)
    project.start_from()
    base = project.run()
    record(project, "It is item {}!")
    work.clear()
    assert project.gate()["verdict"] == "pass"
    assert work == {"read_outputs": 1, "_decide": 20}

    work.clear()
    assert project.cli("replay", base["run_id"]).code == 0
    assert work == {"_decide": 20}


def test_an_edit_shows_though_the_file_keeps_its_size_and_time(project):
    record(project)
    assert project.run()["score"] == 1
    before = (project.path / GOLDEN).stat()
    project.golden([*cases(19), {"id": "c19", "input": "question 19", "expected": "item 91"}])
    os.utime(project.path / GOLDEN, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.run()["score"] == 0.95


def test_a_run_is_scored_again_when_one_of_its_calls_is_replaced_or_gone(project):
    project.configure(judge=None)
    assert project.run()["score"] == 1
    for statement, score, made in [
        ("UPDATE eval_calls SET record = replace(record, 'item 7.', 'nothing')", 0.95, 0),
        ("DELETE FROM eval_calls WHERE record LIKE '%nothing%'", 1, 1),
    ]:
        with closing(sqlite3.connect(project.path / ".evals/ledger.sqlite")) as ledger, ledger:
            ledger.execute(statement)
        assert (project.run()["score"], project.calls) == (score, (made, 0))


def test_a_value_that_turns_out_to_be_a_secret_is_masked_and_no_longer_kept(project, monkeypatch):
    record(project, "It is item {}, says walrus-9931-tusk.")
    assert "walrus" in project.run()["cases"][0]["output"]
    monkeypatch.setenv("SHOP_PASSWORD", "walrus-9931-tusk")
    assert project.run()["cases"][0]["output"] == "It is item 0, says [secret]."
    shutil.rmtree(project.path / ".evals/cache")
    project.write_jsonl("outputs.jsonl", [{"id": f"c{n}", "output": "Fine."} for n in range(20)])
    project.start_from(cases(20, vars={"key": "walrus-9931-tusk"}))
    project.golden(cases(20))
    project.gate()
    assert entries(project) and not any(
        b"walrus" in gzip.decompress(path.read_bytes()) for path in entries(project)
    )


def test_damage_an_upgrade_and_pruning_only_cost_the_work(project, work, tmp_path, monkeypatch):
    def damage():
        for path in entries(project):
            saved = path.read_bytes()
            path.write_bytes(saved[:11] + bytes([saved[11] ^ 1]) + saved[12:])

    def upgrade():
        (tmp_path / "regex-9999.1.dist-info").mkdir()
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(work_cache, "PROGRAM", work_cache._program())

    record(project)
    first = project.run()
    for event in (damage, upgrade, lambda: project.cli("prune", "--older-than", 30)):
        event()
        work.clear()
        assert project.run() == first
        assert work == {"read_golden": 1, "read_outputs": 1, "_decide": 20}


def test_the_least_recently_used_value_goes_first(tmp_path, monkeypatch):
    monkeypatch.setattr(work_cache, "MOST_ENTRIES", 2)
    cache = WorkCache(tmp_path)
    cache.keep("old", 1), cache.keep("unused", 2)
    for path in (tmp_path / "cache").iterdir():
        os.utime(path, (0, 0))
    assert cache.find("old", int) == 1
    cache.keep("new", 3)
    assert [cache.find(key, int) for key in ("old", "unused", "new")] == [1, None, 3]


def test_a_store_in_a_folder_of_the_users_leaves_their_own_cache_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(work_cache, "MOST_ENTRIES", 1)
    (tmp_path / "cache/models").mkdir(parents=True)
    theirs = [tmp_path / "cache/models/weights.bin", tmp_path / "cache" / ("0" * 32)]
    for path in theirs:
        path.write_text("Mine.")
    cache = WorkCache(tmp_path)
    cache.keep("key", 1)
    assert cache.find("key", int) == 1
    cache.clear()
    assert cache.find("key", int) is None and all(path.exists() for path in theirs)


@pytest.mark.parametrize("value", [2**70, "half a \ud83d character"])
def test_a_value_that_cannot_be_kept_exactly_is_not_kept(tmp_path, value):
    WorkCache(tmp_path).keep("key", [value])
    assert WorkCache(tmp_path).find("key", list) is None
