"""Simulated pull requests through the gate's decision code. Prints the tables in docs/reference/gate-accuracy.md.

Usage: python -m benchmarks.gate_simulation [DATA_FOLDER] [--table whole|alone] [--trials N] [--only TEXT]

The settings that take their noise from public data need the folder with gpt4o-repeats and tau-bench.
"""

import argparse
import asyncio
import csv
import gzip
import itertools
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eval_assets.gate.decision import decide_all
from eval_assets.gate.evidence import WINDOW, Anchor, Evidence
from eval_assets.gate.scores import Scale, ScoredSample, Side, pool
from eval_assets.stats import compare

THRESHOLD = 0.03
DROP = 0.05
MERGES = 150
BUCKETS = ["production"] * 7 + ["adversarial", "edge", "replay"]
call_numbers = itertools.count()


@dataclass(frozen=True)
class Setting:
    name: str
    cases: int = 200
    sensitivity: float = 1  # the judge's chance to pass a good answer
    specificity: float = 1  # and to fail a bad one
    is_calibrated: bool = True
    group_size: int = 1
    metrics: int = 1
    is_diffuse: bool = False  # a drop lowers every case a little, and breaks none
    churn: float = 0  # a harmless change breaks this share of the cases, and fixes as many
    chances: tuple[float, ...] = ()  # of passing, to draw the cases from

    @property
    def groups(self):
        return [case // self.group_size for case in range(self.cases)]

    @property
    def attenuation(self):
        return self.sensitivity + self.specificity - 1


def settings(data):
    flips = {"sensitivity": 0.9, "specificity": 0.9}
    yield Setting("20% flaky")
    yield Setting("And the judge flips 10%", **flips)
    if data:
        yield Setting("Noise as in gpt4o-repeats", chances=repeats_chances(data))
    yield Setting("Five metrics, of which one drops", metrics=5)
    yield Setting("Diffuse drops", is_diffuse=True)
    yield Setting("Diffuse drops, and the judge flips 10%", is_diffuse=True, **flips)
    yield Setting("Harmless changes break 3% and fix 3%", churn=0.03)
    yield Setting("The judge flips 10%, uncalibrated", is_calibrated=False, **flips)
    yield Setting("The judge errs as in NQ301", sensitivity=0.83, specificity=0.87)
    if data:
        yield Setting("50 cases, as flaky as tau-bench", 50, chances=tau_bench_chances(data))
    yield Setting("50 cases", 50)
    yield Setting("20 cases", 20)
    yield Setting("200 cases in groups of 10", group_size=10)


def repeats_chances(data):
    with (data / "gpt4o-repeats/passes.csv").open() as file:
        return tuple(np.mean([int(row[f"run_{n}"]) for n in range(5)]) for row in csv.DictReader(file))


def tau_bench_chances(data):
    rewards = defaultdict(list)
    for episode in json.loads(gzip.decompress((data / "tau-bench/gpt-4o-airline.json.gz").read_bytes())):
        rewards[episode["task_id"]].append(episode["reward"])
    return tuple(map(np.mean, rewards.values()))


def pass_chances(setting, random):
    """Unless they come from data, 5% of the cases always fail and 20% are flaky."""
    units = setting.cases // setting.group_size
    if setting.chances:
        return random.choice(setting.chances, units, replace=False)
    chances = np.ones(units)
    failing, flaky = round(0.05 * units), round(0.2 * units)
    chances[:failing] = 0
    chances[failing : failing + flaky] = random.beta(3, 1.5, flaky)
    return random.permutation(chances)


def dropped(setting, chances, drop, random):
    share = drop / chances.mean()
    return chances * (1 - share if setting.is_diffuse else random.random(len(chances)) >= share)


def churned(setting, chances, random):
    count, changed = round(setting.churn * len(chances)), chances.copy()
    for before in (0, 1) if count else ():
        changed[random.choice(np.flatnonzero(chances == before), count, replace=False)] = 1 - before
    return changed


def sample(setting, chances, random):
    is_good = np.repeat(random.random(len(chances)) < chances, setting.group_size)
    passes = np.where(is_good, setting.sensitivity, 1 - setting.specificity)
    return (random.random(setting.cases) < passes).astype(float)


class Version:
    """One version of the application. As in the store, each answer is paid for once, whatever scores it."""

    def __init__(self, setting, chances, random):
        self.setting, self.chances, self.random = setting, chances, random  # chances for each metric
        self.readings, self.paid = {}, defaultdict(lambda: np.zeros(setting.cases, bool))

    def reading(self, metric, draw, cases=None):
        if (metric, draw) not in self.readings:
            # Real answers differ in wording even where the scores repeat, so no sample ends early.
            calls = np.full(self.setting.cases, next(call_numbers))
            scores = sample(self.setting, self.chances[metric], self.random)
            self.readings[metric, draw] = ScoredSample(scores, calls, calls)
        self.paid[draw] = self.paid[draw] | (True if cases is None else cases)
        whole = self.readings[metric, draw]
        if cases is None:
            return whole
        return ScoredSample(np.where(cases, whole.scores, np.nan), whole.calls, whole.outcomes)

    def side(self, metric):
        async def draw(number, cases):
            return self.reading(metric, number, cases)

        return Side([self.reading(metric, 0)], draw)

    @property
    def samples_paid(self):
        return sum(cases.mean() for cases in self.paid.values())


async def series(setting, random, counts):
    """Harmless changes merge one after another. Beside each, two drops are gated and not merged."""
    buckets = [BUCKETS[group % len(BUCKETS)] for group in setting.groups]
    scale = Scale.of(setting.groups, buckets, THRESHOLD, pass_fail=True)
    if setting.is_calibrated:
        scale = scale.judged(np.ones(setting.cases, bool), setting.attenuation, setting.specificity)
    trend = [Version(setting, [pass_chances(setting, random) for _ in range(setting.metrics)], random)]
    trend[0].reading(0, 0)

    def evidence(change, metric):
        earlier = [version.reading(metric, 0) for version in trend[-2 : -WINDOW - 1 : -1]]
        whole = [draw for draw, cases in trend[0].paid.items() if cases.all()]
        anchor = Anchor(pool([trend[0].reading(metric, draw) for draw in whole])) if trend[1:] else None
        return Evidence(scale, change.side(metric), trend[-1].side(metric), earlier, anchor)

    async def gate(change):
        decisions = await decide_all({metric: evidence(change, metric) for metric in range(setting.metrics)})
        verdicts = [decision.verdict for decision in decisions.values()]
        return min(verdicts, key=["block", "review", "pass"].index), decisions[0]

    for _ in range(MERGES):
        base = trend[-1]
        harmless = Version(setting, [churned(setting, each, random) for each in base.chances], random)
        paid_before = base.samples_paid
        verdict, decision = await gate(harmless)
        counts.update({verdict: 1, "samples": harmless.samples_paid + base.samples_paid - paid_before})
        counts["mde"] += decision.mde
        paid = base.paid.copy()
        # The detectable drop is that of a change which moves other cases as the harmless one did.
        for name, drop, start in (("drop", DROP, base), ("mde", decision.mde, harmless)):
            chances = [dropped(setting, start.chances[0], drop, random), *base.chances[1:]]
            counts[name, (await gate(Version(setting, chances, random)))[0]] += 1
        base.paid = paid  # so that the harmless changes gain nothing from the drops' samples
        # A reviewer approves what is harmless, which moves the anchor. So does a confirmed gain.
        kept = [] if verdict != "pass" else [base] if decision.new_anchor else trend
        trend[:] = [*kept, harmless]


def shares_of(setting, trials, random):
    counts, rounds = Counter(), max(1, trials // MERGES)
    for _ in range(rounds):
        asyncio.run(series(setting, random, counts))
    return Counter({name: count / (rounds * MERGES) for name, count in counts.items()})


def whole_gate(setting, trials, random):
    share = shares_of(setting, trials, random)
    return [
        f"{share['block']:.2%}",
        f"{share['review']:.1%}",
        f"{share['samples']:.2f}",
        f"{share['drop', 'block']:.1%}",
        f"{share['drop', 'review']:.1%}",
        f"{100 * share['mde']:.1f}",
        f"{share['mde', 'block']:.0%}",
    ]


def compare_alone(setting, trials, random):
    blocked, published = Counter(), []
    for _ in range(trials):
        chances = pass_chances(setting, random)

        def comparison(drop, chances=chances):
            candidate = sample(setting, dropped(setting, chances, drop, random), random)
            return compare(candidate, sample(setting, chances, random), THRESHOLD, setting.groups)

        harmless = comparison(0)
        published.append(harmless.mde)
        blocked["none"] += harmless.verdict == "block"
        blocked["5"] += comparison(DROP).verdict == "block"
        # The published figure is in the judge's points; its errors shrink a true drop.
        blocked["mde"] += comparison(harmless.mde / setting.attenuation).verdict == "block"
    shares = [f"{blocked[name] / trials:.1%}" for name in ("none", "5", "mde")]
    return [*shares[:2], f"{100 * np.median(published):.1f}", shares[2]]


def print_table(headings, measure, chosen, trials):
    print(f"| Setting | {' | '.join(headings)} |\n|{'---|' * (len(headings) + 1)}")
    for setting in chosen:
        print(
            f"| {setting.name} | {' | '.join(measure(setting, trials, np.random.default_rng(1)))} |",
            flush=True,
        )
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--trials", type=int, default=3000, help="pull requests in each cell")
    parser.add_argument("--only", nargs="+", default=[""], help="the settings whose names start like this")
    parser.add_argument("--table", choices=["whole", "alone"], default="whole", help="the gate, or `compare`")
    options = parser.parse_args()
    chosen = [each for each in settings(options.data) if each.name.startswith(tuple(options.only))]
    if options.table == "whole":
        headings = ["Harmless blocked", "Harmless to review", "Calls on harmless", "5-point drops blocked"]
        headings += ["5-point drops to review", "Mean `mde`", "Drops of `mde` blocked"]
        print_table(headings, whole_gate, chosen, options.trials)
    else:
        plain = [s for s in chosen if s.metrics == 1 and s.is_calibrated and not (s.is_diffuse or s.churn)]
        headings = ["Harmless blocked", "5-point drops blocked", "Median `mde`", "Drops of `mde` blocked"]
        print_table(headings, compare_alone, plain, options.trials)
