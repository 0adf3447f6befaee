"""Naming the edits that did a gate's harm: the search, run on real checkouts and put into words."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count

import numpy as np

from eval_assets.calls.cache import Sample
from eval_assets.core.cases import Case
from eval_assets.core.errors import EvalAssetsError, InputError, RunStopped
from eval_assets.core.formatting import counted, points
from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets
from eval_assets.gate.blame_search import Attribution, Edits, attribute, fall_of
from eval_assets.gate.comparison import metric_sides
from eval_assets.gate.first_samples import Sides
from eval_assets.gate.plan import GatePlan
from eval_assets.gate.report import GRAVEST_FIRST, Blame, BlamedEdit, Measurement, MetricChange, gravest
from eval_assets.gate.sampling import Sampler, all_ties, scores_of
from eval_assets.gate.scores import Cases
from eval_assets.runs.run import Run
from eval_assets.runs.subject import Subject
from eval_assets.runs.suite import Opponent
from eval_assets.runs.yardstick import SCORE
from eval_assets.stats.comparison import Scores
from eval_assets.store.store import Store

SPARE_DRAWS = 1000  # from here on, no search takes a draw


async def blame(store: Store, plan: GatePlan, sides: Sides | None, measured: Measurement) -> Blame | None:
    """Find the edits behind the fall of the worst metric, if the plan asks for that."""
    verdict = gravest([finding.verdict for finding in (*plan.findings, *measured.findings)])
    if plan.blames == "never" or (plan.blames == "held" and verdict == "pass"):
        return None
    if sides is None and verdict != "undecided":
        return _blame(plan, Attribution(0), SCORE)
    if obstacle := _obstacle(plan, sides):
        return Blame(outcome="impossible", summary=f"No edit could be tried. {obstacle}")
    assert sides and sides.base
    base = sides.base
    names = [name for name in sides.change.run.metrics if name in base.run.metrics]
    trials = [_Trials(plan, *metric_sides(sides.change, base, name)) for name in names]
    worst = min(trials, key=lambda each: each.rank(measured))
    # Errors are not recorded, so only the kept result spares a second search the calls that failed.
    if kept := store.plans.read(worst.key):
        return Blame(**kept)
    found = await attribute(len(plan.edits), *worst.first, worst.draw, worst.must_pass)
    result = _blame(plan, found, worst.change.metric)
    if not found.stopped:
        store.plans.keep(worst.key, result.model_dump())
    return result


def _obstacle(plan: GatePlan, sides: Sides | None) -> str | None:
    if not (sides and sides.base and plan.own):
        return "The suite was not measured on both sides."
    if "http" in (sides.base.suite.subject.kind, plan.suite.subject.kind):
        return "An `http` target is a live service, which reverting a file does not change."
    if sides.change.run.tally.errors == len(sides.change.run.cases):
        return "No case of the change has a score."
    return plan.why_not_split or sides.change.stopped or sides.base.stopped


class _Trials:
    """Scores the change on one metric, with edits reverted."""

    def __init__(self, plan: GatePlan, change: Sampler, base: Sampler) -> None:
        self._plan, self.change, self._base = plan, change, base
        self._yardstick = change.suite.yardstick.of_metric(SCORE)
        self._cases = cases = self._yardstick.golden.cases
        theirs = all_ties(len(cases)) if self._yardstick.is_pairwise else scores_of(base.run, cases)
        ours = theirs if change is base else scores_of(change.run, cases)
        self.first = ours.scores, theirs.scores
        self.must_pass = np.array([self._yardstick.gate.must_pass.covers(case) for case in cases])
        self._subjects: dict[Edits, Subject | None] = {frozenset(): change.suite.subject}
        self._spare = count(SPARE_DRAWS)

    @property
    def key(self) -> str:
        """Names all that the search's result depends on."""
        edits = [edit.model_dump() for edit in self._plan.edits]
        arrays = [np.nan_to_num(each, nan=-1).tolist() for each in (*self.first, self.must_pass)]
        runs = [self.change.run.run_id, self._base.run.run_id]
        return f"blame/{digest([runs, self.change.metric, edits, arrays])}"

    def rank(self, measured: Measurement) -> tuple[bool, int, float]:
        """Put first the metric in which cases fell, with the gravest verdict and then the largest drop."""
        row = measured.metrics.get(self.change.metric, MetricChange())
        return not fall_of(*self.first).any(), GRAVEST_FIRST.index(row.verdict), row.delta or 0

    async def draw(self, reverted: Edits | None, number: int, chosen: Cases) -> Scores | None:
        """Score the chosen cases without some edits, or on the base. None if the project does not work so."""
        cases = list(compress(self._cases, chosen))
        try:
            if reverted is None and self._yardstick.is_pairwise:
                return self.first[1]
            if not reverted:
                side = self._base if reverted is None else self.change
                return scores_of(await self._of_side(side, cases, number), self._cases).scores
            run = await self._without(reverted, cases, number)
        except (EvalAssetsError, OSError) as error:  # no fault here may cost the gate its verdict
            raise RunStopped(Secrets().scrub(str(error))) from None
        return scores_of(run, self._cases).scores if run else None

    async def _without(self, reverted: Edits, cases: list[Case], number: int) -> Run | None:
        if self._plan.without is None:
            raise RunStopped("The project no longer has this change's files.")
        try:
            if reverted not in self._subjects:
                self._subjects[reverted] = await asyncio.to_thread(self._plan.without, reverted)
            if (subject := self._subjects[reverted]) is None:
                return None
            run = await self._score(subject, self.change.sample.number, cases, number)
            if not run.stopped and run.tally.errors < len(cases):
                return run
        except InputError:
            pass
        else:
            # If the change itself gets no answer now, the cause is the budget or the server, and not the edit.
            if (check := await self._of_side(self.change, cases[:1], next(self._spare))).tally.errors:
                raise RunStopped(check.cases[0].reason)
        self._subjects[reverted] = None
        return None

    async def _of_side(self, side: Sampler, cases: list[Case], number: int) -> Run:
        run = await self._score(side.suite.subject, side.sample.number, cases, number)
        if run.stopped:
            raise RunStopped(run.stopped)
        return run

    async def _score(self, subject: Subject, sample: int, cases: list[Case], number: int) -> Run:
        change, base = self.change, self._base
        suite = replace(change.suite, subject=subject, yardstick=self._yardstick).on_cases(cases)
        if self._yardstick.is_pairwise and subject is not base.suite.subject:
            await self._of_side(base, cases, number)
            suite = replace(suite, opponent=Opponent(base.suite.subject, base.sample.number, True))
        run = await change.evaluator.evaluate(
            suite, Sample(sample, number), "blame", run_id=change.run.run_id
        )
        return run.on_criterion(change.criterion)


