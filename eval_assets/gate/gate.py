"""One suite's gate, from a change to its recorded verdict."""

from contextlib import suppress
from dataclasses import replace

import yaml

from eval_assets.code.workspace import Workspace
from eval_assets.config.locations import CONFIG_FILE
from eval_assets.gate.borrowed_weights import doubt_about_weights
from eval_assets.gate.branches import Branches
from eval_assets.gate.changes import Change
from eval_assets.gate.measuring import Measurement
from eval_assets.gate.report import Finding, GateReport, Outcome
from eval_assets.gate.reviews import TOTAL, Terms, settle
from eval_assets.gate.trend import Trend
from eval_assets.gate.yardstick_edits import YardstickEdits
from eval_assets.hashing import digest
from eval_assets.judge.calibration import stored_calibration
from eval_assets.judge.served import again_if_swapped
from eval_assets.reports.figures import some_of
from eval_assets.runs.deadline import Deadline
from eval_assets.runs.engine import Engine
from eval_assets.runs.publishing import publish
from eval_assets.runs.run import Run
from eval_assets.runs.suite import PARTS, Subject, Suite, run_id_of
from eval_assets.store.gates import GateRecord
from eval_assets.store.tables import now


def _has_suite(branches: Branches, ref: str, workspace: Workspace, name: str) -> bool:
    with suppress(yaml.YAMLError, TypeError, KeyError):
        text = branches.file_at(ref, workspace.name_of(workspace.root / CONFIG_FILE))
        return name in yaml.load(text, yaml.BaseLoader)["suites"]
    return False


class Gate:
    def __init__(
        self,
        engine: Engine,
        branches: Branches,
        change: Change,
        source: str,
        head: str | None,
        base_ref: str | None = None,
    ) -> None:
        self._base_ref = base_ref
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
        self._doubt(report)
        return self._settle(report, run)

    def _doubt(self, report: GateReport) -> None:
        """No pass may come from a comparison that could not have failed."""
        change, branches = self.change, self._branches
        if (
            change.base
            and change.subject
            and change.base.subject.kind not in (change.subject.kind, "unreadable")
        ):
            kinds = f"from `{change.base.subject.kind}` to `{change.subject.kind}`"
            report.find("target", "review", f"The change switches the target {kinds}.")
        if doubt := branches.doubt_about(change.base_commit, self._base_ref, self.changes_nothing):
            report.findings = [finding for finding in report.findings if finding.verdict != "pass"]
            report.find("base", "undecided", doubt)
        if change.own and not change.base and (workspace := change.own.subject.access.workspace):
            for ref in branches.base_refs(self._base_ref):
                if not change.problem and _has_suite(branches, ref, workspace, change.name):
                    report.findings = [finding for finding in report.findings if finding.verdict != "pass"]
                    why = f"This suite is on {ref}, but the branch is older than it. Merge or rebase first."
                    report.find("base", "undecided", why)
        if change.left_out and change.base_with_them and report.measured_verdict != "pass":
            report.notes.append(
                f"Neither side had the files that git ignores ({some_of(change.left_out)}). "
                "List those that the target needs under `target.share`."
            )

    def undecided(self, why: str) -> Outcome:
        report = self._blank_report()
        report.find("errors", "undecided", why)
        return self._settle(report, None)

    def _blank_report(self) -> GateReport:
        return GateReport(
            suite=self.change.name,
            base_commit=self.change.base_commit,
            threshold=self.change.measured.yardstick.threshold,
            changed=self._changed,
            new_cases=self._edits.new_cases,
            new_labels=self._edits.new_labels,
        )

    async def _measure(self) -> tuple[GateReport, Run | None]:
        change, report = self.change.with_yardsticks(self._engine.judges.current), self._blank_report()
        if change.base and (
            doubt := doubt_about_weights(change.base.subject, self._last_run(), self.measures)
        ):
            report.find("errors", "undecided", doubt)
            return report, None
        if self.measures:
            return report, await Measurement(self._engine, self._branches, change, report, self._head).take()
        return report, await self._unchanged(report, change.measured) if change.own else None

    def _last_run(self) -> Subject | None:
        """What the default branch's latest run up to the base had under test."""
        place = self._branches.place(self.change.base_commit)
        lineage = Trend(self._engine, self._branches).lineage(self.change.name, place)
        return (
            self._engine.restore(lineage.records[lineage.points[-1].run_id]).subject
            if lineage.points
            else None
        )

    async def _unchanged(self, report: GateReport, suite: Suite) -> Run | None:
        report.find(
            "unchanged", "pass", "The tuple and the yardstick are unchanged, so nothing was measured."
        )
        report.delta, report.is_judged = 0.0, suite.yardstick.judge is not None
        report.calibration = stored_calibration(self._store.facts, suite.name, suite.versions)
        if report.calibration is None and suite.yardstick.labels:
            report.is_judged = False  # it has labels, which nobody has needed yet
        record = self._store.run_records.find(run_id_of(suite, self._engine.sample_for(suite)))
        if record is None or record.score is None:
            return None
        report.baseline_score = record.score
        return await self._engine.replay(record)

    def _settle(self, report: GateReport, run: Run | None) -> Outcome:
        change, suite = self.change, self.change.measured
        report.run_id = run.run_id if run else run_id_of(suite, self._engine.sample_for(suite))
        if self._edits.edits or change.own is None:
            # Every edit of the yardstick shares its run, and a review by that id must cover only this one.
            report.run_id = digest([report.run_id, change.edit.id])
            if run:
                publish(self._store, run := replace(run, run_id=report.run_id), self._head)
        report.change, report.bill = change.edit.id, self._engine.bill(change.name)
        report.gate_id = digest(["gate", report.run_id, report.change, change.base_commit, self._source])
        record = GateRecord(
            report.gate_id, change.name, report.run_id, self._source, report.change, "", now(), []
        )
        settle(self._store, record, report, self._terms(report))
        return Outcome(report, suite.versions, run)

    def _terms(self, report: GateReport) -> Terms:
        edit, place = self.change.edit, self._branches.place(self.change.base_commit)
        lineage = Trend(self._engine, self._branches).lineage(self.change.name, place)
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
            last_merged=lineage.last_merged(edit.id),
            allows_self_review=bool(self.change.base and self.change.base.yardstick.gate.self_review),
            trusts_ledger=bool(self.change.base and self.change.base.yardstick.gate.trust_ledger)
            and not self._store.database.is_local,
        )
