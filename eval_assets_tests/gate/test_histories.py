"""Random histories of a project whose true score is known."""

import os
import random

import pytest

from eval_assets_tests.support.project import cases, without_times
from eval_assets_tests.support.provider import Provider, let_days_pass

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", 2)))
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


@pytest.mark.parametrize("seed", range(2))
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


CHECK = """\
def is_sold(input, expected, actual, vars):
    return expected not in open(vars["list"]).read().splitlines()
"""
DRIFTING = ("bot_fails", "judge_fails", "customer_quits")


class DriftingHistory:
    """A hosted agent with a customer, a judge and a Python check, each of which spoils some cases."""

    def __init__(self, project, monkeypatch, seed):
        self.project, self.monkeypatch, self.random = project, monkeypatch, random.Random(seed)
        self.provider = project.server.reply = Provider()
        self.steps, self.withdrawn, self.broken = [], set(), set()
        for name in DRIFTING:
            setattr(self.provider, name, self.some_cases())
        for name in ("bot", "grader", "customer"):
            project.model(name, retries=0, **({"model": name} if name == "customer" else {}))
        project.write("rules.py", CHECK)
        project.write("withdrawn.txt", "")
        project.start_from(
            cases(2 * CASES, goal="Learn the item.", vars={"list": "withdrawn.txt"}),
            "Ask first.",
            checks=[{"type": "contains"}, {"type": "python", "function": "rules:is_sold"}],
            user={"model": "customer"},
        )
        project.run()

    def some_cases(self):
        start = self.random.randrange(2 * CASES - 4)
        return set(range(start, start + self.random.choice([0, 0, 4, 5])))

    def drift(self):
        name, spoiled = self.random.choice(DRIFTING), self.some_cases()
        has_improved = getattr(self.provider, name) - spoiled
        setattr(self.provider, name, spoiled)
        self.steps.append((name, spoiled))
        if has_improved and self.random.random() < 0.5:
            self.provider.fingerprint = f"fp_of_step_{len(self.steps)}"
        elif has_improved:
            let_days_pass(self.monkeypatch)

    def change_the_checks_data(self):
        self.withdrawn = self.some_cases()
        self.project.write("withdrawn.txt", "".join(f"item {number}\n" for number in self.withdrawn))
        self.project.merge()

    def run_main(self):
        self.project.run(*self.random.choice([[], ["--fresh"]]))

    def retire(self):
        self.project.run("--fresh")  # what the model did after its last recording, nobody can know
        self.provider.refusals[self.project.models["bot"]["model"]] = self.random.choice([404, 410])
        self.project.model("bot", model=f"bot-{len(self.steps) + 1}")

    def gate_a_change(self):
        """It is harmless, or breaks some cases. One gate in four first meets an outage."""
        spoiled = self.withdrawn.union(*(getattr(self.provider, name) for name in DRIFTING))
        broken = self.some_cases()
        span = f"break {min(broken)}-{max(broken) + 1}" if broken else ""
        self.project.prompt(f"Edit {len(self.steps)}. Ask first. {span}")
        self.steps.append(("gate", broken))
        drop = len(broken - spoiled) / (2 * CASES)
        down = self.random.choice([self.project.models["bot"]["model"], "grader-1", "customer"])
        for outage in [{down: 503}, {}] if self.random.random() < 0.25 else [{}]:
            retired = self.provider.refusals
            self.provider.refusals = retired | outage
            outcome = self.project.cli("gate")
            self.provider.refusals = retired
            allowed = (1, 3, 4) if drop > 0.199 else (0, 1, 3, 4) if drop else (0, 3, 4)
            assert outcome.code in allowed, (self.steps, outage, outcome.out, outcome.err)
        assert outcome.code != 4, (self.steps, outcome.out)
        self.project.prompt(f"Edit {len(self.steps)}. Ask first.")
        if "retire" in self.steps[-2:] or self.random.random() < 0.3:
            self.project.merge()
        else:
            self.project.git("checkout", "--", ".")

    def step(self):
        self.drift()
        action = self.random.choice([self.drift, self.change_the_checks_data, self.run_main, self.retire])
        self.steps.append(action.__name__)
        action()
        self.gate_a_change()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_drift_outage_or_retirement_gives_a_wrong_verdict(project, monkeypatch, seed):
    history = DriftingHistory(project, monkeypatch, seed)
    for _ in range(3):
        history.step()
