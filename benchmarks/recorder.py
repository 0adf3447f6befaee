"""What `record_calls` adds to a call, and what it saves when a real framework's agent is gated.

Usage: python -m benchmarks.recorder [--framework PYTHON]
PYTHON is an interpreter that has openai-agents. Without it, only the added time is measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.commands import commit_all, eval_assets, write_project
from eval_assets_tests.support.model_server import ModelServer, Reply
from eval_assets_tests.support.project import cases

MOST_ADDED = 5.0  # milliseconds
# Each request goes once straight to the server and once through the recorder, so both meet the same load.
TIMED_AGENT = """\
import time
from openai import OpenAI

clients = OpenAI(base_url={url!r}), OpenAI()

def answer(input):
    pairs = []
    for step in range(20):
        messages = [{{"role": "system", "content": "Be helpful. " * 300}}]
        messages.append({{"role": "user", "content": f"{{input}} {{step}}"}})
        pairs.append([])
        for client in clients:
            started = time.perf_counter()
            client.chat.completions.create(model="bot", messages=messages)
            pairs[-1].append(time.perf_counter() - started)
    return pairs
"""
FRAMEWORK_AGENT = """\
from agents import Agent, Runner, function_tool

@function_tool
def find_item(number: int) -> str:
    "Look up the item that a question is about."
    return f"item {number}"

agent = Agent(name="Help desk", instructions="Be helpful.", model="bot", tools=[find_item])

async def answer(input):
    return (await Runner.run(agent, input)).final_output
"""
COMMITS = {
    "Renames a parameter": ("input", "question"),
    "Streams the replies": (
        "return (await Runner.run(agent, input)).final_output",
        "run = Runner.run_streamed(agent, input)\n"
        "    async for _ in run.stream_events(): pass\n"
        "    return run.final_output",
    ),
    "Changes the tool's result in 20 cases": ('{number}"', '{number}" + " (new)" * (number < 20)'),
}


def project(folder, server, code, size):
    model = {"model": "bot", "base_url": server.url, "price": {"input": 1, "output": 2}}
    target = {"python": "agent:answer", "record_calls": "bot", "concurrency": 1}
    suite = {"golden": "golden.jsonl", "target": target, "checks": [{"type": "contains"}]}
    write_project(folder, {"models": {"bot": model}, "suites": {"agent": suite}}, golden=cases(size))
    (folder / "agent.py").write_text(code)
    commit_all(folder)


def added_time(folder):
    """Print the milliseconds that the recorder adds, and tell whether they are within the limit."""
    medians = []
    with ModelServer(lambda request: "A sentence of the answer. " * 20) as server:
        project(folder, server, code := TIMED_AGENT.format(url=server.url), 25)
        for label in ("new", "reused"):
            (folder / "agent.py").write_text(f"{code}# {label}\n")
            [run] = json.loads(eval_assets(folder, "run", "--json").stdout)["suites"]
            pairs = [pair for case in run["cases"] for pair in json.loads(case["output"])]
            added = sorted(1000 * (through - straight) for straight, through in pairs)
            medians.append(median(added))
            print(
                f"{len(pairs)} {label} calls ({run['calls']['generation']['made']} made): the recorder adds "
                f"{medians[-1]:.1f} ms at the median, and {added[len(added) * 9 // 10]:.1f} ms at the 90th percentile."
            )
    return max(medians) < MOST_ADDED


def tool_user(request):
    """A model of the Responses API that calls the tool, and then repeats its result."""
    last = request.body["input"][-1]
    if last.get("type") == "function_call_output":
        part = {"type": "output_text", "text": f"It is {last['output']}.", "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [part]}
    else:
        arguments = json.dumps({"number": int(last["content"].split()[-1])})
        item = {
            "type": "function_call",
            "call_id": os.urandom(8).hex(),
            "name": "find_item",
            "arguments": arguments,
        }
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    output = [{"id": os.urandom(8).hex(), "status": "completed", **item}]
    return Reply(
        json={
            "id": os.urandom(8).hex(),
            "model": "bot",
            "status": "completed",
            "output": output,
            "usage": usage,
        }
    )


def gated_framework(folder, python):
    """Print the calls that each commit's gate makes, and tell whether they are the changed requests alone."""
    where = [python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    packages = subprocess.check_output(where, text=True).strip()
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), packages]))
    os.environ.update(PYTHONPATH=path, OPENAI_AGENTS_DISABLE_TRACING="1")
    counts = []
    with ModelServer(tool_user) as server:
        project(folder, server, FRAMEWORK_AGENT, 100)
        [run] = json.loads(eval_assets(folder, "run", "--json").stdout)["suites"]
        print(f"openai-agents, 100 cases: {server.calls()} calls, and a score of {run['score']}.")
        subprocess.run(["git", "switch", "-qc", "change"], cwd=folder, check=True)
        for label, edit in COMMITS.items():
            (folder / "agent.py").write_text(FRAMEWORK_AGENT.replace(*edit))
            server.reset()
            [gate] = json.loads(eval_assets(folder, "gate", "--json").stdout)["suites"]
            counts.append(server.calls())
            print(f"{label}: {gate['verdict']}, with {counts[-1]} calls.")
    return counts == [0, 0, 20]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--framework", metavar="PYTHON")
    python = parser.parse_args().framework
    with tempfile.TemporaryDirectory() as name:
        is_fast = added_time(Path(name, "timed"))
        is_frugal = not python or gated_framework(Path(name, "framework"), python)
    sys.exit(0 if is_fast and is_frugal else 1)


if __name__ == "__main__":
    main()
