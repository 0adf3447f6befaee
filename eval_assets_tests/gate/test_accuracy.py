"""The published error rates, measured again on fewer pull requests.

Each bound is the figure of docs/reference/gate-accuracy.md, widened by about three standard errors.
"""

import asyncio

import numpy as np
import pytest

from benchmarks.gate_simulation import settings, shares_of
from benchmarks.real_changes import Changes, Suite, broken, gated

SETTINGS = {setting.name: setting for setting in settings(None)}


@pytest.mark.parametrize(
    ("name", "most_held", "most_calls", "least_blocked"),
    [
        ("20% flaky", 0.01, 1.9, 0.85),
        ("And the judge flips 10%", 0.04, 3.4, 0.69),
        ("Diffuse drops", 0.02, 2.0, 0.77),
        ("Harmless changes break 3% and fix 3%", 0.03, 2.7, 0.83),
    ],
)
def test_the_gate_is_as_right_as_published_on_simulated_changes(name, most_held, most_calls, least_blocked):
    share = shares_of(SETTINGS[name], 300, np.random.default_rng(1))
    assert share["block"] + share["review"] <= most_held
    assert share["samples"] <= most_calls
    assert share["drop", "block"] >= least_blocked
    assert 0.62 <= share["mde", "block"] <= 0.95


def swaps(drop):
    """Two made-up models as far apart as real ones: they disagree on 19% of answers, and 12 of those points last."""
    old = np.repeat([1, 0, 0.5, 1, 0], [60 + round(500 * drop), 60 - round(500 * drop), 140, 370, 370])
    new = np.concatenate([1 - old[:120], old[120:]])
    return Changes(np.array([old, new]), {}), [(0, 1)]


def test_a_reserve_settles_broad_changes_as_published():
    harmless, harmful = (asyncio.run(gated(*swaps(drop), Suite(), 150)) for drop in (0, 0.05))
    assert (harmless["pass"] >= 0.98, harmless["calls"] <= 1400, harmful["block"] >= 0.87) == (
        True,
        True,
        True,
    )


def test_a_reserve_washes_out_no_narrow_drop():
    def on_the_golden_set(old, _, random):
        return broken(old, 0.05, 200, random)

    assert asyncio.run(gated(*swaps(0), Suite(), 100, on_the_golden_set))["pass"] <= 0.2


def test_with_no_reserve_a_broad_changes_detectable_drop_is_blocked_four_times_in_five():
    mde = asyncio.run(gated(*swaps(0), Suite(reserve=0), 50))["mde"]
    assert 0.7 <= asyncio.run(gated(*swaps(mde), Suite(reserve=0), 200))["block"] <= 0.93
