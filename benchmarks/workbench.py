"""How fast each page answers, with 2,000 runs of 500 cases.

    python -m benchmarks.workbench [--runs 2000] [--keep FOLDER]

The latest runs, a gate, a comparison and two days of traffic are real, against a loopback model. The year before
them is made of copies of their records. Each page is timed on a newly started server, and then again: by the clock,
and by the server's CPU time, which other work on the machine disturbs less.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import psutil
import requests
import sqlalchemy as sa

from benchmarks.commands import clean_environment, eval_assets, write_project, write_rows
from eval_assets import Store
from eval_assets.core.answers import Usage
from eval_assets.core.cases import BUCKETS
from eval_assets.core.hashing import digest
from eval_assets.feedback.clusters import clusters_of
from eval_assets.gate.reviews import record_review
from eval_assets.golden.label_picking import RECENT_RUNS
from eval_assets.store.calls import Account, Call, Charge, charges
from eval_assets.store.tables import now
from eval_assets.web.access import AccessPolicy
from eval_assets.web.app import create_app
from eval_assets_tests.support.model_server import ModelServer
from eval_assets_tests.support.project import help_desk
from eval_assets_tests.support.repository import Repository

CASES, LABELS, EVENTS, DAYS, ROWS_A_DAY = 500, 1000, 10_000, 365, 200
LIMIT = 0.5  # seconds
SENTENCE = "the order ships from our store within five days and a refund goes back to your card or account"
WORDS = SENTENCE.split()


def wordy(request):
    """Answers of 80 words, which differ from one prompt to the next."""
    padding = " ".join(random.Random(request.text).choices(WORDS, k=80))
    return help_desk(request) if request.model == "grader-1" else f"{help_desk(request)} {padding}"


def question(number):
    return " ".join(random.Random(number).choices(WORDS, k=8))


def measure_for_real(folder):
    repository = Repository(folder)
    golden = [
        {"id": f"c{n}", "input": f"question {n}", "expected": f"item {n}", "bucket": BUCKETS[n % 4]}
        for n in range(CASES)
    ]
    suite = {
        "team": "help-desk",
        "golden": "golden.jsonl",
        "target": {"model": "bot", "prompt": "prompt.md"},
        "checks": [{"type": "contains"}],
        "judge": {"model": "grader", "rubric": "rubric.md", "labels": "labels.jsonl"},
    }
    labels = [
        {"input": f"sample {n}", "output": "How rude." if n % 2 else "Gladly.", "label": n % 2 == 0}
        for n in range(LABELS)
    ]
    with ModelServer(wordy) as server:
        hosted = {"base_url": server.url, "price": {"input": 1, "output": 2}}
        models = {name: {"model": f"{name}-1", **hosted} for name in ("bot", "grader")}
        write_project(folder, {"models": models, "suites": {"support": suite}}, golden=golden, labels=labels)
        (folder / "rubric.md").write_text("The answer is polite.")
        prompt = folder / "prompt.md"
        rules = "".join(f"{question(n)}\n" for n in range(200))
        prompt.write_text(f"Be helpful. insult 0-40\n{rules}")
        repository.commit()
        prompt.write_text(f"Be helpful. insult 0-40 break 40-90\n{rules.replace('refund', 'credit')}")
        eval_assets(folder, "gate", exit_codes=(1,))
        for number in range(RECENT_RUNS):  # so that the gate's two are not among those derived at start-up
            prompt.write_text(f"Be helpful, take {number}. insult 0-40")
            repository.commit()
            eval_assets(folder, "run")
        (folder / "other.md").write_text("Be helpful, take 0. insult 0-40")
        eval_assets(folder, "compare", "--vary", "target.prompt=prompt.md,other.md")
        traffic = [
            {"input": question(n), "output": "Gladly." if n % 9 else "How rude.", "time": str(time)}
            for n in range(2 * ROWS_A_DAY)
            for time in [now() - timedelta(1 + n % 2)]
        ]
        write_rows(folder / "traffic.jsonl", traffic)
        eval_assets(folder, "traffic", "add", "traffic.jsonl")
        eval_assets(folder, "monitor")
    write_rows(folder / "events.jsonl", [{"input": question(n)} for n in range(EVENTS)])
    eval_assets(folder, "feedback", "add", "events.jsonl")
    eval_assets(folder, "feedback", "cluster")


def add_history(store, count):
    record, point = store.runs("support", None)[-1], store.trend.of("support")[0]
    [gate], notes = store.gates.of("support"), store.run_records.notes(record.run_id)
    terms, report = (store.gates.details(gate.gate_id, part) for part in ("terms", "report"))
    for number in range(1, count + 1):
        run_id, when = digest(number), record.time - timedelta(DAYS * number / count)
        team = f"team-{number % 4}"
        store.run_records.keep(replace(record, run_id=run_id, team=team, time=when), notes)
        kind = "run" if number % 100 else "pin"
        store.trend.add(replace(point, run_id=run_id, kind=kind, committed=when, time=when))
        names = {"gate_id": digest(run_id), "run_id": run_id, "change": digest([run_id])}
        verdict = "pass" if number % 50 else "review"
        older = replace(gate, **names, source=f"#{number}", verdict=verdict, time=when)
        store.gates.keep(older, terms, report | {"gate_id": older.gate_id, "change": older.change})
        if number % 10 == 5:
            record_review(store, older, "approve", "benchmark", "It is meant.", time=when)
        for activity in ("run", "extra samples"):
            charge(store, Account(run_id, "support", team, activity), when, "generation", "judge")


def add_days(store):
    score = store.production.of("support")[0]
    rows = store.traffic.find("support", store.traffic.ids_on("support", score.day))
    for number in range(1, DAYS - 1):
        ago = timedelta(number)
        store.production.keep(replace(score, day=score.day - ago))
        store.traffic.add([replace(row, id=f"{row.id}-{number}", time=row.time - ago) for row in rows])
        charge(
            store, Account(digest(["day", number]), "support", "help-desk", "monitor"), now() - ago, "judge"
        )


def charge(store, account, when, *purposes):
    call = Call(None, "bot-1", Usage(50_000, 5_000), 0.06)
    store.calls.record({}, [Charge(account, purpose, call) for purpose in purposes])
    store.database.execute(sa.update(charges).where(charges.c.run_id == account.run_id).values(time=when))


@contextmanager
def workbench(folder):
    command = [sys.executable, "-m", "eval_assets", "ui", "--port", "0"]
    with subprocess.Popen(
        command, cwd=folder, env=clean_environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url, http = re.search(r"http://\S+", process.stdout.readline())[0], requests.Session()
            http.trust_env = False
            http.cookies[f"eval_assets_name_{url.rpartition(':')[2]}"] = "benchmark"
            http.get(url + "/static/icon.svg")
            server = psutil.Process(process.pid)

            def seconds(path):
                wall, cpu = time.perf_counter(), sum(server.cpu_times()[:4])
                http.get(url + path).raise_for_status()
                return time.perf_counter() - wall, sum(server.cpu_times()[:4]) - cpu

            yield seconds
        finally:
            process.terminate()


def pages(store):
    """Every route that a browser can get, and the views of them that read most."""
    ids = {
        "run_id": store.gates.of("support", 1)[0].run_id,
        "cluster_id": clusters_of(store, "support")[0].id,
    }
    routes = create_app(store, AccessPolicy("127.0.0.1", None)).openapi()["paths"]
    day = store.production.of("support")[-1].day
    views = ["/trend?last=0", "/costs?days=180", f"/production?day={day}"]
    return sorted([*(path.format(**ids) for path in routes if "get" in routes[path]), *views])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--keep", type=Path, help="Build the project here, or use the one built here before.")
    parser.add_argument("--only", default="", help="Time only the pages whose address matches this pattern.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch) / "project"
        if not (folder / "evals.yaml").exists():
            measure_for_real(folder)
        with closing(Store(folder / ".evals", database_url="")) as store:
            if len(store.gates.of("support", 2)) == 1:
                add_history(store, options.runs - len(store.runs("support", None)))
                add_days(store)
            print(f"{len(store.runs('support', None)):,} runs of {CASES} cases")
            paths = [path for path in pages(store) if re.search(options.only, path)]
        print(f"{'page':36} first   CPU  again   CPU  start-up")
        slowest = 0
        for path in paths:
            launched = time.perf_counter()
            with workbench(folder) as seconds:
                start_up = time.perf_counter() - launched
                first, again = seconds(path), seconds(path)
            slowest = max(slowest, first[0], again[0])
            times = "  ".join(f"{wall:5.2f} {cpu:5.2f}" for wall, cpu in (first, again))
            print(f"{path:36} {times}  {start_up:8.1f}", flush=True)
    if slowest > LIMIT:
        sys.exit(f"The slowest page took {slowest:.2f} s.")


if __name__ == "__main__":
    main()
