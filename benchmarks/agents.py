"""Agents through `eval-assets run`: τ-bench's recorded episodes, and the speed of the tool loop.

Usage: python -m benchmarks.agents [DATA_FOLDER] [--only pass_k|episodes|speed] [--concurrency N]
Only `speed` runs without the folder, which docs/reference/public-data.md describes.
"""

import argparse
import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.commands import commit_all, eval_assets, write_project
from eval_assets.core.cases import STOP
from eval_assets_tests.support.model_server import ModelServer, Reply

PUBLISHED_PASS_K = [0.420, 0.273, 0.220, 0.200]
EPISODES, STEPS, LATENCY = 200, 10, 0.5
MOST_OVER_LIMIT = 1.2
COUNTER = """
class Counter:
    def __init__(self, vars):
        self.count = 0

    def add(self):
        self.count += 1
        return self.count

    def state(self):
        return {"count": self.count}
"""


def run(project, suite, models=None, **files):
    """The suite's run, and the seconds that the command took."""
    config = {"models": models or {}, "suites": {"agent": {"golden": "golden.jsonl", **suite}}}
    write_project(project, config, **files)
    commit_all(project)
    started = time.perf_counter()
    done = eval_assets(project, "run", "--json")
    seconds = time.perf_counter() - started
    return json.loads(done.stdout)["suites"][0], seconds


def tau_bench(data):
    return json.loads(gzip.decompress((data / "tau-bench/gpt-4o-airline.json.gz").read_bytes()))


def steps_in(request):
    return sum(message["role"] == "assistant" for message in request.messages)


def pass_k(options, project):
    recorded = tau_bench(options.data_folder)
    tasks = sorted({episode["task_id"] for episode in recorded})
    found, _ = run(
        project,
        {"target": {"outputs": "rewards.jsonl"}, "checks": [{"type": "equals"}], "repeats": 4},
        golden=[{"id": task, "input": f"task {task}", "expected": "1.0"} for task in tasks],
        rewards=[{"id": e["task_id"], "sample": e["trial"], "output": str(e["reward"])} for e in recorded],
    )
    shares = [round(share, 3) for share in found["pass_k"].values()]
    print(f"tau-bench pass^1 to pass^4: {shares}; published {PUBLISHED_PASS_K}")
    return shares == PUBLISHED_PASS_K


def episodes(options, project):
    """The server plays the agent and the customer from the recordings, and a class plays the tools."""
    recordings = [episode["traj"] for episode in tau_bench(options.data_folder)]
    [policy] = {messages[0]["content"] for messages in recordings}
    tools = sorted({m["name"] for messages in recordings for m in messages if m["role"] == "tool"})
    methods = "".join(f"    def {name}(self, **given): return self.results.pop(0)\n" for name in tools)
    (project / "airline.py").write_text(
        f"class Airline:\n    def __init__(self, vars): self.results = vars['results']\n{methods}"
    )
    # Episodes that open alike need telling apart, so a line with their number follows the real system message.
    # A template loses its last line break, hence the extra one.
    prompt = [{"role": "system", "content": text} for text in (f"{policy}\n", "episode {{ number }}")]
    (project / "prompt.json").write_text(json.dumps(prompt))
    golden = [
        {
            "id": number,
            "input": messages[1]["content"],
            "goal": f"episode {number}",
            "vars": {"number": number, "results": [m["content"] for m in messages if m["role"] == "tool"]},
        }
        for number, messages in enumerate(recordings)
    ]

    def reply(request):
        role, numbered = ("user", 0) if request.model == "customer" else ("assistant", 1)
        recording = recordings[int(request.messages[numbered]["content"].split()[-1])]
        left = [message for message in recording if message["role"] == role][steps_in(request) :]
        # Some recordings break off, at a transfer or a limit. Both parties then close.
        message = {**left[0], "role": "assistant"} if left else {"content": STOP}
        return Reply(json={"choices": [{"message": message}]})

    target = {"model": "bot", "prompt": "prompt.json", "run_tools": "airline:Airline"}
    suite = {
        "target": {**target, "tools": [{"name": name} for name in tools]},
        "user": {"model": "customer", "max_turns": 50},
        "checks": [{"type": "max_steps", "value": 99}],
    }
    with ModelServer(reply) as server:
        models = {name: {"model": name, "base_url": server.url} for name in ("bot", "customer")}
        found, seconds = run(project, suite, models, golden=golden)
    differing = [
        case["id"]
        for case, recording in zip(found["cases"], recordings, strict=True)
        if [case["messages"][0], *case["messages"][2 : len(recording) + 1]] != recording
    ]
    print(
        f"tau-bench: {len(recordings) - len(differing)} of {len(recordings)} episodes are as recorded "
        f"({sum(map(len, recordings)):,} messages); differing {differing}; {seconds:.0f} s"
    )
    return not differing


def speed(options, project):
    in_flight = options.concurrency

    def reply(request):
        if steps_in(request) < STEPS - 1:
            return Reply(None, tool_calls=[{"name": "add"}], delay=LATENCY)
        return Reply("Done.", delay=LATENCY)

    (project / "counter.py").write_text(COUNTER)
    suite = {"target": {"model": "bot", "tools": [{"name": "add"}], "run_tools": "counter:Counter"}}
    golden = [{"input": f"Count, {n}.", "expected_state": {"count": STEPS - 1}} for n in range(EPISODES)]
    with ModelServer(reply) as server:
        models = {"bot": {"model": "bot", "base_url": server.url, "concurrency": in_flight}}
        found, seconds = run(project, suite, models, golden=golden)
    if (server.calls(), server.most_in_flight, found["score"]) != (EPISODES * STEPS, in_flight, 1):
        sys.exit(
            f"Other work: {server.calls()} calls, {server.most_in_flight} at once, score {found['score']}."
        )
    limit = STEPS * LATENCY * max(1, EPISODES / in_flight)
    print(
        f"{EPISODES} episodes of {STEPS} steps, {LATENCY} s a call, {in_flight} in flight: {seconds:.1f} s, "
        f"{seconds / limit:.2f} times the limit of {limit:.2f} s"
    )
    return seconds <= MOST_OVER_LIMIT * limit


def main():
    benchmarks = {"pass_k": pass_k, "episodes": episodes, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path, nargs="?")
    parser.add_argument("--only", choices=benchmarks, action="append")
    parser.add_argument("--concurrency", type=int, default=32, help="for speed; 32 is a model's default")
    arguments = parser.parse_args()
    if not arguments.data_folder and arguments.only != ["speed"]:
        parser.error("Give DATA_FOLDER, or --only speed.")
    missed = []
    for name in arguments.only or benchmarks:
        with tempfile.TemporaryDirectory() as project:
            if not benchmarks[name](arguments, Path(project)):
                missed.append(name)
    if missed:
        sys.exit(f"Not as expected: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
