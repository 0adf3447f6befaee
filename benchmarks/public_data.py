"""Scores public data through `eval-assets run`, and compares with the figures that its authors recorded.

Usage: python -m benchmarks.public_data DATA_FOLDER [--only gsm8k|squad]
docs/reference/public-data.md describes the folder.
"""

import argparse
import json
import re
import string
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.commands import commit_all, eval_assets, read_rows, write_project, write_rows

SQUAD_PROMPT = "Answer the question from the context.\n\nContext: {{ passage }}\n\nQuestion: {{ input }}\n"
LEAST_SQUAD_F1 = 0.81  # the wording of the prompt moves the score by a few points


def run(project, config, *arguments, exit_codes=(0,)):
    """Each suite's run by name, and the seconds that the command took."""
    write_project(project, config)
    started = time.perf_counter()
    done = eval_assets(project, *(arguments or ["run"]), "--json", exit_codes=exit_codes)
    return {
        suite["suite"]: suite for suite in json.loads(done.stdout)["suites"]
    }, time.perf_counter() - started


def gsm8k(data, project):
    rows = read_rows(data / "gsm8k/gsm8k.jsonl")
    cases = [{"id": row["id"], "input": row["question"], "expected": row["answer"]} for row in rows]
    write_rows(project / "golden.jsonl", cases)
    suites = {}
    for system in rows[0]["systems"]:
        outputs = [{"id": row["id"], "output": row["systems"][system]["solution"]} for row in rows]
        write_rows(project / f"{system}.jsonl", outputs)
        suites[system] = {
            "golden": "golden.jsonl",
            "target": {"outputs": f"{system}.jsonl"},
            "checks": [{"type": "number", "extract": "A: (.*)"}],
        }
    runs, seconds = run(project, {"suites": suites})
    differences = 0
    for system in suites:
        passed = {case["id"] for case in runs[system]["cases"] if case["status"] == "pass"}
        correct = {row["id"] for row in rows if row["systems"][system]["is_correct"]}
        differing = sorted(passed ^ correct)
        differences += len(differing)
        print(f"gsm8k {system}: {len(passed)} of {len(rows)}; recorded {len(correct)}; differing {differing}")
    print(f"gsm8k: {seconds:.0f} s")
    recorded = {system: sum(row["systems"][system]["is_correct"] for row in rows) for system in suites}
    return (
        differences == 0
        and gsm8k_compare(project, recorded)
        and gsm8k_gate(project, suites["6b_verification"], suites["175b_finetuning"])
    )


def gsm8k_compare(project, recorded):
    files = [f"{system}.jsonl" for system in recorded]
    vary = "target.outputs=" + ",".join(files)
    found = json.loads(eval_assets(project, "compare", next(iter(recorded)), "--vary", vary, "--json").stdout)
    order = [variant["settings"]["target.outputs"].removesuffix(".jsonl") for variant in found["variants"]]
    for system, variant in zip(order, found["variants"], strict=True):
        print(
            "gsm8k compare {}: {score:.4f}, {delta:+.4f} ({low:+.4f} to {high:+.4f})".format(
                system, **variant
            )
        )
    return order == sorted(recorded, key=recorded.get, reverse=True)


def gsm8k_gate(project, base, change):
    write_project(project, {"suites": {"gsm8k": base}})
    commit_all(project)
    gate = run(project, {"suites": {"gsm8k": change}}, "gate", exit_codes=(0, 1, 3))[0]["gsm8k"]
    print("gsm8k gate: {verdict}, {delta:+.4f} ({low:+.4f} to {high:+.4f})".format(**gate))
    return gate["verdict"] == "block"


def squad_f1(gold, answer):
    """SQuAD's measure, sharing no code with the product's scorer."""

    def words(text):
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(re.sub(r"\b(a|an|the)\b", " ", bare).split())

    wanted, given = words(gold), words(answer)
    return 2 * (wanted & given).total() / (wanted.total() + given.total() or 1)


def squad(data, project):
    rows = [row for row in read_rows(data / "squad/squad2_dev_400.jsonl") if not row["is_impossible"]]
    cases = [
        {"id": r["id"], "input": r["question"], "expected": r["answers"], "vars": {"passage": r["context"]}}
        for r in rows
    ]
    write_rows(project / "golden.jsonl", cases)
    (project / "prompt.md").write_text(SQUAD_PROMPT)
    model = {"local": "google/flan-t5-small", "params": {"max_new_tokens": 32}}
    suite = {"golden": "golden.jsonl", "target": {"model": "t5", "prompt": "prompt.md"}, "scorer": "token_f1"}
    runs, seconds = run(project, {"models": {"t5": model}, "suites": {"squad": suite}})
    score = runs["squad"]["score"]
    print(f"squad flan-t5-small: token F1 {score:.3f} on {len(rows)} questions; {seconds:.0f} s")
    outputs = {case["id"]: case["output"] for case in runs["squad"]["cases"]}
    own = sum(max(squad_f1(gold, outputs[row["id"]]) for gold in row["answers"]) for row in rows) / len(rows)
    print(f"squad: the same answers under SQuAD's own normalization: {own:.3f}")
    return score >= LEAST_SQUAD_F1 and abs(score - own) < 0.01


def main():
    benchmarks = {"gsm8k": gsm8k, "squad": squad}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--only", choices=benchmarks)
    arguments = parser.parse_args()
    missed = []
    for name in [arguments.only] if arguments.only else benchmarks:
        with tempfile.TemporaryDirectory() as project:
            if not benchmarks[name](arguments.data_folder, Path(project)):
                missed.append(name)
    if missed:
        sys.exit(f"Not as expected: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