def _blame(plan: GatePlan, found: Attribution, metric: str) -> Blame:
    groups = {edit: number for number, group in enumerate(found.culprits, 1) for edit in group}
    edits = [
        BlamedEdit(
            **dict(edit),
            delta=found.deltas.get(number) if found.fallen else 0.0,
            culprit=groups.get(number),
            reverts_alone=number not in found.unrevertable,
        )
        for number, edit in enumerate(plan.edits)
    ]
    edits.sort(key=lambda edit: (edit.culprit is None, edit.delta or 0, edit.culprit or 0))
    outcome = (
        "stopped" if found.stopped
        else "nothing fell" if not found.fallen
        else "found" if found.culprits
        else "unexplained" if found.is_unexplained
        else "noise"
    )  # fmt: skip
    summary = " ".join(_sentences(found, len(edits), "" if metric == SCORE else f" in {metric}"))
    return Blame.model_validate(
        {"outcome": outcome, "summary": summary, "metric": metric, "cases": found.fallen, "edits": edits}
    )


def _sentences(found: Attribution, edits: int, where: str) -> Sequence[str]:
    if not found.fallen:
        return ["No case scores lower than on the base, so there is nothing to blame."]
    said = [f"{counted(found.fallen, 'case')} fell{where}, and the change has {counted(edits, 'edit')}."]
    singles = sum(len(group) == 1 for group in found.culprits)
    if singles == 1:
        [[edit]] = (group for group in found.culprits if len(group) == 1)
        said.append(f"One edit costs {points(-found.deltas[edit])} points, and fresh samples confirm it.")
    elif singles:
        said.append(f"{singles} edits each do harm, and fresh samples confirm it.")
    for group in (group for group in found.culprits if len(group) > 1):
        why = "cannot be reverted one by one" if group & found.unrevertable else "must all be reverted"
        said.append(
            f"No single edit explains {'the rest' if singles else 'the drop'}: {len(group)} edits {why}, "
            f"and together cost {points(-found.deltas[min(group)])} points."
        )
    if found.stopped:
        said.append(f"The search stopped early. {found.stopped}")
    elif found.is_unexplained:
        what = "The rest of the drop" if found.culprits else "The drop"
        said.append(f"{what} is real, but no single edit explains it, and no small group of edits does.")
    elif not found.culprits:
        said.append("The noise allows no answer: fresh samples of those cases confirm no drop.")
    return said
