"""A gate's result as data. It is stored whole, and every format is rendered from it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import BaseModel

from eval_assets.errors import ExitCode
from eval_assets.judge.bridging import Bridge
from eval_assets.judge.calibration import Calibration
from eval_assets.reports.judge_text import ceiling_lines
from eval_assets.runs.run import Run
from eval_assets.runs.tab import Bill

GateVerdict = Literal["pass", "review", "block", "undecided"]
GRAVEST_FIRST: tuple[GateVerdict, ...] = ("block", "undecided", "review", "pass")
EXIT_CODES = dict(
    zip(GRAVEST_FIRST, (ExitCode.BLOCKED, ExitCode.NO_ANSWER, ExitCode.REVIEW, ExitCode.DONE), strict=True)
)


class Finding(BaseModel):
    kind: str
    verdict: GateVerdict
    text: str


class BucketChange(BaseModel):
    bucket: str
    cases: int
    baseline_score: float
    delta: float
    low: float
    high: float


class MovedCase(BaseModel):
    id: str
    bucket: str
    input: str
    baseline_score: float
    score: float
    baseline_output: str | None
    output: str | None
    reason: str


class OtherScore(BaseModel):
    """The change on another yardstick than the base's."""

    run_id: str
    cases: int
    score: float | None
    baseline_score: float | None = None


class Reviewed(BaseModel):
    decision: str
    by: str
    reason: str
    time: str
    by_author: bool


class GateReport(BaseModel):
    suite: str
    base_commit: str
    threshold: float
    gate_id: str = ""
    run_id: str = ""
    change: str = ""
    findings: list[Finding] = []
    notes: list[str] = []
    review: Reviewed | None = None
    lapsed_review: str | None = None
    changed: list[str] = []  # parts of the tuple
    base_run_id: str | None = None
    mean_score: float | None = None  # over the change's samples
    baseline_score: float | None = None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    mde: float | None = None
    raw_delta: float | None = None  # before length control
    true_delta: float | None = None  # after undoing the judge's attenuation
    true_mde: float | None = None
    is_judged: bool = False
    calibration: Calibration | None = None
    bridge: Bridge | None = None
    samples: int = 0
    baseline_runs: int = 0
    bucket_changes: list[BucketChange] = []
    worse_count: int = 0
    better_count: int = 0
    worse: list[MovedCase] = []  # the first of them, by how far they moved
    better: list[MovedCase] = []
    new_cases: list[str] = []
    new_labels: list[str] = []
    own_yardstick: OtherScore | None = None
    shared_yardstick: OtherScore | None = None
    bill: Bill | None = None

    @property
    def measured_verdict(self) -> GateVerdict:
        return gravest([finding.verdict for finding in self.findings] or ["undecided"])

    @property
    def verdict(self) -> GateVerdict:
        if self.review:
            return "pass" if self.review.decision == "approve" else "block"
        return self.measured_verdict

    @property
    def reasons(self) -> list[str]:
        found = [f.text for f in sorted(self.findings, key=lambda f: GRAVEST_FIRST.index(f.verdict))]
        if not (review := self.review):
            return [*found, self.lapsed_review] if self.lapsed_review else found
        verb = "Approved" if review.decision == "approve" else "Rejected"
        author = " (the change's own author)" if review.by_author else ""
        return [f"{verb} by {review.by}{author} on {review.time[:10]}: {review.reason}", *found]

    def find(self, kind: str, verdict: GateVerdict, text: str) -> None:
        self.findings.append(Finding(kind=kind, verdict=verdict, text=text))


@dataclass(frozen=True)
class Outcome:
    report: GateReport
    versions: dict[str, str]
    run: Run | None  # the change under the base's yardstick, where it was measured

    def to_json(self) -> dict[str, Any]:
        report, bill = self.report, self.report.bill
        assert bill
        unmeasured = {
            "tuple": self.versions,
            "score": None,
            "score_range": [0.0, 1.0],
            "counts": dict.fromkeys(("total", "passed", "failed", "errors"), 0),
            "cases": [],
        }
        return {
            "suite": report.suite,
            "verdict": report.verdict,
            "reasons": report.reasons,
            **report.model_dump(exclude={"bill"}),
            **(self.run.to_json() if self.run else unmeasured),
            "calibration": report.calibration and report.calibration.to_json(),
            "notes": report.notes,
            "ceiling": ceiling_lines(report),
            "cost": {"spent": bill.spent, "full": bill.full},
            "calls": {purpose: asdict(count) for purpose, count in bill.calls.items()},
        }


def gravest(verdicts: list[GateVerdict]) -> GateVerdict:
    return min(verdicts, key=GRAVEST_FIRST.index, default="pass")
