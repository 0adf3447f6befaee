"""Random histories of a project whose true score is known."""

import random

import pytest

from eval_assets_tests.support.project import cases, without_times

CASES = 10
AGENT = """\
import json, os
from pathlib import Path
import helper

def answer(question):
    number = int(question.split()[-1])
    limits = [{limit}, helper.LIMIT, int(os.environ["LIMIT"])]
    limits += [int(Path(name).read_text()) for name in ("prompt.txt", "README.md")]
    limits.append(int(Path("index.db").read_text()) if Path("index.db").exists() else 3)
    return f"item {{number}}" if number < min(limits) else "No idea."
"""
TRACKED = {"agent.py": AGENT, "helper.py": "LIMIT = {limit}", "prompt.txt": "{limit}", "README.md": "{limit}"}
EVERYTHING = [*TRACKED, "index.db"]


class History:
    """The target answers the cases below the lowest of several limits, each of which is kept somewhere else."""

    def __init__(self, project, monkeypatch, tmp_path, seed):
        self.project, self.monkeypatch, self.tmp_path, self.random = (
            project,
            monkeypatch,
            tmp_path,
            random.Random(seed),
        )
        self.limits, self.steps = {}, []
        for name in (*EVERYTHING, "LIMIT"):
            self.set(name, CASES)
        project.write(".gitignore", "index.db\n")
        project.golden(cases(CASES))
        project.configure(target={"python": "agent:answer"}, judge=None)
        project.commit()
        project.git("init", "--quiet", "--bare", tmp_path / "remote.git")
        project.git("remote", "add", "origin", tmp_path / "remote.git")
        self.merge()

    def set(self, name, limit):
        self.limits[name] = limit
        if name == "LIMIT":
            self.monkeypatch.setenv(name, str(limit))
        else:
            self.project.write(name, TRACKED.get(name, "{limit}").format(limit=limit))

    def edit(self):
        name, limit = self.random.choice(list(self.limits)), self.random.choice([2, 5, 8, CASES, CASES])
        self.steps.append((name, limit))
        self.set(name, limit)

    def declare(self):
        """Only what is true: a false promise that a reviewer accepts is beyond any gate."""
        options = {"share": ["index.db"], "env": ["LIMIT"], "depends_on": EVERYTHING}
        chosen = {name: value for name, value in options.items() if self.random.random() < 0.5}
        self.project.configure(target={"python": "agent:answer", **chosen})

    def commit_on_local_main(self):
        self.project.git("switch", "--quiet", "--force-create", "main")
        self.project.commit()

    def commit_on_a_branch(self):
        self.project.git("switch", "--quiet", "--force-create", "pr")
        self.project.commit()

    def detach(self):
        self.project.git("switch", "--quiet", "--detach")

    def merge(self):
        self.commit_on_local_main()
        self.project.git("push", "--quiet", "origin", "main")
        self.merged = {name: self.limits[name] for name in TRACKED}

    def step(self):
        self.edit()
        self.edit()
        shapes = [self.declare, self.commit_on_local_main, self.commit_on_a_branch, self.detach, self.merge]
        for action in self.random.sample(shapes, 2):
            self.steps.append(action.__name__)
            action()
        self.edit()

    def true_scores(self):
        """Of the remote's main and of the working tree, with today's ignored file and variable."""
        return [min(limits.values()) / CASES for limits in (self.limits | self.merged, self.limits)]


@pytest.mark.parametrize("seed", range(4))
def test_a_run_is_never_stale_and_no_large_drop_passes(project, monkeypatch, tmp_path, seed):
    history = History(project, monkeypatch, tmp_path, seed)
    for _ in range(4):
        history.step()
        base, change = history.true_scores()
        assert project.run()["score"] == change, history.steps
        assert base - change < 0.199 or project.cli("gate").code in (1, 3, 4), history.steps
        if history.random.random() < 0.5:  # so that later steps have something to lose
            for name in history.limits:
                history.set(name, CASES)
            history.merge()
    with monkeypatch.context() as empty:
        stored = without_times(project.run())["cases"]
        empty.setenv("EVAL_ASSETS_STORE", str(tmp_path / "empty"))
        assert without_times(project.run())["cases"] == stored
