"""A judge as it is versioned: all that shapes its verdicts, but for the rubric."""

from dataclasses import dataclass
from typing import Any, Self

from eval_assets.judge.prompts import ENTAILMENT_HYPOTHESIS, PAIRWISE_INSTRUCTIONS, POINTWISE_INSTRUCTIONS


@dataclass(frozen=True)
class JudgeSpec:
    model: dict[str, Any]
    # Kept in the snapshot, so that a run still replays after a release rewords them.
    instructions: str
    scale: int | None = None
    is_pairwise: bool = False
    served: str | None = None  # what the server reports, once it has swapped the model behind this name

    @classmethod
    def of(cls, model: dict[str, Any], scale: int | None, is_pairwise: bool) -> Self:
        instructions = PAIRWISE_INSTRUCTIONS if is_pairwise else POINTWISE_INSTRUCTIONS
        return cls(
            model, ENTAILMENT_HYPOTHESIS if model["kind"] == "local" else instructions, scale, is_pairwise
        )

    @property
    def is_entailment(self) -> bool:
        return bool(self.model["kind"] == "local")

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))
