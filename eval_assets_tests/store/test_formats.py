"""Each folder under formats/ is a project as a release left it. Every later release must open it, whole.

    repository.bundle  the default branch, a change and the data branch
    ledger.sql         the store's ledger
    results.tar.gz     the store's Parquet results
    said.json          what that release's commands said about them

To release a new format, run this file with WRITE_STORE_FIXTURE=1, which adds its folder. Never rewrite an old one.
"""

import gzip
import json
import os
import re
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from eval_assets import Store
from eval_assets.feedback.clusters import clusters_of
from eval_assets.gate.reviews import standing_approvals
from eval_assets.pipeline.planning import stored_plan
from eval_assets.store import tables
from eval_assets.store.database import FORMAT
from eval_assets_tests.support.code_targets import PLAIN_CLIENT
from eval_assets_tests.support.github_server import GitHubServer
from eval_assets_tests.support.hosting import Hosting
from eval_assets_tests.support.judges import LABELS, labels, pairwise, with_labels
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import GOLDEN, PROMPT, RUBRIC, cases, help_desk

FORMATS = Path(__file__).parent / "formats"
DATA_BRANCH = "eval-assets-data"
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
VIEWS = ("runs", "cases", "checks", "judgments", "costs", "spending", "team_costs", "suite_costs")
LATER_VIEWS = (  # of format 0002
    *("repeats", "messages", "metrics", "model_calls", "variants", "gates", "reviews", "labels"),
    *("calibrations", "feedback", "traffic", "production_scores"),
)
WORDING = ("ceiling", "notes")  # written anew by each release
EVENTS = [{"id": "f1", "input": "退货?"}, {"id": "f2", "input": "Hello"}, {"id": "f3"}]
TRAFFIC = [
    {"id": f"t{n}", "input": "退货?", "output": output, "time": "2025-03-04T12:00:00Z"}
    for n, output in enumerate(["Hello.", "How rude."])
]
SHOP = """\
class Shop:
    def __init__(self, vars):
        self.orders = {"A1": "open"}

    def cancel(self, order):
        self.orders[order] = "cancelled"
        return "Done."

    def state(self):
        return self.orders
"""
each_format = pytest.mark.parametrize("folder", sorted(FORMATS.glob("*")), ids=lambda folder: folder.name)


def models(request):
    """The help desk and its judge, a clerk and its customer, and two servers that report other ids."""
    if request.model == "customer-1":
        return "###STOP###" if "cancelled" in request.last else "It is A1."
    if request.model == "clerk-1":
        if request.messages[-1]["role"] == "tool":
            return "It is cancelled."
        cancel = {"name": "cancel", "arguments": {"order": "A1"}}
        return Reply(None, tool_calls=[cancel]) if "A1" in request.last else "Which order?"
    if request.model == "gateway-1":
        return Reply(help_desk(request), model="mix-b" if "break" in request.text else "mix-a")
    if request.model == "grader-of-tone":
        return Reply(help_desk(request), model="tone-old" if "at first" in request.text else "tone-new")
    if request.model.startswith("grader") and "answer-A" in request.last:
        return pairwise(lambda answer: "rude" not in answer)(request)
    return help_desk(request)


@pytest.fixture(autouse=True)
def models_at_a_lasting_address(server, monkeypatch):
    """An endpoint is part of a call's key, so the loopback server stands in for a fixed one, as its proxy."""
    server.reply = models
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GATEWAY_TOKEN", "tok-9fK2xQ7mZp41LwB8sVd3")


def configure(project):
    project.write("kb/items.md", "Each question has an item.")
    project.write("rules.py", "def is_short(input, expected, actual):\n    return len(actual) < 99\n")
    project.write("agent.py", "def answer(text):\n    return text.replace('question', 'item')\n")
    project.golden(cases(3))
    judge = {"model": "grader", "rubric": RUBRIC}
    project.suite["target"]["retrieval"] = {"index": "kb"}
    project.suite["checks"].append({"type": "python", "function": "rules:is_short"})
    project.suite["judge"] = judge
    project.suites["pairs"] = {**project.suite, "team": "sales", "judge": {**judge, "mode": "pairwise"}}
    project.suites["agent"] = {"golden": GOLDEN, "target": {"python": "agent:answer"}, "judge": judge}
    project.suite["metrics"] = {"tone": {"judge": judge}, "short": {"checks": project.suite["checks"][1:]}}
    add_further_suites(project)
    project.models["bot"]["params"] = {"temperature": 0}
    project.models["bot"]["headers"] = {"X-Team": "help-desk", "Authorization": "Bearer ${GATEWAY_TOKEN}"}
    for model in project.models.values():
        model["base_url"] = "http://models.invalid/v1"
    with_labels(project, labels(4, wrong=1, source="model"))


