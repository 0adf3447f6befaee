"""Slow rules, damaged files, full disks and signals: each ends soon, says why, and leaves nothing behind."""

import json
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import duckdb
import psutil
import pytest

from eval_assets_tests.support.project import GOLDEN, cases

PATIENCE = 60  # seconds; far less than the slow rules below would take
SLOW = "^(a|a)+$"
NEAR_MATCH = "a" * 40 + "!"
DETACHING = """\
import os, sys, time
from subprocess import DEVNULL, Popen
child = Popen(["sleep", "600"], start_new_session=True, stdout=DEVNULL, stderr=DEVNULL)
open(os.path.join(sys.argv[1], str(child.pid)), "w").close()
time.sleep(float(sys.argv[2]))
print("item 0")
"""


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def start(project):
    """Starts a command in a process of its own, which does not outlive the test."""
    started = []

    def start_one(*arguments, **options):
        started.append(project.start(*arguments, **options))
        return started[-1]

    yield start_one
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The temporary folder of commands that start in a process of their own."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def as_a_background_job():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def as_a_foreground_job():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def record(project, output, count):
    project.write_jsonl("outputs.jsonl", [{"id": f"c{n}", "output": output} for n in range(count)])


@pytest.mark.parametrize(
    ("check", "output"),
    [
        ({"type": "regex", "value": SLOW}, NEAR_MATCH),
        ({"type": "json_schema", "schema": {"pattern": SLOW}}, json.dumps(NEAR_MATCH)),
        (
            {"type": "json_schema", "schema": {"uniqueItems": True}},
            json.dumps([{"a": n} for n in range(1200)]),
        ),
    ],
    ids=["regex", "schema-pattern", "no-pattern"],
)
def test_a_slow_rule_does_not_hold_a_gate_past_its_time_budget(project, start, check, output):
    record(project, output, 150)
    settings = {"target": {"outputs": "outputs.jsonl"}, "checks": [check], "gate": {"time_budget": 1}}
    project.start_from(cases(150), judge=None, **settings)
    record(project, output + " ", 150)
    gate = start("gate")
    out, err = gate.communicate(timeout=PATIENCE)
    assert gate.returncode == 4, err
    assert "time_budget" in out


def test_ctrl_c_stops_a_run_in_the_middle_of_slow_rules(project, start):
    record(project, NEAR_MATCH, 150)
    project.golden(cases(150))
    project.configure(
        target={"outputs": "outputs.jsonl"}, checks=[{"type": "regex", "value": SLOW}], judge=None
    )
    run = start("run", preexec_fn=as_a_foreground_job)
    wait_until((project.path / ".evals/dagster").exists)
    run.send_signal(signal.SIGINT)
    run.communicate(timeout=PATIENCE)
    assert run.returncode == 130


