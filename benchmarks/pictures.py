"""The memory, time and disk space of a judged run in which each case has a picture of its own.

Usage: python -m benchmarks.pictures [--cases 1000] [--megabytes 1]
A loopback server stands for the model and the judge. It fails an answer whose picture did not arrive whole.
"""

import argparse
import base64
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.commands import clean_environment, write_project
from eval_assets.store.store import Store
from eval_assets_tests.support.model_server import ModelServer
from eval_assets_tests.support.project import section, verdict

MEGABYTE = 2**20


def write_pictures(folder, count, size):
    """Random bytes, since nothing here decodes a picture and nothing may compress it."""
    for number in range(count):
        content = random.Random(number).randbytes(size)
        (folder / f"{number}.png").write_bytes(content)
        yield {
            "input": "What is this?",
            "files": [f"{number}.png"],
            "expected": hashlib.sha256(content).hexdigest(),
        }


def timed_run(folder):
    """Give a run's seconds, its peak memory in megabytes, and its score."""
    command, began = [sys.executable, "-m", "eval_assets", "run", "--json"], time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=clean_environment(), stdout=subprocess.PIPE) as process:
        [suite] = json.loads(process.stdout.read())["suites"]
        usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - began, usage.ru_maxrss / 1024, suite["score"]


def main(count, size):
    calls = Counter()

    def reply(request):
        server.reset()  # or it would hold every picture
        calls[request.model] += 1
        url = request.messages[-1]["content"][-1]["image_url"]["url"]
        seen = hashlib.sha256(base64.b64decode(url.partition(",")[2])).hexdigest()
        return verdict(seen == section(request, "reference")) if request.model == "grader" else seen

    with tempfile.TemporaryDirectory() as name, ModelServer(reply) as server:
        folder = Path(name)
        models = {
            each: {"model": each, "base_url": server.url, "concurrency": 32} for each in ("bot", "grader")
        }
        suite = {"golden": "golden.jsonl", "target": {"model": "bot"}, "judge": {"model": "grader"}}
        rows = list(write_pictures(folder, count, size))
        write_project(folder, {"models": models, "suites": {"pictures": suite}}, golden=rows)
        for title in ("First run", "The same again"):
            calls.clear()
            seconds, peak, score = timed_run(folder)
            print(
                f"{title}: {seconds:.0f} s, {peak:.0f} MB of memory, {calls.total():,} calls, score {score}"
            )
        with closing(Store(folder / ".evals", "")) as store:
            stored = len(store.files.hashes())
        on_disk = sum(path.stat().st_size for path in store.path.rglob("*")) / MEGABYTE
        print(
            f"The store holds {stored:,} files in {on_disk:,.0f} MB, for {count * size / MEGABYTE:,.0f} MB of pictures."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--megabytes", type=float, default=1)
    options = parser.parse_args()
    main(options.cases, int(options.megabytes * MEGABYTE))
