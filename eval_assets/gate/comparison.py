"""The one comparison of a change with its baseline, for the command line, Dagster and Python alike."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from eval_assets.calls.cache import Sample
from eval_assets.core.errors import RunStopped, SelfJudging
from eval_assets.core.formatting import snippet
from eval_assets.gate.decision import WINDOW, Anchor, Evidence, decide
from eval_assets.gate.findings import describe
from eval_assets.gate.length_control import LengthControl
from eval_assets.gate.report import Finding, Measurement
from eval_assets.gate.sampling import Sampler, all_ties, scale_of, scores_of
from eval_assets.gate.scores import ScoredSample, Side, pool
from eval_assets.gate.trend import EarlierRuns, is_swap
from eval_assets.judge.calibration import Calibration
from eval_assets.judge.grading import TIE
from eval_assets.runs.run import Run
from eval_assets.runs.stored import rederive, suite_of
from eval_assets.runs.suite import SCORING_PARTS
from eval_assets.store.runs import RunRecord
from eval_assets.store.store import Store


async def compare_sides(
    store: Store,
    change: Sampler,
    base: Sampler,
    calibration: Calibration | None,
    earlier: EarlierRuns | None = None,
) -> Measurement:
    """Compare two sides that have their first samples, and take more where the result is in doubt.

    `earlier` names the runs of the default branch before the base. The sides may be one and the same.
    """
    yardstick, theirs = change.suite.yardstick, base.side()
    scale = scale_of(yardstick, [base.run, change.run])
    if change is base:
        evidence = Evidence(scale, theirs, theirs)
    else:
        ours = change.side()
        records = _since_anchor(store, earlier, base)
        evidence = Evidence(
            scale,
            ours,
            Side([all_ties(len(scale.units))]) if yardstick.is_pairwise else theirs,
            earlier=await _window(store, records, base),
            anchor=await _anchor(store, records[0], earlier.anchor_draws, change, ours, base)
            if earlier and earlier.is_anchored and records
            else None,
            length_control=LengthControl(change, base, scale) if yardstick.judge else None,
        )
    decision = await decide(evidence)
    measured = describe(decision, scale, [*change.runs.values()], [*base.runs.values()], calibration)
    if change is base:
        return measured
    # An empty answer passes a check that forbids something, so the change can be silent alone.
    why = why_nothing_counts([change.run, base.run]) or (
        change.run.score and why_nothing_counts([change.run])
    )
    return measured.with_findings(Finding.undecided("unmeasured", why)) if why else measured


def why_nothing_counts(sides: Sequence[Run]) -> str | None:
    """Say why no change could have lowered these scores: every case fails, or no answer got out."""
    results = [result for run in sides for result in run.cases]
    answers = [result.generation.answer for result in results if result.generation]
    is_pairwise = sides[0].suite.yardstick.is_pairwise
    scores_nothing = all(r.status == "fail" and (is_pairwise or not r.score) for r in results)
    is_silent = not any(answer.text.strip() or answer.tool_calls for answer in answers)
    if answers and all(answer.cut_off for answer in answers) and (scores_nothing or is_silent):
        params = sides[0].suite.subject.model.get("params", {})
        limits = [f"`{name}` of {value}" for name, value in params.items() if "token" in name]
        limit = limits[0] if limits else "`max_tokens` or `max_completion_tokens`"
        return f"Every answer was cut off at the model's length limit, so nothing was measured. Raise its {limit}."
    if scores_nothing:
        where = " on either side" if len(sides) > 1 else ""
        return (
            f"No case scores{where}, so nothing was measured: {snippet(results[0].reason, 200)} "
            "If the target needs a file that git ignores, list it under `target.share`."
        )
    return None


def _since_anchor(store: Store, earlier: EarlierRuns | None, base: Sampler) -> list[RunRecord]:
    """Oldest first. After the server has swapped the model, the trend starts anew."""
    records = [store.run_records.named(run_id) for run_id in earlier.run_ids] if earlier else []
    return [] if records and is_swap(records[-1], base.run) else records


async def _window(store: Store, records: list[RunRecord], base: Sampler) -> list[ScoredSample]:
    """The runs before the base that were scored alike, newest first. Win rates have no level, and so no window."""
    yardstick = base.suite.yardstick
    if yardstick.is_pairwise:
        return []
    alike = takewhile(
        lambda r: all(r.versions[p] == yardstick.versions[p] for p in SCORING_PARTS), records[::-1]
    )
    others = {record.run_id: record for record in alike if record.run_id != base.run.run_id}
    runs = [await rederive(store, record) for record in list(others.values())[: WINDOW - 1]]
    return [scores_of(run, yardstick.golden.cases) for run in runs]


async def _anchor(
    store: Store, record: RunRecord, draws: Sequence[int], change: Sampler, ours: Side, base: Sampler
) -> Anchor | None:
    """The anchor's recorded answers under today's yardstick, so that drift shows across its edits."""
    suite, sample = replace(base.suite, subject=suite_of(store, record).subject), Sample(record.sample)
    is_the_base = (suite.subject.version, sample) == (base.suite.subject.version, base.sample)
    if is_the_base or change.stopped or base.stopped:
        return None
    cases = suite.yardstick.golden.cases
    anchor = Sampler(base.evaluator, suite, sample, "anchor", is_live=False, is_saved=False)
    try:
        await anchor.start()
    except SelfJudging:
        return None
    if suite.yardstick.is_pairwise:
        against = replace(change, opponent=anchor, activity="anchor", is_saved=False)
        await against.start()
        return Anchor(np.where(np.isnan(scores_of(anchor.run, cases).scores), np.nan, TIE), against.side())
    runs = [anchor.run]
    for draw in draws:
        runs.append(
            await base.evaluator.evaluate(suite, replace(sample, draw=draw), "anchor", generate=False)
        )
    if stopped := next((run.stopped for run in runs if run.stopped), None):
        raise RunStopped(stopped)
    return Anchor(pool([scores_of(run, cases) for run in runs]), ours)
