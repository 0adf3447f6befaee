import json
import random
import resource
import signal
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing

import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk, number_of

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


@pytest.mark.parametrize("model", ["bot", "grader"])
def test_an_unknown_finish_reason_is_an_error_that_is_paid_for_and_tried_again(project, model):
    def reply(request):
        is_half = request.model == f"{model}-1" and number_of(request) == 0
        return Reply(help_desk(request), finish_reason="insufficient_system_resource" if is_half else "eos")

    project.golden(cases(2))
    project.model(model, retries=1)
    project.server.reply = reply
    run = project.run()
    assert [case["status"] for case in run["cases"]] == ["error", "pass"]
    assert sum(count["made"] for count in run["calls"].values()) == project.server.calls()
    assert project.server.calls(f"{model}-1") == 3

    project.model(model, finish_reasons=["insufficient_system_resource"])
    again = project.run()
    assert (again["score"], again["tuple"], project.server.calls(f"{model}-1")) == (1, run["tuple"], 1)


def test_replies_are_read_and_timed_while_another_writer_holds_the_ledger(project):
    asked_again, was_asked = threading.Event(), []

    def hold_the_ledger(has_it):
        with closing(sqlite3.connect(project.path / ".evals/ledger.sqlite")) as ledger:
            ledger.execute("BEGIN IMMEDIATE")
            has_it.set()
            was_asked.append(asked_again.wait(20))

    def reply(request):
        if (count := project.server.calls()) == 1:
            threading.Thread(target=hold_the_ledger, args=[has_it := threading.Event()]).start()
            has_it.wait()
        if count == 4:
            asked_again.set()
        return Reply(help_desk(request), delay=0.1)

    project.golden(cases(4))
    project.configure(judge=None)
    project.model("bot", concurrency=1)
    project.server.reply = reply
    assert (project.run()["score"], was_asked) == (1, [True])


PROSE = "Answer each customer with care. " * 2700
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBO" * 20_000}}


@pytest.mark.parametrize(
    ("text", "counts", "is_cut"),
    [
        (PROSE, [{"prompt_tokens": 4096}] * 2, True),
        ("请仔细回答每位顾客" * 9600, [{"prompt_tokens": 4096}] * 2, True),
        ("请仔细回答每位顾客" * 900, [{"prompt_tokens": 4096}] * 2, False),
        (PROSE, [{"prompt_tokens": 4096, "prompt_tokens_details": {"cached_tokens": 13_000}}] * 2, False),
        (PROSE, [{"prompt_tokens": 17_000}, {"prompt_tokens": 600}], False),
        ([{"role": "user", "content": [PICTURE]}], [{"prompt_tokens": 765}] * 2, False),
    ],
    ids=["prose", "Chinese", "Chinese that fits", "cached", "cached with no word", "image"],
)
def test_a_run_says_when_the_server_cut_the_prompts(project, text, counts, is_cut):
    usages = iter(counts)
    project.server.reply = lambda request: Reply("item", usage={"completion_tokens": 1, **next(usages)})
    inputs = [
        f"{text} {n}" if isinstance(text, str) else [*text, {"role": "user", "content": f"{n}"}]
        for n in range(2)
    ]
    project.golden([{"input": each, "expected": "item"} for each in inputs])
    project.configure(judge=None, target={"model": "bot"})
    run = project.run()
    assert (run["score"], any("server cut the prompts" in note for note in run["notes"])) == (1, is_cut)
