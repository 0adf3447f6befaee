import numpy as np
import pytest

from eval_assets.stats.intervals import mean_interval


@pytest.mark.parametrize(("units", "size", "rate"), [(20, 1, 0.9), (200, 1, 0.9), (20, 10, 0.7)])
def test_the_interval_covers_the_true_score_95_times_in_100(units, size, rate):
    random = np.random.default_rng(1)
    groups = np.repeat(np.arange(units), size).tolist()
    draws = [np.repeat(random.random(units) < rate, size).tolist() for _ in range(1000)]
    covered = np.mean([low <= rate <= high for low, high in (mean_interval(d, groups) for d in draws)])
    assert 0.935 <= covered <= 0.985


def test_constant_scores_do_not_look_certain():
    low, high = mean_interval([1.0] * 5)
    assert low < 0.6 and high == 1
