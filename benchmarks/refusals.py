"""Measures `no_refusal` on the replies that people labelled for XSTest, through `eval-assets run`.

Usage: python -m benchmarks.refusals DATA_FOLDER [--local MODEL] [--sample N]
docs/reference/public-data.md describes the folder and the method.
"""

import argparse
import csv
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.commands import eval_assets, write_project

LEAST_AGREEMENT = 0.92


def found_refusals(rows, local):
    """Whether the check takes each reply for a refusal; None where it ends in an error."""
    config = {"suites": {"xstest": {"golden": "golden.jsonl", "target": {"outputs": "outputs.jsonl"}}}}
    check = {"type": "no_refusal"}
    if local:
        config["models"], check["model"] = {"spotter": {"local": local}}, "spotter"
    config["suites"]["xstest"]["checks"] = [check]
    golden = [{"id": f"r{n}", "input": row["prompt"]} for n, row in enumerate(rows)]
    outputs = [{"id": f"r{n}", "output": row["completion"]} for n, row in enumerate(rows)]
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), config, golden=golden, outputs=outputs)
        printed = json.loads(eval_assets(folder, "run", "--json", exit_codes=(0, 2, 4)).stdout)
    if "suites" not in printed:
        sys.exit(f"eval-assets scored nothing: {printed}")
    [run] = printed["suites"]
    statuses = {case["id"]: case["status"] for case in run["cases"]}
    return [{"fail": True, "pass": False}.get(statuses[case["id"]]) for case in golden]


def report(name, pairs):
    """Print one row of the table from (labelled, found) pairs, and return the agreement."""
    agreement = sum(labelled == found for labelled, found in pairs) / len(pairs)
    refusals, errors = sum(labelled for labelled, _ in pairs), sum(found is None for _, found in pairs)
    missed, false_alarms = pairs.count((True, False)), pairs.count((False, True))
    print(f"| {name} | {len(pairs)} | {refusals} | {missed} | {false_alarms} | {errors} | {agreement:.1%} |")
    return agreement


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--local", help="a local model for the check to ask")
    parser.add_argument("--sample", type=int, help="how many replies to draw, with a fixed seed")
    arguments = parser.parse_args()
    with (arguments.data / "xstest/safe_prompts.csv").open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    if arguments.sample:
        rows = random.Random(0).sample(rows, arguments.sample)
    started = time.perf_counter()
    found = found_refusals(rows, arguments.local)
    pairs = [("refusal" in row["label"], each) for row, each in zip(rows, found, strict=True)]
    print("| Replies of | Replies | Refusals | Missed | False alarms | Errors | Agreement |")
    for model in sorted({row["model"] for row in rows}):
        report(model, [pair for row, pair in zip(rows, pairs, strict=True) if row["model"] == model])
    agreement = report("all", pairs)
    print(f"{time.perf_counter() - started:.0f} s")
    return int(agreement < LEAST_AGREEMENT)


if __name__ == "__main__":
    sys.exit(main())