def add_further_suites(project):
    names = {"clerk": "clerk-1", "customer": "customer-1", "gateway": "gateway-1", "tone": "grader-of-tone"}
    for name, model in names.items():
        project.model(name, model=model, price={"input": 1, "output": 2})
    project.write("shop.py", SHOP)
    order = {"input": "Cancel it.", "goal": "Cancel order A1.", "expected_state": {"A1": "cancelled"}}
    project.write_jsonl("golden/shop.jsonl", [{"id": "cancel", **order}])
    tools = [{"name": "cancel", "parameters": {"type": "object"}}]
    project.suites["shop"] = {
        "golden": "golden/shop.jsonl",
        "target": {"model": "clerk", "tools": tools, "run_tools": "shop:Shop"},
        "user": {"model": "customer"},
    }
    project.write("app.py", PLAIN_CLIENT + "def answer(input):\n    return ask(input)\n")
    project.suites["app"] = {
        "golden": GOLDEN,
        "target": {"python": "app:answer", "record_calls": "bot", "concurrency": 1, "depends_on": ["app.py"]},
        "checks": [{"type": "contains"}],
    }
    project.write("rubrics/tone.md", "The answer is polite, at first.")
    project.suites["mixed"] = {
        "golden": GOLDEN,
        "target": {"model": "gateway", "prompt": PROMPT},
        "judge": {"model": "tone", "rubric": "rubrics/tone.md"},
    }


def fill_from_jobs(project, hosting):
    """A new judge, and approvals that were merged, abandoned and deleted. One pull request still waits."""
    configure(project)
    hosting.push_main()
    assert hosting.on_push().code == 0
    project.write("rubrics/tone.md", "The answer is polite.")
    hosting.push_main()
    assert hosting.on_push().code == 0

    def approved(number, prompt):
        pull = hosting.push(number, prompt)
        assert hosting.on_pull(pull).code == 3
        [comment] = hosting.github.our_comments(number)
        for command in re.findall(r"^/eval-assets approve .*", comment, re.M):
            hosting.on_comment(number, "maintainer", command.replace("YOUR REASON", "It is meant."))
        assert hosting.state(pull) == "success", comment
        return pull

    approved(1, "insult 0-1")
    hosting.merge(1)
    assert hosting.on_push().code == 0
    approved(2, "insult 0-3")
    hosting.on_pull(hosting.github.close_pull(2), action="closed")
    pull = approved(3, "insult 0-2")
    for number, comment in list(hosting.github.comments.items()):
        if comment["user"]["login"] == "maintainer" and comment["issue_url"].endswith("/3"):
            del hosting.github.comments[number]
    assert hosting.on_pull(pull).code == 3


