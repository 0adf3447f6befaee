"""All that a gate measures of a change, written into its report."""

from contextlib import suppress

from eval_assets.errors import InputError, RunStopped
from eval_assets.gate.branches import Branches
from eval_assets.gate.changes import Change
from eval_assets.gate.contenders import Contender
from eval_assets.gate.contest import BaseUnusable, Contest
from eval_assets.gate.decision import Decision
from eval_assets.gate.findings import explain, first_error, why_nothing_counts
from eval_assets.gate.judge_findings import hold_for_swap, set_ceiling
from eval_assets.gate.judge_tokens import hold_for_judge_tokens
from eval_assets.gate.report import GateReport, OtherScore
from eval_assets.gate.trend import Trend
from eval_assets.gate.yardstick_edits import shared_part
from eval_assets.judge.bridging import bridge, judging
from eval_assets.judge.calibrating import calibrate
from eval_assets.judge.pairwise import TIE
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.reports.figures import some_of
from eval_assets.reports.judge_text import bridge_text, judge_notes
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Suite, Yardstick


class Measurement:
    def __init__(
        self, engine: Engine, branches: Branches, change: Change, report: GateReport, head: str | None
    ) -> None:
        self._engine, self._branches, self._head = engine, branches, head
        self._change, self._report = change, report

    async def take(self) -> Run:
        """The change's run, under the base's yardstick where there is one."""
        try:
            if self._change.problem:
                raise BaseUnusable(self._change.problem)
            run = await (self._against(self._change.base) if self._change.base else self._new_suite())
        except BaseUnusable as error:
            self._report.find("base", "undecided", f"The base cannot be evaluated. {error}")
            run = await self._alone()  # for whoever decides on an override
        self._report.notes += [*_edited_files(self._change), *run.notes, *judge_notes(run)]
        self._report.is_judged = run.suite.yardstick.judge is not None
        return run

    async def _alone(self) -> Run:
        suite = self._change.own or self._change.measured
        contender = Contender(self._engine, suite, self._engine.sample_for(suite), "run", self._head)
        await contender.start()
        return contender.run

    async def _new_suite(self) -> Run:
        run = await self._alone()
        if run.tally.errors:
            self._report.find("errors", "undecided", run.stopped or f"The new suite has {first_error(run)}")
        elif why := why_nothing_counts([run]):
            self._report.find("unmeasured", "undecided", why)
        elif old := self._change.replaces:
            self._report.find("yardstick", "review", f"The change removes {old}, and with it the baseline.")
        else:
            self._report.find("new", "pass", "This suite is new, so it has no baseline yet.")
        await self._calibrate(run)
        return run

    async def _against(self, base: Suite) -> Run:
        own, report = self._change.own, self._report
        if own and own.yardstick.judge:
            refuse_self_judging(ids_of(own.yardstick.judge.model), ids_of(base.subject.model), "the base's")
        contest, decision = await self._decided_contest(base.yardstick)
        ours, theirs = contest.candidate, contest.base
        try:
            if isinstance(decision, RunStopped):
                raise decision
            report.notes += contest.notes
            explain(report, decision, [*ours.runs.values()], [*theirs.runs.values()])
            if why := contest.why_unmeasured():
                report.findings = [finding for finding in report.findings if finding.verdict != "pass"]
                report.find("unmeasured", "undecided", why)
            await self._calibrate(ours.run)
            set_ceiling(report, decision, contest.scale, [*ours.runs.values(), *theirs.runs.values()])
            hold_for_swap(report, self._engine.store, ours.suite)
            once_merged = ours.run
            if own and own.yardstick.versions != contest.yardstick.versions and not ours.stopped:
                once_merged = await self._on_other_yardsticks(contest, own.yardstick)
            hold_for_judge_tokens(report, once_merged, theirs.run)
            if own and judging(own.versions) != judging(base.versions) and not ours.stopped:
                await self._bridge(theirs.run, own)
        except RunStopped as stop:
            report.find("errors", "undecided", str(stop))
        return ours.run

    async def _calibrate(self, run: Run) -> None:
        if not run.stopped:
            try:
                self._report.calibration = await calibrate(self._engine, run.suite, run.run_id)
            except RunStopped as stop:
                self._report.find("errors", "undecided", f"The judge could not be calibrated. {stop}")

    async def _decided_contest(self, yardstick: Yardstick) -> tuple[Contest, Decision | RunStopped]:
        own = self._change.own
        if own is None or yardstick.judge is None or own.yardstick.judge == yardstick.judge:
            return await self._contest(yardstick)
        # If the old judge is not the cause, the next attempt fails the same way.
        with suppress(InputError, BaseUnusable, RunStopped):
            refuse_self_judging(ids_of(yardstick.judge.model), ids_of(own.subject.model))
            contest, decision = await self._contest(yardstick)
            if isinstance(decision, Decision) and not _lost_its_judge(contest):
                await calibrate(self._engine, contest.candidate.suite, contest.candidate.run.run_id)
                return contest, decision
        self._report.notes.append(
            "The base's judge is gone or is now the target, so the new one grades both sides."
        )
        return await self._contest(yardstick.with_judge_of(own.yardstick))

    async def _contest(self, yardstick: Yardstick) -> tuple[Contest, Decision | RunStopped]:
        trend, place = Trend(self._engine, self._branches), self._branches.place(self._change.base_commit)
        contest = Contest(self._engine, trend, self._change, yardstick, place, self._head)
        await contest.start()
        try:
            return contest, await contest.decide(self._branches.holds(self._change.base_commit))
        except RunStopped as stop:
            return contest, stop

    async def _on_other_yardsticks(self, contest: Contest, own: Yardstick) -> Run:
        """So that a deliberate change of format is not approved blind."""
        run, _ = await contest.under(own, "own yardstick", is_own=True)
        refuse_self_judging(
            run.reported_models["judge"], contest.base.run.reported_models["generation"], "the base's"
        )
        self._report.own_yardstick = OtherScore(run_id=run.run_id, cases=len(run.cases), score=run.score)
        if run.tally.errors:
            self._report.find(
                "errors", "undecided", run.stopped or f"Its own yardstick has {first_error(run)}"
            )
        shared = shared_part(contest.yardstick, own)
        if shared and shared.versions != contest.yardstick.versions:
            ours, theirs = await contest.under(shared, "shared yardstick", is_own=False)
            before = TIE if shared.is_pairwise else theirs and theirs.score
            self._report.shared_yardstick = OtherScore(
                run_id=ours.run_id, cases=len(ours.cases), score=ours.score, baseline_score=before
            )
        return run

    async def _bridge(self, base: Run, own: Suite) -> None:
        if own.yardstick.judge is None:
            return
        old: Run | None = base
        if judging(base.suite.versions) == judging(own.versions):
            # The old judge is gone, so only the trend can have its verdicts.
            lineage = Trend(self._engine, self._branches).lineage(
                own.name, self._branches.place(self._change.base_commit)
            )
            old = (
                await self._engine.replay(lineage.records[lineage.points[-1].run_id])
                if lineage.points
                else None
            )
        if old and judging(old.suite.versions) != judging(own.versions):
            self._report.bridge = await bridge(self._engine, old, own)
            self._report.find("judge", "review", bridge_text(self._report.bridge))


def _edited_files(change: Change) -> list[str]:
    if not (change.base and change.subject):
        return []
    old, new = change.base.subject.access.code_files, change.subject.access.code_files
    names = sorted({name for name, _ in old.items() ^ new.items()}) if old and new else []
    return [f"Of the files that version the target, the change edits {some_of(names)}."] if names else []


def _lost_its_judge(contest: Contest) -> bool:
    sides = (contest.base, contest.candidate)
    results = (result for side in sides for run in side.runs.values() for result in run.cases)
    has_failed = any(result.status == "error" and result.decided_by == "judge" for result in results)
    return has_failed and (any(side.stopped for side in sides) or not any(side.heard_judge for side in sides))
