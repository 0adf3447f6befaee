"""When a server puts another model behind a name, the change must not be blamed for it."""

from collections.abc import Awaitable, Callable

from eval_assets.gate.contenders import Contender
from eval_assets.hashing import digest
from eval_assets.reports.figures import some_of

NAMING = ("kind", "endpoint", "model", "local", "models")


async def sample_again_if_swapped(
    base: Contender, candidate: Contender, start: Callable[[], Awaitable[None]]
) -> list[str]:
    """`start` takes each side's first sample. Gives notes for the report."""
    engine, before = base.engine, base.run.reported_models["generation"]
    mismatch = _mismatch(base, candidate)
    if not base.is_live or mismatch is None or engine.store.facts.read(mismatch):
        return []
    # Answers that were all made just now are the new model's already.
    stale = [side for side in (base, candidate) if side.run.bill.calls["generation"].reused]
    if stale:
        sample = engine.sample_for(stale[0].suite, fresh=True)
        for side in stale:
            side.sample = sample
            engine.store.samples.add(side.suite.name, side.suite.subject.version, sample.number)
        await start()
    if lasting := _mismatch(base, candidate):  # a gateway that mixes models, or code that picks another
        engine.store.facts.keep(lasting, True)
    if (after := base.run.reported_models["generation"]) in (before, []):
        return []
    return [
        f"The server now reports {some_of(after)} in place of {some_of(before)}, so the base was sampled again."
    ]


def _mismatch(*sides: Contender) -> str | None:
    """A name for it, if one configured model has answered under different ids."""
    old, new = (side.suite.subject.model for side in sides)
    same_name = old["kind"] != "outputs" and all(old.get(part) == new.get(part) for part in NAMING)
    ids = [side.run.reported_models["generation"] for side in sides]
    if not same_name or not all(ids) or ids[0] == ids[1]:
        return None
    return f"swap/{digest([[side.suite.subject.version for side in sides], ids])}"
