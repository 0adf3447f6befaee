"""Settling a verdict on the golden set, by asking both sides the same cases again."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eval_assets.gate.confirming import confirm
from eval_assets.gate.evidence import EXTRA_SAMPLES, Evidence
from eval_assets.gate.looks import Look, assess, is_under_one_case, look_at
from eval_assets.gate.scores import pool
from eval_assets.stats.comparison import Comparison, Scores

MOST_EXTRA_SAMPLES = 6
LOOKS = 4  # that may block: at the first sample, the confirming ones, and the extra ones twice


async def of_a_narrow_change(evidence: Evidence, first: Look) -> tuple[Evidence, Look]:
    """Confirm the cases that moved, and take whole samples for a total that is still in doubt."""
    confirmed = await _confirm(evidence, first, only_real=True)
    if confirmed and confirmed.verdict == "block":
        return evidence, confirmed
    sampled, found = evidence, first
    # A drop that lowers every case a little shows only in samples of the whole set.
    for count in (EXTRA_SAMPLES, MOST_EXTRA_SAMPLES) if first.is_borderline else ():
        sampled = await _with_extra_samples(sampled, count)
        found = await look_at(sampled, "extra samples")
        found = replace(found, fresh=_of_extra_samples(sampled, found))
        if found.on_total != "review" or found.fresh is None:
            break
    if found.verdict == "pass":  # too few cases to prove a drop may yet break in every sample
        found = confirmed or await _confirm(evidence, first, only_real=False) or found
    return sampled, found


async def of_a_broad_change(evidence: Evidence, first: Look) -> tuple[Evidence, Look]:
    """Repeats cannot remove most of this noise, so a borderline total gets one round of them."""
    if not first.is_borderline:
        return evidence, first
    evidence = await _with_extra_samples(evidence, EXTRA_SAMPLES)
    return evidence, await look_at(evidence, "extra samples")


async def _with_extra_samples(evidence: Evidence, count: int) -> Evidence:
    sides = (side.with_extra_samples(count) for side in (evidence.candidate, evidence.base))
    candidate, base = await asyncio.gather(*sides)
    return replace(evidence, candidate=candidate, base=base)


async def _confirm(evidence: Evidence, first: Look, only_real: bool) -> Look | None:
    """The look at confirming samples, if they hold the change. They never lift a hold."""
    if first.errors or first.is_clear_block or not evidence.can_repeat:
        return None
    scale = replace(evidence.scale, shown=evidence.scale.shown * evidence.scale.recall)
    # Where the first sample rules out a drop that matters, the cases that fell are not the whole story.
    in_doubt = [name for name, found in _parts(first) if found.low <= -found.threshold]

    def holds(name: str | None, found: Comparison | None) -> bool:
        if name not in in_doubt or found is None or (only_real and not found.is_real_drop):
            return False
        if name:
            return found.verdict == "block"
        return found.verdict != "pass" and not is_under_one_case(scale, found)

    def would_hold(moves: Scores) -> bool:
        return any(holds(name, scale.compare(moves, 0 * moves, name)) for name in in_doubt)

    fresh = await confirm(evidence.candidate, evidence.base, first.baseline, would_hold)
    if fresh is None:
        return None
    found = assess("confirming samples", scale, fresh.candidate, *[fresh.baseline] * 3)
    held = [name for name, part in _parts(found) if holds(name, part)]
    return found if None in held or (held and found.on_total == "pass") else None


def _parts(look: Look) -> Iterator[tuple[str | None, Comparison]]:
    """The total under None, and each bucket that is not the whole set."""
    yield None, look.total
    yield from look.buckets.items() if len(look.buckets) > 1 else ()


def _of_extra_samples(evidence: Evidence, look: Look) -> Comparison | None:
    """None where they cannot stand alone, or have no noise to see through."""
    sides = (evidence.candidate, evidence.base)
    if look.errors or any(len(side.readings) < 2 for side in sides):
        return None
    if all(np.array_equal(r.scores, side.readings[0].scores) for side in sides for r in side.readings):
        return None
    ours, theirs = (pool(side.readings[1:]) for side in sides)
    scale = replace(evidence.scale, confidence=1 - (1 - evidence.scale.confidence) / LOOKS)
    earned_by_length = look.raw.delta - look.total.delta
    return scale.compare(ours - earned_by_length, theirs)
