"""Whether small drops have added up since the anchor."""

from dataclasses import dataclass

import numpy as np

from eval_assets.gate.churn import is_one_way
from eval_assets.gate.evidence import EXTRA_SAMPLES, Anchor, Evidence
from eval_assets.gate.looks import Look
from eval_assets.gate.waves import weighted
from eval_assets.stats.comparison import Comparison

CLEARED = 2 / 3  # of the threshold


@dataclass(frozen=True)
class Drift:
    """A change against the anchor. Where cases are in error, this is the worst way for them to fall."""

    total: Comparison
    hangs_on_errors: bool = False
    clears_base: bool = False  # the reserve shows that the base's lower score on the golden set is luck

    @property
    def holds(self) -> bool:
        return self.total.verdict == "block"


async def drift_of(evidence: Evidence, found: Look) -> Drift | None:
    """Compare with the anchor on the golden set. Where that would hold the change, look closer."""
    if (anchor := evidence.anchor) is None:
        return None
    side = anchor.candidate or evidence.candidate

    def falling(errors: float) -> Comparison | None:
        return evidence.scale.compare(np.nan_to_num(side.scores, nan=errors), anchor.baseline)

    if (worst := falling(0.0)) and worst.verdict == "block" and found.on_total != "block":
        is_broad = not is_one_way(np.nan_to_num(side.scores - anchor.baseline))
        if is_broad and (wider := await _with_the_reserve(evidence, anchor, found)):
            return wider
        side = await side.with_extra_samples(EXTRA_SAMPLES)
    worst, best = falling(0.0), falling(1.0)
    return Drift(worst, (worst.verdict == "block") != (best.verdict == "block")) if worst and best else None


async def _with_the_reserve(evidence: Evidence, anchor: Anchor, found: Look) -> Drift | None:
    """Add up three steps: to the first run that has answered some of the reserve, to the base, and to the change."""
    scale, reserve, golden = evidence.scale, evidence.reserve, len(evidence.scale.units)
    if not (reserve and anchor.on_reserve) or (then := await anchor.on_reserve()) is None:
        return None
    drawn = await reserve.base(0, ~np.isnan(then) & (np.arange(len(then)) >= golden))
    now = np.concatenate([evidence.base.scores, drawn.scores[golden:]])
    before = scale.compare(then[:golden], anchor.baseline)
    between = weighted(reserve, scale, found.total.threshold, ~np.isnan(now + then)).compare(now, then)
    if drawn.stopped or not (before and between):
        return None
    to_base = between.after(before)
    lies_low = (on_golden := scale.compare(now[:golden], anchor.baseline)) and on_golden.reaches()
    return Drift(to_base.after(found.own), clears_base=bool(lies_low) and not to_base.reaches(CLEARED))
