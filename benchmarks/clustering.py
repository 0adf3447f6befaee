"""Scores `eval-assets feedback cluster` against known topics, or times it on a long queue.

Usage: python -m benchmarks.clustering DATA_FOLDER [banking77 | others | orders | scale]
"""

import csv
import json
import random
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from benchmarks.commands import eval_assets, read_rows, write_project, write_rows
from eval_assets.core.settings import FeedbackConfig
from eval_assets.feedback.communities import communities
from eval_assets.feedback.embeddings import UNRELATED, likeness_to_the_rest
from eval_assets.providers.local import embed

HERE = Path(__file__).parent
SUITE = {"golden": "golden.jsonl", "target": {"command": ["cat"]}, "checks": [{"type": "no_refusal"}]}


def banking77(data):
    with (data / "banking77/test.csv").open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["category"]) for row in csv.DictReader(file)]


def intents():
    """Model-written: a line for each of a shop's intents, with eight ways to say it."""
    lines = (HERE / "clustering_intents.txt").read_text(encoding="utf-8").splitlines()
    return [(text, number) for number, line in enumerate(lines) for text in line.split("|")]


def other_sets(data):
    golden = read_rows(HERE.parent / "data/golden/support.jsonl")
    squad = read_rows(data / "squad/squad2_dev_400.jsonl")
    return {
        "shop intents": intents(),
        "30 of 6 shop intents": random.Random(0).sample([row for row in intents() if row[1] % 4 == 0], 30),
        "SQuAD by article": [(row["question"], row["title"]) for row in squad],
        "demo cases by group": [(row["input"], row.get("group", row["id"])) for row in golden],
    }


@contextmanager
def new_project():
    with tempfile.TemporaryDirectory() as name:
        write_project(Path(name), {"suites": {"queue": SUITE}}, golden=[{"input": "When do you open?"}])
        yield Path(name)


def add_and_cluster(folder, texts, first=0):
    """The clusters, and a line on what `feedback cluster` took."""
    write_rows(folder / "events.jsonl", [{"id": str(n), "input": t} for n, t in enumerate(texts, first)])
    eval_assets(folder, "feedback", "add", "events.jsonl")
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    found = json.loads(eval_assets(folder, "feedback", "cluster", "--json").stdout)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return found["clusters"], (
        f"{len(found['clusters'])} clusters, {found['embedded']} embedded, "
        f"{wall:.0f} s wall, {cpu:.0f} s CPU, peak so far {after.ru_maxrss / 2**20:.2f} GB"
    )


def score(name, rows):
    texts, topics = zip(*rows, strict=True)
    with new_project() as folder:
        clusters, took = add_and_cluster(folder, texts)
    cluster_of = {int(member): cluster["id"] for cluster in clusters for member in cluster["members"]}
    found = [cluster_of[number] for number in range(len(texts))]
    nmi, ari = normalized_mutual_info_score(topics, found), adjusted_rand_score(topics, found)
    print(f"{name}: {len(texts)} events, {len(set(topics))} topics, NMI {nmi:.3f}, ARI {ari:.3f}, {took}")


def scale(data):
    """Real queries, each made distinct by a ticket number."""
    drawn = random.Random(0).choices(banking77(data), k=30_100)
    texts = [f"{text} Ticket {number}" for number, (text, _) in enumerate(drawn)]
    with new_project() as folder:
        before, took = add_and_cluster(folder, texts[:30_000])
        print(f"30,000 events: {took}", flush=True)
        after, took = add_and_cluster(folder, texts[30_000:], first=30_000)
    kept = {cluster["id"] for cluster in before} & {cluster["id"] for cluster in after}
    print(f"100 more: {took}, {len(kept)} ids kept")


def orders(data):
    """The command orders texts by their hash. This shows how much its figures owe to that order."""
    texts, topics = map(np.array, zip(*banking77(data), strict=True))
    model = FeedbackConfig().embedding
    vectors, unrelated = embed(model, texts.tolist()), likeness_to_the_rest(embed(model, UNRELATED)).mean()
    for seed in range(5):
        order, found = np.random.default_rng(seed).permutation(len(texts)), np.empty(len(texts), int)
        for number, group in enumerate(communities(vectors[order], np.zeros(len(texts), bool), unrelated)):
            found[order[group]] = number
        nmi, ari = normalized_mutual_info_score(topics, found), adjusted_rand_score(topics, found)
        print(f"Order {seed}: NMI {nmi:.3f}, ARI {ari:.3f}", flush=True)


def main(data, part="banking77"):
    if part == "orders":
        return orders(data)
    if part == "scale":
        return scale(data)
    for name, rows in ({part: banking77(data)} if part == "banking77" else other_sets(data)).items():
        score(name, rows)
    return None


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
