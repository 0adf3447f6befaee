"""Catching a change that makes every later run dearer to judge."""

from dataclasses import dataclass

from eval_assets.gate.report import GateReport
from eval_assets.runs.run import Run

LIMIT = 2


@dataclass(frozen=True)
class _Use:
    """Of every verdict that a run used, reused ones too."""

    cases: int
    judged: int
    input: int
    output: int

    @classmethod
    def of(cls, run: Run) -> "_Use":
        judged = [result.judgment.calls for result in run.cases if result.judgment and result.judgment.calls]
        usages = [call.usage for calls in judged for call in calls if call.usage]
        return cls(len(run.cases), len(judged), sum(u.input for u in usages), sum(u.output for u in usages))

    @property
    def share(self) -> float:
        return self.judged / self.cases

    @property
    def per_case(self) -> float:
        return (self.input + self.output) / self.cases


def hold_for_judge_tokens(report: GateReport, run: Run, base: Run) -> None:
    ours, theirs = _Use.of(run), _Use.of(base)
    if not theirs.per_case or base.tally.errors or ours.per_case < LIMIT * theirs.per_case:
        return
    new_rubric = run.suite.versions["rubric"] != base.suite.versions["rubric"]
    longer = "its rubric is longer" if new_rubric else "answers, cases or their context are longer"
    causes = {
        f"{ours.judged:,} cases reach the judge, up from {theirs.judged:,}": ours.share
        * theirs.per_case
        / theirs.share
        - theirs.per_case,
        f"the judge reads more: {longer}": ours.share
        * (ours.input / ours.judged - theirs.input / theirs.judged),
        "the judge writes or reasons more": ours.share
        * (ours.output / ours.judged - theirs.output / theirs.judged),
    }
    cause = max(causes, key=causes.__getitem__)
    rise = f"Judge tokens per case rose from {theirs.per_case:,.0f} to {ours.per_case:,.0f}"
    report.find("cost", "review", f"{rise}, mostly because {cause}.")
