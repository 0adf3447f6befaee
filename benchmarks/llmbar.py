"""Serves LLMBar's recorded verdicts from a loopback server to `eval-assets judge calibrate`.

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
        return winner(verdicts.get((request.model, *shown), "tie"))  # nobody recorded the padded answers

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
            write_project(Path(folder), config, golden=[{"input": "unused"}], labels=rows)
            found = json.loads(eval_assets(folder, "judge", "calibrate", "--json").stdout)
            agreeing = round(found["order_agreement"] * found["labels"])
            right = round(found["agreement_when_decided"] * agreeing)
            print(f"{judge}: the orders agree on {agreeing} of {found['labels']}; right on {right} of those")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
