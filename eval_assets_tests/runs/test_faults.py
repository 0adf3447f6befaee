import json
import random
import resource
import signal
import time
from collections import Counter

import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk

FAULTS = [Reply(status=429), Reply(status=503), Reply(drop=True), Reply(delay=600)]


def test_a_fifth_of_the_calls_failing_loses_no_case_and_changes_no_score(project):
    chance, attempts = random.Random(0), Counter()

    def reply(request):
        attempts[request.text] += 1
        return (
            chance.choice(FAULTS)
            if chance.random() < 0.2 and attempts[request.text] < 4
            else help_desk(request)
        )

    project.server.reply = reply
    project.golden(cases(100))
    project.prompt("break 0-20, insult 20-30")
    for name in ("bot", "grader"):
        project.model(name, timeout=2)
    run = project.run()
    assert (run["score"], run["counts"]["errors"]) == (0.7, 0)
    assert sum(project.calls) > 200


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Reply(status=401, error="Incorrect API key."), "key"),
        (Reply(status=429, error={"message": "Pay up.", "type": "insufficient_quota"}), "quota"),
    ],
)
def test_a_lasting_fault_stops_the_run_with_its_cause_and_keeps_what_it_has(project, fault, cause):
    project.golden(cases(200))
    project.model("bot", concurrency=4)
    project.configure(judge=None)
    project.server.reply = lambda request: fault if len(project.server.requests) > 50 else help_desk(request)
    outcome = project.cli("run", "--json")
    assert outcome.code == 4
    assert cause in outcome.suite["stopped"]
    assert project.calls[0] <= 54
    project.server.reply = help_desk
    assert project.run()["score"] == 1
    assert project.calls[0] <= 154


def test_a_dead_server_stops_the_run(project):
    project.server.stop()
    outcome = project.cli("run", "--json")
    assert (outcome.code, outcome.suite["counts"]["errors"]) == (4, 20)
    assert "gives no answers" in outcome.suite["stopped"]


def started_and_stopped(project, how, when):
    process = project.start("run")
    while not when() and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(how)
    _, errors = process.communicate()
    return process.returncode, errors


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_after_being_stopped_at_any_moment_only_the_calls_in_flight_are_repeated(project, how):
    project.golden(cases(200))
    project.model("bot", concurrency=4)
    project.model("grader", concurrency=4)
    project.server.reply = lambda request: Reply(help_desk(request), delay=0.05)
    store, asked = project.path / ".evals", project.server.requests
    moments = [
        lambda: (store / "ledger.sqlite").exists(),
        lambda: len(asked) > 10,
        lambda: any(store.glob("tmp*")) or (store / "dagster/history").exists(),
        lambda: len(asked) > 330,
    ]
    for moment in moments:
        code, errors = started_and_stopped(project, how, moment)
        assert code in (130, -how, 0), errors
        assert "Traceback" not in errors
    before = len(asked)
    assert project.run()["score"] == 1
    assert before + sum(project.calls) <= 400 + 3 * 8
    assert project.sql("select count(*) as cases from cases") == [{"cases": 200}]


def test_a_full_disk_loses_nothing_that_was_stored(project):
    first = project.run()
    project.golden(cases(300))
    project.server.reply = lambda r: help_desk(r) + " So on." * 500 * (r.model == "bot-1")

    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    process = project.start("run", preexec_fn=leave_little_room)
    _, errors = process.communicate()
    assert process.returncode == 4
    assert "Traceback" not in errors, errors
    assert project.cli("replay", first["run_id"], "--json").suite["score"] == 1
    assert project.run()["score"] == 1
    assert project.calls[0] < 280


def test_several_runs_at_once_on_a_new_store_all_finish_and_agree(project):
    chance = random.Random(0)
    project.server.reply = lambda r: "No." if r.model == "bot-1" and chance.random() < 0.5 else help_desk(r)
    project.golden(cases(60))
    processes = [project.start("run", "--json") for _ in range(4)]
    endings = [(*process.communicate(), process.returncode) for process in processes]
    assert [code for _, _, code in endings] == [0] * 4, endings
    runs = [json.loads(output)["suites"][0] for output, _, _ in endings]
    assert all(run["cases"] == runs[0]["cases"] for run in runs)
    assert project.sql("select score from runs") == [{"score": runs[0]["score"]}]
