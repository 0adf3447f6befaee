"""One suite's gate, from a change to its recorded verdict."""

import asyncio
from dataclasses import replace

from eval_assets.errors import MissingKey
from eval_assets.gate.branches import Branches
from eval_assets.gate.changes import Change
from eval_assets.gate.contenders import Contender
from eval_assets.gate.contest import BaseUnusable, Contest
from eval_assets.gate.findings import explain, first_error
from eval_assets.gate.report import GateReport, OtherScore, Outcome, Reviewed
from eval_assets.gate.reviews import TOTAL, Terms, latest_review, why_void
from eval_assets.gate.trend import Trend
from eval_assets.gate.yardstick_edits import YardstickEdits, shared_part
from eval_assets.hashing import digest
from eval_assets.runs.deadline import Deadline
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.runs.suite import PARTS, Suite, Yardstick, run_id_of
from eval_assets.store.gates import GateRecord
from eval_assets.store.tables import now


class Gate:
    def __init__(
        self, engine: Engine, branches: Branches, change: Change, source: str, head: str | None
    ) -> None:
        self._engine, self._store, self._branches = engine, engine.store, branches
        self.change, self._source, self._head = change, source, head
        base, own = change.base, change.own
        self._edits = (
            YardstickEdits.between(base.yardstick, own.yardstick) if base and own else YardstickEdits([], [])
        )
        self._report = GateReport(
            suite=change.name,
            base_commit=change.base_commit,
            threshold=change.measured.yardstick.threshold,
            changed=[
                part
                for part in PARTS
                if base and (own or change.measured).versions[part] != base.versions[part]
            ],
            new_cases=self._edits.new_cases,
        )

    @property
    def changes_nothing(self) -> bool:
        return bool(self.change.own and self.change.keeps_the_subject) and not (
            self._report.changed or self._edits.edits
        )

    @property
    def measures(self) -> bool:
        only_removed = self.change.own is None and self.change.keeps_the_subject
        return not (self.changes_nothing or only_removed or self.change.subject is None)

    async def conduct(self) -> Outcome:
        self._engine.deadline = Deadline(self.change.measured.yardstick.gate.time_budget)
        try:
            run = await self._measure()
        except BaseUnusable as error:
            self._report.find("base", "undecided", f"The base cannot be evaluated. {error}")
            run = await self._alone()  # for whoever decides on an override
        finally:
            self._engine.deadline = Deadline()
        if self._edits.edits:
            self._report.find("yardstick", "review", f"The change {'; '.join(self._edits.edits)}.")
        if self.change.own is None:
            self._report.find("yardstick", "review", "The change removes this suite.")
        return self._settle(run)

    async def _measure(self) -> Run | None:
        change, report = self.change, self._report
        if change.problem:
            raise BaseUnusable(change.problem)
        if change.base is None:
            return await self._new_suite()
        if self.changes_nothing:
            return await self._unchanged(change.base)
        if not self.measures:
            return None
        contest = await self._started_contest(change.base.yardstick)
        decision = await contest.decide(self._branches.holds(change.base_commit))
        report.notes += contest.notes
        explain(report, decision, [*contest.candidate.runs.values()], [*contest.base.runs.values()])
        if (
            change.own
            and change.own.yardstick.versions != contest.yardstick.versions
            and not contest.candidate.stopped
        ):
            await self._on_other_yardsticks(contest, change.own.yardstick)
        return contest.candidate.run

    async def _alone(self) -> Run:
        suite = self.change.own or self.change.measured
        contender = Contender(self._engine, suite, self._engine.sample_for(suite), "run", self._head)
        await contender.start()
        return contender.run

    async def _new_suite(self) -> Run:
        run = await self._alone()
        if run.tally.errors:
            self._report.find("errors", "undecided", run.stopped or f"The new suite has {first_error(run)}")
        elif old := self.change.moved_from:
            self._report.find("yardstick", "review", f"The change removes {old}, and with it the baseline.")
        else:
            self._report.find("new", "pass", "This suite is new, so it has no baseline yet.")
        return run

    async def _unchanged(self, suite: Suite) -> Run | None:
        self._report.find(
            "unchanged", "pass", "The tuple and the yardstick are unchanged, so nothing was measured."
        )
        self._report.delta = 0.0
        record = self._store.run_records.find(run_id_of(suite, self._engine.sample_for(suite)))
        if record is None or record.score is None:
            return None
        self._report.baseline_score = record.score
        return await self._engine.replay(record)

    async def _started_contest(self, yardstick: Yardstick) -> Contest:
        own = self.change.own
        if own is None or yardstick.judge is None or own.yardstick.judge == yardstick.judge:
            return await self._contest(yardstick)
        try:
            contest = await self._contest(yardstick)
            if not _lost_its_judge(contest):
                return contest
        except (MissingKey, BaseUnusable):
            pass  # if the old judge is not the cause, the next attempt fails the same way
        self._report.notes.append("The base's judge cannot be used, so the change's own grades both sides.")
        return await self._contest(yardstick.with_judge_of(own.yardstick))

    async def _contest(self, yardstick: Yardstick) -> Contest:
        place = self._branches.place(self.change.base_commit)
        contest = Contest(
            self._engine, Trend(self._engine, self._branches), self.change, yardstick, place, self._head
        )
        await contest.start()
        return contest

    async def _on_other_yardsticks(self, contest: Contest, own: Yardstick) -> None:
        """So that a deliberate change of format is not approved blind."""

        async def scored(side: Contender, yardstick: Yardstick, kept: bool = False) -> Run:
            suite = replace(side.suite, yardstick=yardstick)
            if kept:
                await (again := replace(side, suite=suite, activity="own yardstick")).start()
                return again.run
            return await self._engine.evaluate(suite, side.sample, "shared yardstick", generate=False)

        run = await scored(contest.candidate, own, kept=True)
        self._report.own_yardstick = OtherScore(run_id=run.run_id, cases=len(run.cases), score=run.score)
        if run.tally.errors:
            self._report.find(
                "errors", "undecided", run.stopped or f"Its own yardstick has {first_error(run)}"
            )
        if self._edits.edits and (shared := shared_part(contest.yardstick, own)):
            ours, theirs = await asyncio.gather(
                scored(contest.candidate, shared), scored(contest.base, shared)
            )
            self._report.shared_yardstick = OtherScore(
                run_id=ours.run_id, cases=len(ours.cases), score=ours.score, baseline_score=theirs.score
            )

    def _settle(self, run: Run | None) -> Outcome:
        """Apply the review that holds, and record the verdict."""
        change, report, suite = self.change, self._report, self.change.measured
        report.run_id = run.run_id if run else run_id_of(suite, self._engine.sample_for(suite))
        report.change, report.bill = change.edit.id, self._engine.bill(change.name)
        report.gate_id = digest(["gate", report.run_id, report.change, change.base_commit, self._source])
        terms = self._terms()
        if review := latest_review(self._store, change.name, report.change, terms):
            if review.decision == "approve" and (why := why_void(review, terms)):
                report.notes.append(f"The approval by {review.by} no longer holds: {why}.")
            else:
                report.review = Reviewed(**{**vars(review), "time": review.time.isoformat()})
        record = GateRecord(
            report.gate_id, change.name, report.run_id, self._source,
            report.change, report.verdict, now(), report.reasons,
        )  # fmt: skip
        self._store.gates.keep(record, vars(terms), report.model_dump())
        return Outcome(report, suite.versions, run)

    def _terms(self) -> Terms:
        report, edit = self._report, self.change.edit
        figures = {row.bucket: (row.delta, row.high) for row in report.bucket_changes}
        if report.delta is not None and report.high is not None:
            figures[TOTAL] = report.delta, report.high
        return Terms(
            report.measured_verdict,
            [finding.kind for finding in report.findings if finding.verdict != "pass"],
            edit.before,
            edit.after,
            deltas={name: delta for name, (delta, _) in figures.items()},
            highs={name: high for name, (_, high) in figures.items()},
            subject=self.change.measured.subject.version,
            traces=edit.traces,
        )


def _lost_its_judge(contest: Contest) -> bool:
    runs = (contest.base.run, contest.candidate.run)
    stages = [{r.status == "error" for r in run.cases if r.decided_by == "judge"} for run in runs]
    return {True} in stages or any(
        run.stopped and True in stage for run, stage in zip(runs, stages, strict=True)
    )
