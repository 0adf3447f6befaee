"""How often a spot check takes a base to have moved. Prints the table in docs/reference/gate-accuracy.md.

Usage: python -m benchmarks.spot_check_simulation [--trials N]
"""

import argparse
import asyncio

import numpy as np

from benchmarks.gate_simulation import DROP, THRESHOLD, Setting, dropped, pass_chances, sample
from eval_assets.gate.spot_check import Recording, has_improved, has_worsened

MOVE = 0.15
IMPROVING_BASE = 0.75
FLIPS = {"sensitivity": 0.9, "specificity": 0.9}
SETTINGS = [
    Setting("20% flaky"),
    Setting("Diffuse moves", is_diffuse=True),
    Setting("The judge flips 10%", **FLIPS),
    Setting("50 cases", 50),
]


def lowered_to(level, chances, random):
    """Break cases that always passed, until the mean is at that level."""
    chances, sound = chances.copy(), np.flatnonzero(chances == 1)
    chances[random.choice(sound, round(chances.sum() - level * len(chances)), replace=False)] = 0
    return chances


def raised(setting, chances, rise, random):
    return 1 - dropped(setting, 1 - chances, rise, random)


async def check(setting, recorded, today, change, random):
    """Check a base before a hold if there is a change, and else before a pass. Gives the alarm and the answers."""
    scores, asked = sample(setting, recorded, random)[None], []

    async def draw(_number, cases):
        asked.append(cases.sum())
        return np.where(cases, sample(setting, today, random), np.nan)[None]

    recording = Recording(scores, np.array([THRESHOLD]), draw)
    if change is None:
        return await has_improved(recording), sum(asked)
    return await has_worsened(recording, scores, sample(setting, change, random)[None]), sum(asked)


async def trial(setting, random):
    base = pass_chances(setting, random)
    low, worse = lowered_to(IMPROVING_BASE, base, random), dropped(setting, base, MOVE, random)
    return {
        "Unmoved, before a pass": await check(setting, low, low, None, random),
        "Unmoved, 5-point drop": await check(
            setting, base, base, dropped(setting, base, DROP, random), random
        ),
        "Unmoved, 15-point drop": await check(setting, base, base, worse, random),
        "Rose by 15": await check(setting, low, raised(setting, low, MOVE, random), None, random),
        "Fell by 15": await check(setting, base, worse, worse, random),
    }


def alarms(setting, trials, seed=1):
    """Give the share of alarms in each situation, and the most answers that one check took."""
    random = np.random.default_rng(seed)

    async def every_trial():
        return [await trial(setting, random) for _ in range(trials)]

    found = asyncio.run(every_trial())
    shares = {name: np.mean([each[name][0] for each in found]) for name in found[0]}
    return shares, max(answers for each in found for _, answers in each.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3000, help="checks in each cell")
    trials = parser.parse_args().trials
    for number, setting in enumerate(SETTINGS):
        shares, most = alarms(setting, trials)
        if not number:
            print(f"| Setting | {' | '.join(shares)} | Most answers |\n|{'---|' * (len(shares) + 2)}")
        print(f"| {setting.name} | {' | '.join(f'{share:.1%}' for share in shares.values())} | {most} |")
