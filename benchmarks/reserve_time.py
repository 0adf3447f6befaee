"""The time of a gate that draws a whole reserve, from a loopback server that takes 2 s a call.

Usage: python -m benchmarks.reserve_time [--flaky] [--latency SECONDS]
Both sides share one model, and a judge grades every answer. The drop stays at the threshold, so no wave settles it.
With `--flaky` most moves do not last, so the gate also repeats a part of the reserve.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from eval_assets.core.cases import Case, GoldenSet
from eval_assets.runs.reserve import on_reserve
from eval_assets.runs.yardstick import SCORE, Scoring, Yardstick
from eval_assets_tests.support.model_server import ModelServer, Reply
from eval_assets_tests.support.project import Project, cases, number_of, section, verdict

SIZES = range(200), range(200, 2200)


def places():
    """Each case's place in the order of drawing."""
    golden, reserve = (GoldenSet.of(Case(str(n), f"question {n}") for n in each) for each in SIZES)
    drawn = on_reserve(Yardstick(golden, {SCORE: Scoring()}, reserve=reserve)).golden
    return {int(case.id): place for place, case in enumerate([*golden.cases, *drawn.cases])}


def provider(latency, is_flaky):
    order, asked = places(), Counter()

    def text(request):
        if request.model.startswith("grader"):
            return verdict("right" in section(request, "answer"))
        side, number = "new" if "Be brief" in request.text else "old", number_of(request)
        asked[side, number] += 1
        turn = order[number] * 37 % 100  # of every hundred cases, 15 fall and 12 rise
        fails = turn < 15 if side == "new" else 15 <= turn < 27
        lasts = not is_flaky or asked[side, number] == 1 or turn < 7 or 15 <= turn < 19
        return f"The {side} answer {asked[side, number]} is {'wrong' if fails and lasts else 'right'}."

    return lambda request: Reply(text(request), delay=latency)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flaky", action="store_true")
    parser.add_argument("--latency", type=float, default=2)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(provider(options.latency, options.flaky)) as server,
    ):
        project = Project(Path(folder) / "app", server, None)
        for model in ("bot", "grader"):
            project.model(model, concurrency=32)
        project.write_jsonl("reserve.jsonl", cases(SIZES[1]))
        project.start_from(cases(SIZES[0]), checks=None, reserve="reserve.jsonl")
        project.prompt("Be brief.")
        began = time.perf_counter()
        command = [sys.executable, "-m", "eval_assets", "gate", "--json"]
        ended = subprocess.run(command, cwd=project.path, stdout=subprocess.PIPE, check=False)
        [gate] = json.loads(ended.stdout)["suites"]
        print(f"{time.perf_counter() - began:.0f} s for {gate['reserve_cases']:,} reserve cases", end=" ")
        print(f"and {len(server.requests):,} calls. {gate['reasons'][0]}")
