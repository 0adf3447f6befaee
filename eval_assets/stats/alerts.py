"""Whether a day's score is a real drop from the days before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np

FALSE_ALERTS = 0.01  # a day, over all metrics
DAY_TO_DAY = 0.0125  # the least standard deviation that is allowed for between the true scores of normal days
BASELINE_DAYS = 28
LONGEST_DROP = 28  # days, after which the lower score counts as normal

_STEPS = np.linspace(-5, 5, 101)
_BELL = np.exp(-(_STEPS**2) / 2) / np.exp(-(_STEPS**2) / 2).sum()


@dataclass(frozen=True)
class DailySample:
    """One metric's scores on one day. Only days with the same `yardstick` are compared."""

    rows: int
    mean: float
    variance: float
    yardstick: str = ""


@dataclass(frozen=True)
class Finding:
    """How one metric of one day compares with the normal days before it."""

    baseline: float
    alert: bool
    unrecovered: bool = False  # an earlier day's alert still stands


@dataclass
class _History:
    """One metric's normal days, and the days since an alert from which it has not recovered."""

    normal: list[DailySample] = field(default_factory=list)
    low: list[DailySample] = field(default_factory=list)
    better: list[DailySample] = field(default_factory=list)  # the latest days, with too few rows to tell
    alerted: DailySample | None = None  # the latest day that did

    def add(self, day: DailySample, found: Finding | None) -> None:
        if found and found.alert:
            self.alerted = day
        # A low day that just escapes an alert would otherwise pull the baseline down.
        is_low = found and (found.alert or (self.low and day.mean < (found.baseline + _mean(self.low)) / 2))
        self.better = [] if is_low else [*self.better, day]
        if not is_low:
            if not self.low or self._could_have_alerted():
                self.normal, self.low, self.better = [*self.normal, *self.better][-BASELINE_DAYS:], [], []
        elif len(self.low) + 1 < LONGEST_DROP:
            self.low.append(day)
        else:
            self.normal, self.low = [*self.low, day], []

    def _could_have_alerted(self) -> bool:
        """Tell whether the better days have enough rows to have shown the drop, had it lasted."""
        assert self.alerted
        as_low = replace(self.alerted, rows=sum(day.rows for day in self.better))
        return chance_of(as_low, self.normal)[0] <= FALSE_ALERTS


def find_alerts(days: Sequence[Mapping[str, DailySample]]) -> list[dict[str, Finding]]:
    """Test each metric of each day, oldest first, with Holm's correction for a day's number of metrics.

    A metric with no earlier day under its yardstick has no finding.
    """
    histories: dict[tuple[str, str], _History] = {}
    findings = []
    for day in days:
        past = {name: histories.setdefault((name, each.yardstick), _History()) for name, each in day.items()}
        tests = {name: chance_of(day[name], each.normal) for name, each in past.items() if each.normal}
        found, is_real = {}, True
        for rank, name in enumerate(sorted(tests, key=tests.__getitem__)):
            chance, baseline = tests[name]
            is_real = is_real and chance <= FALSE_ALERTS / (len(tests) - rank)
            found[name] = Finding(baseline, is_real)
        for name, history in past.items():
            history.add(day[name], found.get(name))
            if history.low and not found[name].alert:
                found[name] = replace(found[name], unrecovered=True)
        findings.append(found)
    return findings


def chance_of(day: DailySample, normal: Sequence[DailySample]) -> tuple[float, float]:
    """Return the chance that a normal day scores this low, and the mean score of normal days.

    It is the binomial tail, averaged over the true scores that a normal day may have. Graded scores
    vary less than passes and failures do, and count as that many more rows.
    """
    from scipy.special import betainc  # slow to load

    rows, means = np.array([each.rows for each in normal]), np.array([each.mean for each in normal])
    pooled = _pooled(normal)
    noise = pooled.variance / rows
    between = _variance_between_days(means, noise)
    weights = 1 / (noise + between)
    baseline = float(weights @ means / weights.sum())
    if day.mean >= baseline:
        return 1.0, baseline
    levels = np.clip(baseline + _STEPS * sqrt(between + 1 / weights.sum()), 0, 1)
    trials = day.rows / max(
        each.variance / (each.mean * (1 - each.mean)) for each in (pooled, _pooled([day]))
    )
    return float(_BELL @ betainc(trials * (1 - day.mean), trials * day.mean + 1, 1 - levels)), baseline


def _variance_between_days(means: np.ndarray, noise: np.ndarray) -> float:
    """The least allowance, plus what days clearly vary beyond it. By neighbours, so that a gain adds little."""
    least = DAY_TO_DAY**2
    if len(means) < 3:
        return least
    weights = 1 / (noise[1:] + noise[:-1] + 2 * least)
    excess = (weights * np.diff(means) ** 2).mean() - 1 - sqrt(3 / len(weights))
    return least + max(0.0, float(excess / (2 * weights.mean())))


def _pooled(days: Sequence[DailySample]) -> DailySample:
    """All rows as one sample, with an imaginary 0 and 1 that keep constant scores from looking certain."""
    rows = sum(day.rows for day in days) + 2
    mean = (sum(day.rows * day.mean for day in days) + 1) / rows
    squares = (sum(day.rows * (day.variance + day.mean**2) for day in days) + 1) / rows
    return DailySample(rows, mean, squares - mean**2)


def _mean(days: Sequence[DailySample]) -> float:
    return sum(day.rows * day.mean for day in days) / sum(day.rows for day in days)
