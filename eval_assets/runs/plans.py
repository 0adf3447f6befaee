"""A plan is what one Dagster partition stands for."""

from dataclasses import dataclass
from typing import Any

from eval_assets.runs.suite import Sample


@dataclass(frozen=True)
class Plan:
    key: str
    suite: str
    team: str | None
    versions: dict[str, str]
    sample_number: int
    base: str | None = None  # for a gate, the commit that it compares with
    only_calibrates: bool = False

    @property
    def sample(self) -> Sample:
        return Sample(self.sample_number)

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))
