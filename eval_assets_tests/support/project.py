"""A user's repository, driven through the command line against a loopback model server."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest

from eval_assets.cli import main
from eval_assets_tests.support.repository import Repository

PROMPT = "prompts/support.md"
GOLDEN = "golden/support.jsonl"
RUBRIC = "rubrics/support.md"
EXIT_CODES = {"pass": 0, "block": 1, "review": 3, "undecided": 4}


def verdict(passed, reason="as the rubric says"):
    return json.dumps({"reason": reason, "verdict": "pass" if passed else "fail"})


def number_of(request):
    return int(re.search(r"question (\d+)", request.text)[1])


def section(request, name):
    """The text of one tagged section of a judge's request."""
    return re.search(rf"<{name}-(\w{{12}})>\n(.*)\n</{name}-\1>", request.last, re.S)[2]


def span(word, text):
    """The numbers that "WORD 3-7" names in a prompt: 3 to 6."""
    return {n for low, high in re.findall(rf"{word} (\d+)-(\d+)", text) for n in range(int(low), int(high))}


def help_desk(request):
    """A bot whose prompt says what it gets wrong, and a judge that fails rude answers.

    "break 0-5" makes it miss the check on those cases, and "insult 0-5" the judge.
    """
    if request.model.startswith("grader"):
        return verdict("rude" not in section(request, "answer"))
    number = number_of(request)
    if number in span("break", request.text):
        return "No idea."
    return f"It is item {number}." + (" How rude." if number in span("insult", request.text) else "")


def cases(numbers, **fields):
    numbers = range(numbers) if isinstance(numbers, int) else numbers
    return [{"id": f"c{n}", "input": f"question {n}", "expected": f"item {n}", **fields} for n in numbers]


def without_times(run):
    """A run's JSON less its latencies, in which two runs of the same calls differ."""
    cases = [case | {"latency": None} for case in run["cases"]]
    return run | {"cases": cases, "metrics": run["metrics"] | {"latency": None}}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def suite(self):
        assert "suites" in self.json, self.err
        [only] = self.json["suites"]
        return only


class Project(Repository):
    def __init__(self, path, server, capsys):
        super().__init__(path)
        self.server, self._capsys = server, capsys
        self.models = {
            "bot": {"model": "bot-1", "base_url": server.url, "price": {"input": 1, "output": 2}},
            "grader": {"model": "grader-1", "base_url": server.url, "price": {"input": 3, "output": 4}},
        }
        self.suite = {
            "team": "help-desk",
            "golden": GOLDEN,
            "target": {"model": "bot", "prompt": PROMPT},
            "checks": [{"type": "contains"}],
            "judge": {"model": "grader", "rubric": RUBRIC},
        }
        self.suites = {"support": self.suite}
        self.configure()
        self.prompt("Be helpful.")
        self.write(RUBRIC, "The answer is polite.")
        self.golden(cases(20))
        self.commit("Start")

    def configure(self, **settings):
        """Change the suite's settings, of which None removes one, and write evals.yaml."""
        for name, value in settings.items():
            self.suite[name] = value
            if value is None:
                del self.suite[name]
        self.write_yaml("evals.yaml", {"models": self.models, "suites": self.suites})

    def model(self, name, **settings):
        self.models[name] = {**self.models.get(name, {"base_url": self.server.url}), **settings}
        self.configure()

    def prompt(self, text):
        self.write(PROMPT, text)

    def golden(self, rows):
        self.write_jsonl(GOLDEN, rows)

    def cli(self, *arguments):
        """Run a command in this process. The server's list of requests starts empty."""
        self.server.reset()
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        captured = self._capsys.readouterr()
        assert "Traceback" not in captured.err, captured.err
        return Outcome(ended.value.code, captured.out, captured.err)

    def start(self, *arguments, **options):
        """Start a command in a process of its own."""
        command = [sys.executable, "-m", "eval_assets", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.path, text=True, **{**pipes, **options})

    def run(self, *arguments):
        return self.cli("run", "--json", *arguments).suite

    def gate(self, *arguments):
        outcome = self.cli("gate", "--json", *arguments)
        assert outcome.code == EXIT_CODES[outcome.suite["verdict"]]
        return outcome.suite

    def approve(self, gate, decision="approve"):
        outcome = self.cli("review", decision, gate["run_id"], "--by", "reviewer", "--reason", "It is meant.")
        assert outcome.code == 0, outcome.err

    def start_from(self, golden=None, prompt=None, **settings):
        """Commit this to the default branch, and switch to a new branch."""
        if golden:
            self.golden(golden)
        if prompt:
            self.prompt(prompt)
        self.configure(**settings)
        self.commit()
        self.branch("change")

    def merge(self):
        """Squash the branch into the default one, and start the next."""
        self.commit()
        self.switch("main")
        self.git("merge", "--squash", "change")
        self.commit("Merge")
        self.git("switch", "--quiet", "--force-create", "change")

    def sql(self, query):
        return self.cli("sql", query, "--json").json["rows"]

    @property
    def calls(self):
        """The generation calls and the judge calls of the last command."""
        judged = sum(str(request.model).startswith("grader") for request in self.server.requests)
        return len(self.server.requests) - judged, judged
