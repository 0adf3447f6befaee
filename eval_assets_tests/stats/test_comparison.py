import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_assets.stats import compare


def simulated(cases, drop, random, group_size=1):
    """Candidate, baseline and groups, where a fifth of the units are flaky."""
    units = cases // group_size
    chances = np.where(np.arange(units) < units // 5, random.beta(3, 1.5, units), 1)
    broken = chances * (random.random(units) >= drop / chances.mean())
    sides = [np.repeat(random.random(units) < each, group_size).tolist() for each in (broken, chances)]
    return *sides, 0.03, [case // group_size for case in range(cases)]


def blocked(cases, drop, group_size=1, trials=600):
    random = np.random.default_rng(0)
    return np.mean(
        [compare(*simulated(cases, drop, random, group_size)).verdict == "block" for _ in range(trials)]
    )


@pytest.mark.parametrize(("cases", "group_size"), [(20, 1), (50, 1), (200, 1), (200, 10)])
def test_harmless_changes_are_seldom_blocked(cases, group_size):
    assert blocked(cases, 0, group_size) <= 0.025


@pytest.mark.parametrize("cases", [50, 200])
def test_a_drop_of_the_published_size_is_blocked_four_times_in_five(cases):
    random = np.random.default_rng(1)
    published = np.median([compare(*simulated(cases, 0, random)).mde for _ in range(41)])
    assert blocked(cases, published) == pytest.approx(0.8, abs=0.06)


def test_the_interval_covers_a_true_difference_of_graded_scores():
    random = np.random.default_rng(2)
    pairs = [(random.beta(5, 3, 40), random.beta(6, 2, 40)) for _ in range(600)]
    covered = [(found := compare(*pair)).low <= 5 / 8 - 6 / 8 <= found.high for pair in pairs]
    assert 0.94 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("lost", "won", "verdict"),
    [(0, 0, "pass"), (3, 0, "pass"), (5, 0, "review"), (6, 0, "block"), (26, 20, "review"), (0, 30, "pass")],
)
def test_the_verdict_on_200_cases(lost, won, verdict):
    rest = [1] * (200 - lost - won)
    assert compare([0] * lost + [1] * won + rest, [1] * lost + [0] * won + rest).verdict == verdict


def test_several_samples_of_a_case_count_as_their_mean_and_as_one_case():
    assert compare([[1, 0]] * 3, [[1, 1, 1]] * 3).high == compare([0.5] * 3, [1] * 3).high


@pytest.mark.parametrize(
    "arguments", [([], []), ([1], [1, 0]), ([None], [1]), ([float("nan")], [1]), ([80], [1]), ([1], [1], 3)]
)
def test_what_is_no_pair_of_scores_is_refused(arguments):
    with pytest.raises(ValueError, match=r"case|score|fraction"):
        compare(*arguments)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1), st.none() | st.integers(0, 3)), min_size=1))
def test_the_interval_has_width_holds_the_difference_and_mirrors(rows):
    ours, theirs, groups = zip(*rows, strict=True)
    found, mirrored = compare(ours, theirs, groups=groups), compare(theirs, ours, groups=groups)
    assert -1 <= found.low <= found.delta <= found.high <= 1
    assert found.high > found.low
    assert (found.low, found.high) == pytest.approx((-mirrored.high, -mirrored.low))
    assert 0.03 <= found.mde <= 1
