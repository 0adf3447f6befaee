"""Serves LLMBar's recorded verdicts from a loopback server to `judge calibrate` and `judge compare`.

Usage: python -m benchmarks.llmbar DATA_FOLDER
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import eval_assets, read_rows, write_project
from eval_assets_tests.support.judges import winner
from eval_assets_tests.support.model_server import ModelServer
from eval_assets_tests.support.project import section


def recorded_verdicts(rows):
    """By judge, request and the answers in the order shown."""
    verdicts = {}
    for row in rows:
        first, second = row["output_1"], row["output_2"]
        for name, said in row["judges"].items():
            verdicts[name, row["input"], first, second] = {1: "A", 2: "B"}.get(said["original"])
            verdicts[name, row["input"], second, first] = {2: "A", 1: "B"}.get(said["swapped"])
    return verdicts


def main(data):
    rows = read_rows(data / "llmbar/llmbar.jsonl")
    verdicts = recorded_verdicts(rows)

    def reply(request):
        shown = (section(request, name) for name in ("request", "answer-A", "answer-B"))
        # Nobody recorded the padded answers, and a few recorded replies name no winner.
        return winner(verdicts.get((request.model, *shown)) or "tie")

    with ModelServer(reply) as server, tempfile.TemporaryDirectory() as folder:
        for judge in ("GPT-4", "ChatGPT"):
            suite = {
                "golden": "golden.jsonl",
                "target": {"command": ["cat"]},
                "judge": {"model": "judge", "mode": "pairwise", "labels": "labels.jsonl"},
            }
            config = {
                "models": {"judge": {"model": judge, "base_url": server.url}},
                "suites": {"llmbar": suite},
            }
            write_project(
                Path(folder), config, golden=[{"input": "unused", "expected": "unused"}], labels=rows
            )
            found = json.loads(eval_assets(folder, "judge", "calibrate", "--json").stdout)
            agreeing = round(found["order_agreement"] * found["labels"])
            right = round(found["agreement_when_decided"] * agreeing)
            print(f"{judge}: the orders agree on {agreeing} of {found['labels']}; right on {right} of those")
        return compare(folder, rows)


def compare(folder, rows):
    """Whether each judge's agreement is the share of pairs that the file has it right on in both orders."""
    vary = "models.judge.model=" + ",".join(rows[0]["judges"])
    is_as_recorded = True
    for found in json.loads(eval_assets(folder, "judge", "compare", "--vary", vary, "--json").stdout)[
        "variants"
    ]:
        judge = found["settings"]["models.judge.model"]
        right = sum(
            r["judges"][judge]["original"] == r["judges"][judge]["swapped"] == r["label"] for r in rows
        )
        figures = (
            "{agreement:.3f}, {delta:+.3f} ({low:+.3f} to {high:+.3f}), held out {held_out_agreement:.3f}"
        )
        print(f"{judge}: {figures.format(**found)}; the file has {right} of {len(rows)}")
        is_as_recorded &= round(found["agreement"] * len(rows)) == right
    return is_as_recorded


if __name__ == "__main__":
    sys.exit(None if main(Path(sys.argv[1])) else "Not as recorded.")
