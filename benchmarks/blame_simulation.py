"""Simulated changes through the search that `blame` runs. Prints the table in docs/guides/blame.md.

Usage: python -m benchmarks.blame_simulation [--changes N]
"""

import argparse
import asyncio
from dataclasses import dataclass

import numpy as np

from eval_assets.gate.blame_search import attribute

CASES = 200


@dataclass(frozen=True)
class Setting:
    name: str
    drops: tuple[float, ...] = (0.1,)  # one for each culprit
    edits: int = 8
    flips: float = 0  # the share of verdicts that the judge gets wrong
    is_shared: bool = False  # each culprit is enough to break the same cases
    is_diffuse: bool = False  # a culprit lowers every case a little, and breaks none


SETTINGS = [
    Setting("One culprit of 10 points among 8 edits"),
    Setting("Among 40 edits", edits=40),
    Setting("The judge flips 10% of its verdicts", flips=0.1),
    Setting("One culprit of 3 points", (0.03,)),
    Setting("10 points, spread over all cases", is_diffuse=True),
    Setting("Two culprits, of 10 and 5 points", (0.1, 0.05)),
    Setting("Two culprits, each enough for the same 10 points", (0.1, 0.1), is_shared=True),
    Setting("No culprit", ()),
]


class Change:
    """200 cases, of which 70% always pass, 10% never do, and 20% are flaky: they pass half the time."""

    def __init__(self, setting, random):
        self.setting, self.random, self.answers, self.calls = setting, random, {}, 0
        self.chances = random.permutation(np.repeat([1, 0.5, 0], [140, 40, 20]))
        self.culprits = random.choice(setting.edits, len(setting.drops), replace=False).tolist()
        self.harms, order = {}, random.permutation(CASES)
        for edit, drop in zip(self.culprits, setting.drops, strict=True):
            broken = np.cumsum(self.chances[order]) <= drop * CASES
            whole = np.isin(np.arange(CASES), order[broken])
            self.harms[edit] = drop / self.chances.mean() if setting.is_diffuse else whole
            order = order if setting.is_shared else order[~broken]

    async def draw(self, reverted, number, cases):
        """As with the ledger, an answer that was drawn before is the same again, and free."""
        reverted = frozenset(range(self.setting.edits)) if reverted is None else reverted
        scores = self.answers.setdefault((reverted, number), np.full(CASES, np.nan))
        chances = self.chances
        for edit in self.harms.keys() - reverted:
            chances = chances * (1 - self.harms[edit])
        drawn = (self.random.random(CASES) < chances) ^ (self.random.random(CASES) < self.setting.flips)
        new = cases & np.isnan(scores)
        scores[new] = drawn[new]
        self.calls += int(new.sum()) * bool(number)
        return np.where(cases, scores, np.nan)


async def simulate(setting, changes, seed=0):
    """Give the shares of changes with a culprit first, with all named and with an innocent accused, and the calls."""
    random, rows, everything = np.random.default_rng(seed), [], np.ones(CASES, bool)
    for _ in range(changes):
        change = Change(setting, random)
        first = [await change.draw(side, 0, everything) for side in (frozenset(), None)]
        found = await attribute(setting.edits, *first, change.draw)
        accused = {edit for group in found.culprits for edit in group}
        top = min(found.deltas, key=lambda edit: (edit not in accused, found.deltas[edit]), default=None)
        guilty = set(change.culprits)
        rows.append((top in guilty, guilty <= accused, bool(accused - guilty), change.calls))
    return np.mean(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=1000)
    changes = parser.parse_args().changes
    print("| Change | A culprit comes first | Every culprit is named | An innocent edit is accused | Calls |")
    print("|---|--:|--:|--:|--:|")
    for setting in SETTINGS:
        first, named, innocent, calls = asyncio.run(simulate(setting, changes))
        found = f"{first:.1%} | {named:.1%}" if setting.drops else " | "
        print(f"| {setting.name} | {found} | {innocent:.1%} | {calls:.0f} |", flush=True)


if __name__ == "__main__":
    main()
