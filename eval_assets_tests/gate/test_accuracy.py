"""The published error rates, measured again on fewer pull requests.

Each bound is the figure of docs/reference/gate-accuracy.md, widened by about three standard errors.
"""

import numpy as np
import pytest

from benchmarks.gate_simulation import settings, shares_of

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
    assert 0.62 <= share["mde", "block"] <= 0.9
