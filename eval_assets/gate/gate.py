"""One suite's gate, from a change to its recorded verdict."""

from eval_assets.gate.branches import Branches
from eval_assets.gate.changes import Change
from eval_assets.gate.measuring import Measurement
from eval_assets.gate.report import Finding, GateReport, Outcome, Reviewed
from eval_assets.gate.reviews import TOTAL, Terms, latest_review, why_void
from eval_assets.gate.yardstick_edits import YardstickEdits
from eval_assets.hashing import digest
from eval_assets.judge.served import again_if_swapped
from eval_assets.runs.deadline import Deadline
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.runs.suite import PARTS, Suite, run_id_of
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
            YardstickEdits.between(base.yardstick, own.yardstick) if base and own else YardstickEdits()
        )
        self._changed = [
            p for p in PARTS if base and (own or change.measured).versions[p] != base.versions[p]
        ]

    @property
    def changes_nothing(self) -> bool:
        return bool(
            self.change.own and self.change.keeps_the_subject and not (self._changed or self._edits.edits)
        )

    @property
    def measures(self) -> bool:
        only_removed = self.change.own is None and self.change.keeps_the_subject
        return not (self.changes_nothing or only_removed or self.change.subject is None)

    async def conduct(self) -> Outcome:
        self._engine.deadline = Deadline(self.change.measured.yardstick.gate.time_budget)
        try:
            report, run = await again_if_swapped(self._measure)
        finally:
            self._engine.deadline = Deadline()
        if self._edits.edits:
            edits = Finding(
                kind="yardstick", verdict="review", text=f"The change {'; '.join(self._edits.edits)}."
            )
            report.findings.insert(0, edits)
        if self.change.own is None:
            report.find("yardstick", "review", "The change removes this suite.")
        return self._settle(report, run)

    async def _measure(self) -> tuple[GateReport, Run | None]:
        change = self.change.with_yardsticks(self._engine.judges.current)
        report = GateReport(
            suite=change.name,
            base_commit=change.base_commit,
            threshold=change.measured.yardstick.threshold,
            changed=self._changed,
            new_cases=self._edits.new_cases,
            new_labels=self._edits.new_labels,
        )
        if self.measures:
            return report, await Measurement(self._engine, self._branches, change, report, self._head).take()
        return report, await self._unchanged(report, change.measured) if change.own else None

    async def _unchanged(self, report: GateReport, suite: Suite) -> Run | None:
        report.find(
            "unchanged", "pass", "The tuple and the yardstick are unchanged, so nothing was measured."
        )
        report.delta = 0.0
        record = self._store.run_records.find(run_id_of(suite, self._engine.sample_for(suite)))
        if record is None or record.score is None:
            return None
        report.baseline_score = record.score
        return await self._engine.replay(record)

    def _settle(self, report: GateReport, run: Run | None) -> Outcome:
        """Apply the review that holds, and record the verdict."""
        change, suite = self.change, self.change.measured
        report.run_id = run.run_id if run else run_id_of(suite, self._engine.sample_for(suite))
        report.change, report.bill = change.edit.id, self._engine.bill(change.name)
        report.gate_id = digest(["gate", report.run_id, report.change, change.base_commit, self._source])
        terms = self._terms(report)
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

    def _terms(self, report: GateReport) -> Terms:
        edit = self.change.edit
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
