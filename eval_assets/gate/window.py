"""Which earlier runs of the default branch join the base in the trend baseline."""

from collections.abc import Sequence

from eval_assets.gate.readings import Reading, Scale, Side, pool

WINDOW = 5  # runs, the base's included


def window(own: Sequence[Reading], earlier: Sequence[Reading], scale: Scale) -> list[Reading]:
    """The base's samples, and the runs before it back to the last real step. `earlier` is newest first."""
    kept = list(own)
    for reading in earlier[: WINDOW - 1]:
        step = scale.compare(pool(kept), reading.scores)
        if step is None or step.is_real_drop or step.is_real_gain:
            break
        kept.append(reading)
    return kept


async def confirm_gain(base: Side, earlier: Sequence[Reading], scale: Scale) -> bool:
    """Whether the base is really above the runs before it. Its first sample may be luck, and has no say."""
    if not earlier:
        return False
    before = pool(window(earlier[:1], earlier[1:], scale))
    seen = scale.compare(base.readings[0].scores, before)
    if seen is None or not seen.is_real_gain:
        return False
    await base.sample_more()
    confirmed = scale.compare(pool(base.readings[1:]), before) if base.readings[1:] else None
    return confirmed is not None and confirmed.is_real_gain
