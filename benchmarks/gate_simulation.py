"""Simulated pull requests through the gate's decision code. Prints the tables in docs/reference/gate-accuracy.md.

Of the cases, 5% always fail and 20% are flaky, with a pass chance from Beta(3, 1.5). A drop breaks
cases at random.
"""

import argparse
import asyncio
import itertools
from collections import Counter
from dataclasses import dataclass

import numpy as np

from eval_assets.gate.decision import WINDOW, Anchor, Evidence, decide
from eval_assets.gate.scores import Scale, ScoredSample, Side, pool
from eval_assets.stats import compare

THRESHOLD = 0.03
MERGES = 150
BUCKETS = ["production"] * 7 + ["adversarial", "edge", "replay"]
call_numbers = itertools.count()


@dataclass(frozen=True)
class Setting:
    name: str
    cases: int
    flips: float = 0
    group_size: int = 1

    @property
    def groups(self):
        return [case // self.group_size for case in range(self.cases)]


SETTINGS = [
    Setting("200 cases", 200),
    Setting("200 cases, judge flips 10%", 200, flips=0.1),
    Setting("50 cases", 50),
    Setting("20 cases", 20),
    Setting("200 cases in groups of 10", 200, group_size=10),
]


def pass_chances(setting, random):
    units = setting.cases // setting.group_size
    chances = np.ones(units)
    failing, flaky = round(0.05 * units), round(0.2 * units)
    chances[:failing] = 0
    chances[failing : failing + flaky] = random.beta(3, 1.5, flaky)
    return random.permutation(chances)


def dropped(chances, drop, random):
    return chances * (random.random(len(chances)) >= drop / chances.mean())


def sample(setting, chances, random):
    passed = np.repeat(random.random(len(chances)) < chances, setting.group_size)
    return (passed ^ (random.random(setting.cases) < setting.flips)).astype(float)


class Version:
    """One version of the application. As in the store, each of its samples is paid for once."""

    def __init__(self, setting, chances, random):
        self.setting, self.chances, self.random = setting, chances, random
        self.readings = []

    def reading(self, draw):
        while len(self.readings) <= draw:
            scores = sample(self.setting, self.chances, self.random)
            # Real answers differ in wording even where the scores repeat, so no sample ends early.
            number = next(call_numbers)
            self.readings.append(ScoredSample(scores, np.full(len(scores), number), number))
        return self.readings[draw]

    def side(self):
        async def draw(number):
            return self.reading(number)

        return Side([self.reading(0)], draw)


def compare_alone(setting, trials, random):
    blocked, published = Counter(), []
    for _ in range(trials):
        chances = pass_chances(setting, random)

        def comparison(drop, chances=chances):
            candidate = sample(setting, dropped(chances, drop, random), random)
            return compare(candidate, sample(setting, chances, random), THRESHOLD, setting.groups)

        harmless = comparison(0)
        published.append(harmless.mde)
        blocked["none"] += harmless.verdict == "block"
        blocked["5"] += comparison(0.05).verdict == "block"
        # The published figure is in the judge's points; its flips shrink a true drop.
        blocked["mde"] += comparison(harmless.mde / (1 - 2 * setting.flips)).verdict == "block"
    shares = [f"{blocked[name] / trials:.1%}" for name in ("none", "5", "mde")]
    return [*shares[:2], f"{100 * np.median(published):.1f}", shares[2]]


async def series(setting, random, counts):
    """Harmless changes merge one after another. Beside each, a 5-point drop is gated and not merged."""
    chances = pass_chances(setting, random)
    buckets = [BUCKETS[group % len(BUCKETS)] for group in setting.groups]
    scale = Scale.of(setting.groups, buckets, THRESHOLD, pass_fail=True)
    trend = [Version(setting, chances, random)]  # from the anchor on
    trend[0].reading(0)

    async def gate(change):
        candidate, base = change.side(), trend[-1]
        earlier = [version.reading(0) for version in trend[-2 : -WINDOW - 1 : -1]]
        anchor = Anchor(pool(trend[0].readings), candidate) if len(trend) > 1 else None
        decision = await decide(Evidence(scale, candidate, base.side(), earlier, anchor))
        if decision.base_gained:
            trend[:] = [base]
        return decision.verdict

    for _ in range(MERGES):
        base, harmless = trend[-1], Version(setting, chances, random)
        paid_before = len(base.readings)
        verdict = await gate(harmless)
        counts[verdict] += 1
        counts["samples"] += len(harmless.readings) + len(base.readings) - paid_before
        kept = len(base.readings)
        counts["drop", await gate(Version(setting, dropped(chances, 0.05, random), random))] += 1
        del base.readings[kept:]  # so that the harmless changes gain nothing from the drop's samples
        # A reviewer approves what is harmless, which moves the anchor.
        trend[:] = [*trend, harmless] if verdict == "pass" else [harmless]


def whole_gate(setting, trials, random):
    counts, rounds = Counter(), max(1, trials // MERGES)
    for _ in range(rounds):
        asyncio.run(series(setting, random, counts))
    share = {name: count / (rounds * MERGES) for name, count in counts.items()}.get
    return [
        f"{share('block', 0):.2%}",
        f"{share('review', 0):.1%}",
        f"{share('samples'):.2f}",
        f"{share(('drop', 'block'), 0):.1%}",
        f"{share(('drop', 'review'), 0):.1%}",
    ]


def print_table(headings, measure, trials):
    print(f"| Setting | {' | '.join(headings)} |\n|{'---|' * (len(headings) + 1)}")
    for setting in SETTINGS:
        print(f"| {setting.name} | {' | '.join(measure(setting, trials, np.random.default_rng(1)))} |")
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=6000, help="pull requests in each cell")
    trials = parser.parse_args().trials
    harmless = ["Harmless blocked", "Harmless to review", "Calls on harmless"]
    print_table([*harmless, "5-point drops blocked", "5-point drops to review"], whole_gate, trials)
    headings = ["Harmless blocked", "5-point drops blocked", "Median `mde`", "Drops of `mde` blocked"]
    print_table(headings, compare_alone, trials)