def fill_from_a_laptop(project, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "EVAL_ASSETS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(project.path)
    project.switch("main")
    said(project, "github", "sync")
    said(project, "run", "support", "--set-baseline", "--label", "The launch")
    said(project, "github", "sync")
    said(project, "compare", "support", "--vary", "target.model=bot,gateway")
    answer = said(project, "judge", "labels", "support", "--json").json["labels"][0]["answer"]
    project.branch("change")
    for choice in ("fail", "pass"):
        said(project, "judge", "label", answer, choice, "--by", "curator", "support")
    project.commit()
    project.git("branch", "labelled")
    project.git("reset", "--quiet", "--hard", "main")

    project.prompt("insult 0-1, break 1-3")
    project.write("shop.py", SHOP.replace('"cancelled"', '"lost"'))
    project.commit()
    support, pairs, shop, _ = (project.gate(suite) for suite in ("support", "pairs", "shop", "mixed"))
    project.approve(support)
    project.approve(shop)
    project.approve(pairs, "reject")
    project.approve(pairs, "reopen")
    project.write_jsonl("../events.jsonl", EVENTS)
    project.cli("feedback", "add", "../events.jsonl", "--suite", "support")
    said(project, "feedback", "dismiss", "f2", "--by", "curator")
    said(project, "traffic", "add", project.write_jsonl("../traffic.jsonl", TRAFFIC), "--suite", "support")
    monkeypatch.setattr("eval_assets.defs.monitor_assets.measure_coverage", lambda *_: None)  # loads a model
    project.cli("monitor", "support")
    assert all(views(project, LATER_VIEWS).values())


def keep(project, folder):
    """Dagster's log and results.duckdb are left out: they name the machine's paths, and are made again."""
    store = project.path / ".evals"
    folder.mkdir(parents=True)
    project.git("fetch", "--quiet", "origin", f"{DATA_BRANCH}:{DATA_BRANCH}")
    project.git("bundle", "create", folder / "repository.bundle", "main", "change", "labelled", DATA_BRANCH)
    with closing(sqlite3.connect(store / "ledger.sqlite")) as ledger:
        dump = "\n".join(ledger.iterdump()) + "\n"
    assert not any(str(path) in dump for path in (project.path.parent, sys.prefix, FORMATS.parents[2]))
    (folder / "ledger.sql").write_text(dump, encoding="utf-8")
    with tarfile.open(folder / "results.tar.gz", "w:gz") as results:
        for path in sorted(store.glob("results/*/**/*")):
            if path.is_file():
                results.add(path, path.relative_to(store), filter=_ownerless)


def _ownerless(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return member


def clone(project, folder):
    """Make the project a fresh clone of the kept repository, on its default branch and with no store."""
    remote, path = project.path.parent / "kept.git", project.path
    shutil.rmtree(remote, ignore_errors=True)
    shutil.rmtree(path / ".evals", ignore_errors=True)
    project.git("clone", "--quiet", "--bare", "--branch=main", folder / "repository.bundle", remote)
    project.git("config", "remote.origin.url", remote)
    project.git("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
    project.git("fetch", "--quiet", "origin")
    project.git("checkout", "--quiet", "--force", "-B", "main", "origin/main")


def restore(project, folder):
    clone(project, folder)
    (store := project.path / ".evals").mkdir()
    (store / ".gitignore").write_text("*\n")
    with closing(sqlite3.connect(store / "ledger.sqlite")) as ledger:
        ledger.executescript((folder / "ledger.sql").read_text(encoding="utf-8"))
    with tarfile.open(folder / "results.tar.gz") as results:
        for member in results:
            (store / member.name).parent.mkdir(parents=True, exist_ok=True)
            (store / member.name).write_bytes(results.extractfile(member).read())


def said(project, *command):
    outcome = project.cli(*command)
    assert outcome.code == 0, outcome.err
    return outcome


def read(project, *command):
    outcome = said(project, *command, "--json")
    assert project.calls == (0, 0), command
    return without_wording(outcome.json)


def without_wording(value):
    if isinstance(value, dict):
        return {name: without_wording(part) for name, part in value.items() if name not in WORDING}
    return list(map(without_wording, value)) if isinstance(value, list) else value


def records(project):
    suites = yaml.safe_load(project.read("evals.yaml"))["suites"]
    history = {suite: read(project, "history", suite)["runs"] for suite in suites}
    with closing(Store(project.path / ".evals")) as store:  # only a later job would show these
        standing = {suite: sorted(each.id for each in standing_approvals(store, suite)) for suite in suites}
    run_ids = [run["run_id"] for runs in history.values() for run in runs]
    return {
        "history": history,
        "trend": {suite: read(project, "history", suite, "--trend")["runs"] for suite in suites},
        "replays": {run_id: read(project, "replay", run_id)["suites"][0] for run_id in run_ids},
        "waiting": read(project, "review", "list"),
        "reviews": read(project, "review", "log"),
        "standing approvals": standing,
        "cost": read(project, "cost"),
    }


def views(project, names):
    return {view: read(project, "sql", f"from {view} order by all")["rows"] for view in names}


def feedback(project):
    events = project.write_jsonl("../events.jsonl", EVENTS[:2])
    with closing(Store(project.path / ".evals")) as store:  # no command lists events without a model
        states = store.feedback.states("support")
        queue = {event.id: [event.input, states[event.id]] for event in store.feedback.of("support")}
    return {
        "queue": queue,
        "set aside": read(project, "feedback", "set-aside", "support"),
        "added again": read(project, "feedback", "add", events, "--suite", "support"),
    }


def measured(project, command):
    """What the command finds for each suite, which must cost no call but those of a spot check."""
    figures = ("score", "counts", "calibration", "verdict", "baseline_score", "delta")
    reports = without_wording(project.cli(command, "--json").json["suites"])
    if made := sum(project.calls):
        assert project.sql("select sum(calls) as n from spending where activity = 'spot check'") == [
            {"n": made}
        ]
    return {each["suite"]: {name: each[name] for name in figures if name in each} for each in reports}


def undone_label(project):
    """The store remembers what a label replaced."""
    project.git("checkout", "--quiet", "-B", "labelled", "origin/labelled")
    said(project, "judge", "undo", "--by", "curator", "support")
    return read(project, "judge", "labels", "support")


def of_the_store(project, folder):
    names = VIEWS if folder.name == "0001" else VIEWS + LATER_VIEWS
    return {**records(project), "views": views(project, names), "feedback": feedback(project)}


def of_new_work(project, folder):
    found = {"run": measured(project, "run"), "calibration": read(project, "judge", "calibrate", "support")}
    project.git("checkout", "--quiet", "-B", "change", "origin/change")
    found["gate"] = measured(project, "gate")
    return found if folder.name == "0001" else {**found, "undone label": undone_label(project)}


def of_the_data_branch(project, folder):
    said(project, "github", "sync")
    found = records(project)
    # The branch never held the judge's calls on labels.
    project.write("evals.yaml", project.read("evals.yaml").replace(f"labels: {LABELS}", ""))
    return {**found, "run": measured(project, "run")}


def assert_holds(found, expected, place="said"):
    """A later release may say more, and never less."""
    if isinstance(expected, dict):
        for name, part in expected.items():
            assert name in found, f"{place}.{name}"
            assert_holds(found[name], part, f"{place}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for at, part in enumerate(expected):
            assert_holds(found[at], part, f"{place}[{at}]")
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected), place


def assert_says_the_same(reading, project, folder):
    expected = json.loads((folder / "said.json").read_text())[reading.__name__]
    assert_holds(reading(project, folder), expected)


def test_every_released_format_has_a_fixture(project, tmp_path, monkeypatch):
    folder = FORMATS / FORMAT
    if os.environ.get("WRITE_STORE_FIXTURE") and not folder.exists():
        with GitHubServer() as github:
            fill_from_jobs(project, Hosting(project, github, tmp_path, monkeypatch))
            fill_from_a_laptop(project, monkeypatch)
        keep(project, folder)
        readings = {}
        for start, reading in ((restore, of_the_store), (restore, of_new_work), (clone, of_the_data_branch)):
            start(project, folder)
            readings[reading.__name__] = reading(project, folder)
        (folder / "said.json").write_text(json.dumps(readings) + "\n")
    is_released = "## Unreleased" not in CHANGELOG.read_text(encoding="utf-8")
    released = {f"{number:04}" for number in range(1, int(FORMAT) + is_released)}
    assert released <= {path.parent.name for path in FORMATS.glob("*/said.json")}


@each_format
def test_a_released_store_opens_whole(project, folder):
    restore(project, folder)
    assert_says_the_same(of_the_store, project, folder)


@each_format
def test_a_released_stores_calls_are_not_paid_for_again_and_its_reviews_hold(project, folder):
    restore(project, folder)
    assert_says_the_same(of_new_work, project, folder)
    project.git("checkout", "--quiet", "--force", "change")
    project.prompt("A prompt that was never recorded.")
    project.run("support")
    assert project.calls[0] == 3  # so a call would have been seen


@each_format
def test_a_released_data_branch_fills_a_new_store(project, folder):
    clone(project, folder)
    assert_says_the_same(of_the_data_branch, project, folder)


@each_format
def test_a_released_store_does_not_send_again_what_its_data_branch_has(project, folder):
    restore(project, folder)
    with closing(Store(project.path / ".evals")) as store:
        sent = b"".join(map(gzip.decompress, store.sharing.new_packs([], [], [])))
        assert store.database.rows(tables.postings.select())
    assert b'["eval_postings"' not in sent


@each_format
def test_the_plans_of_a_released_stores_runs_open(project, folder):
    restore(project, folder)
    with closing(Store(project.path / ".evals")) as store:
        plans = {key: plan for key, (_, plan) in store.plans.all().items() if plan.get("kind") == "run"}
        assert plans and all(
            stored_plan(store, key).suite.versions == plans[key]["versions"] for key in plans
        )


def test_a_cluster_of_the_first_format_gives_each_member_its_similarity(project):
    restore(project, FORMATS / "0001")
    counts = dict.fromkeys(["size", "open", "recent", "previous", "priority"], 1)
    cluster = {"id": "k", "title": "Hello", "members": ["f1", "f2"], "examples": [], "sources": {}, **counts}
    cluster["nearest_case"] = {"id": "c0", "input": "Hi", "similarity": 0.5}
    with closing(sqlite3.connect(project.path / ".evals/ledger.sqlite")) as ledger, ledger:
        ledger.execute("replace into eval_clusters values ('support', ?)", [json.dumps([cluster])])
    with closing(Store(project.path / ".evals")) as store:
        assert [each.similarities for each in clusters_of(store, "support")] == [[0.5, 0.5]]
        store.refresh_views(for_all_writers=True)
        assert store.results.query("select id, similarity from clusters")[1] == [("k", 0.5)]


@each_format
def test_a_released_store_moved_to_postgres_says_the_same_on_another_machine(
    project, folder, postgres, monkeypatch
):
    restore(project, folder)
    before = (ledger := project.path / ".evals/ledger.sqlite").read_bytes()
    monkeypatch.setenv("EVAL_ASSETS_DATABASE_URL", postgres.new_database())
    said(project, "store", "move")
    assert ledger.read_bytes() == before
    clone(project, folder)
    assert_says_the_same(of_the_store, project, folder)
    assert_says_the_same(of_new_work, project, folder)
