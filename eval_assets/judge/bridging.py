"""A new judge on the answers that the old one graded. The shift is the judge's, not the application's."""

from dataclasses import replace
from statistics import fmean

from pydantic import BaseModel

from eval_assets.errors import RunStopped, SelfJudging
from eval_assets.judge.calibrating import MOST_ERRORS, calibrate
from eval_assets.judge.calibration import stored_calibration
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Suite, Yardstick
from eval_assets.store.facts import Facts


class Bridge(BaseModel):
    old: list[str]  # the versions of the judge and the rubric
    new: list[str]
    run_id: str  # whose answers were judged again
    shift: float | None  # None where pairs are judged, whose scores have no level
    old_agreement: float | None
    new_agreement: float | None
    swapped_to: str | None  # where the server, not a change, brought the new judge


def judging(versions: dict[str, str]) -> list[str]:
    return [versions["judge"], versions["rubric"]]


def bridges_of(facts: Facts, suite: str) -> list[Bridge]:
    """Newest first."""
    return [Bridge(**found) for found in facts.under(f"bridge/{suite}/").values()]


async def bridge(engine: Engine, old: Run, suite: Suite) -> Bridge:
    """Calibrate the suite's judge and bridge to it. Raises RunStopped if either cannot be finished."""
    before, after = old.suite.yardstick, suite.yardstick
    calibration = await calibrate(engine, suite)
    shift = None if before.is_pairwise or after.is_pairwise else await _shift(engine, old, after)
    earlier = stored_calibration(engine.store.facts, suite.name, old.suite.versions)
    is_swap = (
        before.judge
        and after.judge
        and before.judge.model == after.judge.model
        and before.judge.served != after.judge.served
    )
    found = Bridge(
        old=judging(old.suite.versions),
        new=judging(suite.versions),
        run_id=old.run_id,
        shift=shift,
        old_agreement=earlier.agreement.value if earlier else None,
        new_agreement=calibration.agreement.value if calibration else None,
        swapped_to=after.judge.served if is_swap and after.judge else None,
    )
    engine.store.facts.keep("/".join(["bridge", suite.name, *found.old, *found.new]), found.model_dump())
    return found


async def _shift(engine: Engine, old: Run, new_judge: Yardstick) -> float | None:
    rejudged = replace(old.suite, yardstick=old.suite.yardstick.with_judge_of(new_judge))
    try:
        new = await engine.evaluate(rejudged, old.sample, "bridge", generate=False)
    except SelfJudging:
        return None
    pairs = [(result.score, old.by_id[result.id].score) for result in new.cases]
    moves = [ours - theirs for ours, theirs in pairs if ours is not None and theirs is not None]
    if new.stopped or len(moves) < (1 - MOST_ERRORS) * len(pairs):
        raise RunStopped(new.stopped or f"The judge could not grade the answers of run {old.run_id}.")
    return round(fmean(moves), 12)