def truncated(content):
    return content[: len(content) // 2]


def overwritten(content):
    return content[:20] + bytes(byte ^ 255 for byte in content[20:60]) + content[60:]


def test_any_damaged_result_file_is_rebuilt_from_the_ledger(project):
    project.golden(cases(2))
    project.run()
    query = "from runs, cases, checks, judgments, costs, spending order by all"
    before, store = project.sql(query), project.path / ".evals"
    kinds = ("cases.parquet", "costs.parquet", "fingerprint", "checked", "hashes", "views")
    files = [path for kind in kinds for path in (store / "results").rglob(kind)]
    assert before and {path.name for path in files} == set(kinds)
    for path in files:
        path.write_bytes(truncated(path.read_bytes()))
        assert project.sql(query) == before, path
    for path in files:
        path.write_bytes(overwritten(path.read_bytes()))
    assert project.sql(query) == before


@pytest.mark.parametrize("damage", [truncated, overwritten])
def test_a_damaged_views_file_is_built_again(project, damage):
    project.sql("select 1")
    views = project.path / ".evals/results.duckdb"
    views.write_bytes(damage(views.read_bytes()))
    project.cli("history")
    with duckdb.connect(views) as connection:
        assert connection.execute("select count(*) from runs").fetchall() == [(0,)]
        connection.execute("create table notes as select 7")
    project.cli("history")
    with duckdb.connect(views) as connection:
        assert connection.execute("from notes").fetchall() == [(7,)]


@pytest.mark.parametrize(("command", "limit"), [("run", 1000), ("run", 200_000), ("gate", 1_000_000)])
def test_a_write_that_finds_no_room_names_the_cause_and_leaves_the_verdict(project, start, command, limit):
    project.write("large.txt", "x" * 2_000_000)
    project.start_from(cases(2))
    project.prompt("Be brief.")
    process = start(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 4
    assert "lack of space" in err and "Traceback" not in err
    assert project.run()["score"] == 1


def test_a_report_that_finds_no_room_names_the_cause(project):
    outcome = project.cli("gate", "--markdown", "/dev/full")
    assert outcome.code == 0 and "passed" in outcome.out
    assert "No space left" in outcome.err


@pytest.fixture
def detaching(project, tmp_path):
    """Makes a command that leaves a child in a session of its own the target. It gives those children."""
    (folder := tmp_path / "children").mkdir()
    seen = {}

    def children():
        for path in folder.iterdir():
            with suppress(psutil.NoSuchProcess):
                seen.setdefault(path.name, psutil.Process(int(path.name)))
        return [child for child in seen.values() if is_alive(child)]

    def make(seconds):
        project.write("bot.py", DETACHING)
        command = [sys.executable, "bot.py", str(folder), str(seconds)]
        project.start_from(cases(1), target={"command": command}, judge=None)
        project.write("bot.py", DETACHING + "# edited\n")
        return children

    yield make
    for child in children():
        child.kill()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_a_gate_leaves_no_checkout_and_no_child(start, detaching, temporary, how):
    children = detaching(600)
    gate = start("gate", preexec_fn=as_a_background_job)
    wait_until(lambda: len(children()) == 2)
    assert list(temporary.glob("eval-assets-checkout-*"))
    gate.send_signal(how)
    _, err = gate.communicate(timeout=PATIENCE)
    assert gate.returncode == 130, err
    assert list(temporary.glob("eval-assets-*")) == []
    wait_until(lambda: not children())


def test_a_child_whose_parent_has_ended_does_not_outlive_the_run(project, detaching):
    children = detaching(0)
    assert project.run()["score"] == 1
    wait_until(lambda: not children())


def test_the_next_command_clears_what_a_kill_left_and_spares_a_live_command(start, detaching, temporary):
    children = detaching(600)
    gate = start("gate")
    wait_until(lambda: len(children()) == 2)
    in_use = set(temporary.glob("eval-assets-*"))
    start("history").communicate()
    assert in_use and in_use <= set(temporary.iterdir()) and len(children()) == 2
    gate.kill()
    gate.wait()
    assert len(children()) == 2
    start("history").communicate()
    assert list(temporary.glob("eval-assets-*")) == []
    wait_until(lambda: not children())


def test_dagster_in_the_background_ends_with_its_children_on_sigterm(start):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    dagster = start("dagster", "--port", port, preexec_fn=as_a_background_job, **quiet)

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens)
    family = psutil.Process(dagster.pid).children(recursive=True)
    try:
        dagster.terminate()
        dagster.wait(PATIENCE)
        assert len(family) >= 3
        wait_until(lambda: not any(map(is_alive, family)))
    finally:
        for process in filter(is_alive, family):
            process.kill()


def test_a_relative_store_starts_at_evals_yaml(project, monkeypatch):
    monkeypatch.setenv("EVAL_ASSETS_STORE", "kept/store")
    project.golden(cases(1))
    monkeypatch.chdir(project.path / "prompts")
    run_id = project.run()["run_id"]
    monkeypatch.chdir(project.path / "golden")
    assert project.sql("select run_id from runs") == [{"run_id": run_id}]
    assert list(project.path.rglob("kept")) == [project.path / "kept"]


def answer_with_a_call(project, ids, **settings):
    rows = [{"id": id, "output": "Hi.", "tool_calls": [{"name": "refund", "arguments": {}}]} for id in ids]
    project.write_jsonl("outputs.jsonl", [*rows, {"id": "quiet", "output": "Hi."}])
    project.configure(target={"outputs": "outputs.jsonl"}, judge=None, **settings)
    return {case["id"]: case["status"] for case in project.run()["cases"]}


@pytest.mark.parametrize("checks", [None, [{"type": "tool_call"}]])
def test_an_empty_list_of_expected_tools_allows_no_call(project, checks):
    project.golden(
        [
            {"id": "quiet", "input": "a", "expected_tools": []},
            {"id": "calls", "input": "b", "expected_tools": []},
            {"id": "own", "input": "c", "expected_tools": [], "checks": [{"type": "tool_call"}]},
        ]
    )
    statuses = answer_with_a_call(project, ["calls", "own"], checks=checks)
    assert statuses == {"quiet": "pass", "calls": "fail", "own": "fail"}


def test_a_blank_cell_of_expected_tools_asks_nothing(project):
    project.write("cases.csv", "id,input,expected,expected_tools\nblank,a,Hi,\nnone,b,Hi,[]\n")
    assert answer_with_a_call(project, ["blank", "none"], golden="cases.csv") == {
        "blank": "pass",
        "none": "fail",
    }


def test_an_import_forbids_calls_only_where_its_source_does(project):
    given = {"absent": {}, "null": {"expected_tools": None}, "none": {"expected_tools": []}}
    rows = [{"id": id, "input": id, "expected_output": "Hi", **tools} for id, tools in given.items()]
    project.write_jsonl("theirs.jsonl", rows)
    (project.path / GOLDEN).unlink()
    assert project.cli("golden", "import", "theirs.jsonl").code == 0
    assert answer_with_a_call(project, given) == {"absent": "pass", "null": "pass", "none": "fail"}


def test_a_suites_own_list_of_calls_does_not_hide_a_cases_expected_tools(project):
    project.golden([{"id": "calls", "input": "a", "expected_tools": ["find_order"]}])
    checks = [{"type": "tool_call", "name": "refund"}]
    assert answer_with_a_call(project, ["calls"], checks=checks) == {"calls": "fail"}


def test_pick_creates_the_label_file_and_the_judge_is_uncalibrated_until_it_is_filled(project):
    project.start_from(cases(2), judge={**project.suite["judge"], "labels": "labels/new.jsonl"})
    assert "uncalibrated" in project.cli("run").out
    assert project.cli("judge", "pick", "--json").json == {"picked": 2, "file": "labels/new.jsonl"}
    assert len(project.read("labels/new.jsonl").splitlines()) == 2
    gate = project.cli("gate")
    assert gate.code == 0 and "uncalibrated" in gate.out
