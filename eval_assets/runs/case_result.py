"""How one case ended."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from eval_assets.answers import Answer
from eval_assets.golden.cases import Case

if TYPE_CHECKING:
    from eval_assets.judge.grading import Judgment
    from eval_assets.runs.answering import Generation

Status = Literal["pass", "fail", "error"]
Stage = Literal["target", "checks", "scorer", "judge"]


@dataclass(frozen=True)
class CheckOutcome:
    name: str
    passed: bool
    reason: str
    settles: bool = False


@dataclass(frozen=True)
class CaseResult:
    case: Case
    status: Status
    score: float | None  # None for an error, which is never scored
    reason: str
    decided_by: Stage  # for an error, the stage that failed
    generation: "Generation | None" = None
    checks: tuple[CheckOutcome, ...] = ()
    judgment: "Judgment | None" = None
    ceiling: float = 1.0  # the scorer's score, which a judge can only lower
    rival: Answer | None = None  # what a pairwise judge compared it with
    for_judge: Answer | None = None  # the answer with no secret that the case itself does not hold

    @property
    def id(self) -> str:
        return self.case.id

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def output(self) -> str | None:
        return self.generation.answer.text if self.generation else None

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "status": self.status,
            "score": self.score,
            "output": self.output,
            "reason": self.reason,
            "bucket": self.case.bucket,
            "decided_by": self.decided_by,
        }
