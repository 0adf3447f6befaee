"""Leaves topics out of a golden set, and counts how often coverage ranks them first.

Usage: python -m benchmarks.coverage DATA_FOLDER [banking77 | others | scale]
"""

import random
import resource
import sys
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from benchmarks.clustering import banking77, new_project, other_sets
from benchmarks.commands import write_rows
from eval_assets.core.workspace import Workspace
from eval_assets.project.config import Project
from eval_assets.store.store import Store
from eval_assets.store.traffic import TrafficRow, traffic
from eval_assets.traffic.coverage import measure_coverage

LEFT_OUT = 5
SEEDS = 5


@contextmanager
def new_store():
    with new_project() as folder, closing(Store(folder / ".evals", database_url="")) as store:
        yield folder, store


def replace_traffic(store, texts):
    now = datetime.now(UTC)
    store.database.execute(traffic.delete())
    store.traffic.add([TrafficRow("queue", str(n), t, "", [], [], None, now, now) for n, t in texts.items()])


def measure(folder, store, golden):
    write_rows(folder / "golden.jsonl", [{"id": str(n), "input": text} for n, text in enumerate(golden)])
    return measure_coverage(Project(Workspace(folder, folder), []), store, "queue")


def trials(folder, store, rows, sizes, seed):
    """For each number of cases a topic, the figures of one choice of cases and of topics to leave out."""
    generator, by_topic = random.Random(seed), defaultdict(list)
    for number in generator.sample(range(len(rows)), len(rows)):
        by_topic[rows[number][1]].append(number)
    left_out = set(generator.sample(sorted(by_topic), LEFT_OUT))
    # No text is both a case and traffic.
    replace_traffic(store, {n: rows[n][0] for numbers in by_topic.values() for n in numbers[max(sizes) :]})
    for size in sizes:
        cases = [rows[n] for numbers in by_topic.values() for n in numbers[:size]]
        whole = measure(folder, store, [text for text, _ in cases])
        found = measure(folder, store, [text for text, topic in cases if topic not in left_out])
        examples = [[rows[int(id)][1] for id in topic.example_ids] for topic in found.missing_topics]
        right = [fmean(topic in left_out for topic in topics) > 0.5 for topics in examples]
        yield (
            size,
            {
                "first is right": any(right[:1]),
                f"precision at {LEFT_OUT}": sum(right[:LEFT_OUT]) / LEFT_OUT,
                "found in the first 10": len(left_out & {topics[0] for topics in examples[:10]}) / LEFT_OUT,
                "uncovered": found.uncovered_share,
                "uncovered with none left out": whole.uncovered_share,
            },
        )
    if seed == 0:
        print("Left out:", *sorted(left_out))
        for topic, topics in zip(found.missing_topics[:10], examples, strict=False):
            print(f"  {topic.title} ({topic.rows} rows; {topics[0]})")


def score(name, rows, sizes):
    by_size = defaultdict(list)
    with new_store() as (folder, store):
        for seed in range(SEEDS):
            for size, figures in trials(folder, store, rows, sizes, seed):
                by_size[size].append(figures)
    for size, runs in by_size.items():
        columns = {key: [run[key] for run in runs] for key in runs[0]}
        figures = (f"{key} {fmean(v):.3f} ({min(v):.2f} to {max(v):.2f})" for key, v in columns.items())
        print(f"{name}, {size} cases a topic:", ", ".join(figures), flush=True)


def scale(data):
    """Real queries, each made distinct by a ticket number."""
    texts = [text for text, _ in banking77(data)]
    drawn = random.Random(0).choices(texts, k=100_000)
    with new_store() as (folder, store):
        replace_traffic(store, {n: f"{text} Ticket {n}" for n, text in enumerate(drawn)})
        for name in ("100,000 rows", "Again, with nothing changed"):
            start, cpu = time.perf_counter(), time.process_time()
            measure(folder, store, texts[::8])
            wall, cpu = time.perf_counter() - start, time.process_time() - cpu
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(f"{name}: {wall:.1f} s wall, {cpu:.1f} s CPU, peak so far {peak:.2f} GB")


def main(data, part="banking77"):
    if part == "scale":
        scale(data)
    elif part == "banking77":
        score(part, banking77(data), sizes=(2, 5, 10))
    else:
        sets = other_sets(data)
        for name in ("shop intents", "SQuAD by article"):
            score(name, sets[name], sizes=(3,))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
