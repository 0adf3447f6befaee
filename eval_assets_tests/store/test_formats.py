"""Each folder under formats/ is a store that a release wrote. Every later release must open it, whole.

When the format changes, run this file with WRITE_STORE_FIXTURE=1 to add a folder. Never rewrite an old one.
"""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from eval_assets import Store
from eval_assets.feedback.states import states_of
from eval_assets.gate.reviews import report_of
from eval_assets.store.database import FORMAT
from eval_assets_tests.support.judges import judged_by, labels, pairwise, with_labels
from eval_assets_tests.support.project import RUBRIC, cases, help_desk

FORMATS = Path(__file__).parent / "formats"
SUITES = ("support", "pairs")


def fill(project):
    """A little of everything that a store holds."""
    polite = pairwise(lambda answer: "rude" not in answer)
    project.server.reply = judged_by(
        lambda request: polite(request) if "answer-A" in request.last else help_desk(request)
    )
    project.write("kb/items.md", "Each question has an item.")
    project.write("rules.py", "def is_short(input, expected, actual):\n    return len(actual) < 99\n")
    project.suite["target"]["retrieval"] = {"index": "kb"}
    project.suite["checks"].append({"type": "python", "function": "rules:is_short"})
    project.suites["pairs"] = {
        **project.suite,
        "judge": {"model": "grader", "rubric": RUBRIC, "mode": "pairwise"},
    }
    with_labels(project, labels(4, wrong=1, source="model"))
    project.start_from(cases(3))
    project.cli("run", "--set-baseline")
    project.prompt("insult 0-1")
    project.approve(project.cli("gate", "--json").json["suites"][0])
    events = project.write_jsonl(
        "../events.jsonl", [{"id": "f1", "input": "退货?"}, {"id": "f2", "input": "Hello"}]
    )
    project.cli("feedback", "add", events, "--suite", "support")
    project.cli("feedback", "dismiss", "f2", "--by", "curator")


def contents(project):
    def said(*command):
        return project.cli(*command, "--json").json

    runs = [run for suite in SUITES for run in said("history", suite)["runs"]]
    with closing(Store(os.environ["EVAL_ASSETS_STORE"])) as store:
        gates = {gate.gate_id: report_of(store, gate.gate_id).reasons for gate in store.gates.current()}
        feedback = [
            [event.input, states_of(store, "support")[event.id]] for event in store.feedback.of("support")
        ]
    return {
        "history": runs,
        "replays": [said("replay", run["run_id"])["suites"][0] for run in runs],
        "gates": gates,
        "waiting": said("review", "list"),
        "reviews": said("review", "log"),
        "cost": said("cost")["teams"],
        "feedback": feedback,
        "results": said("sql", "select run_id, case_id, score, output from cases order by all"),
    }


def holds(found, expected):
    """A later release may say more, and never less."""
    if isinstance(expected, dict):
        return all(name in found and holds(found[name], part) for name, part in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def without_wording(value):
    if isinstance(value, dict):
        return {
            name: without_wording(part) for name, part in value.items() if name not in ("ceiling", "notes")
        }
    return list(map(without_wording, value)) if isinstance(value, list) else value


def test_this_releases_format_has_a_fixture(project, tmp_path, monkeypatch):
    folder = FORMATS / FORMAT
    if os.environ.get("WRITE_STORE_FIXTURE") and not folder.exists():
        monkeypatch.setenv("EVAL_ASSETS_STORE", str(tmp_path / "store"))
        fill(project)
        folder.mkdir()
        (folder / "contents.json").write_text(json.dumps(without_wording(contents(project))) + "\n")
        with closing(sqlite3.connect(tmp_path / "store/ledger.sqlite")) as ledger:
            (folder / "ledger.sql").write_text("\n".join(ledger.iterdump()) + "\n", encoding="utf-8")
        with closing(Store(tmp_path / "store")) as store:
            [pack] = store.sharing.new_packs([], [], [])
        (folder / "pack.jsonl.gz").write_bytes(pack)
    assert (folder / "ledger.sql").exists()


@pytest.mark.parametrize("folder", sorted(FORMATS.iterdir()), ids=lambda folder: folder.name)
def test_a_store_of_each_released_format_opens_whole(project, tmp_path, monkeypatch, folder):
    (store := tmp_path / "store").mkdir()
    with closing(sqlite3.connect(store / "ledger.sqlite")) as ledger:
        ledger.executescript((folder / "ledger.sql").read_text(encoding="utf-8"))
    monkeypatch.setenv("EVAL_ASSETS_STORE", str(store))
    found = contents(project)
    for name, expected in json.loads((folder / "contents.json").read_text()).items():
        assert holds(found[name], expected), name

    with closing(Store(tmp_path / "from-the-data-branch")) as other:
        other.sharing.take_in("pack", (folder / "pack.jsonl.gz").read_bytes())
        assert {gate.gate_id for gate in other.gates.current()} == set(found["gates"])
