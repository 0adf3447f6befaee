"""What changed between two versions of a golden set."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from eval_assets.golden.cases import Case
from eval_assets.golden.versions import GoldenSet
from eval_assets.golden.writing import set_fields
from eval_assets.hashing import canonical_json


@dataclass(frozen=True)
class Difference:
    added: list[Case]
    removed: list[Case]
    edited: dict[str, dict[str, tuple[Any, Any]]]  # by id and field: before, after

    @classmethod
    def between(cls, before: GoldenSet | None, after: GoldenSet | None) -> Self:
        old, new = ({case.id: case for case in golden.cases} if golden else {} for golden in (before, after))
        edits = {key: _edits(old[key], case) for key, case in new.items() if key in old}
        return cls(
            [case for key, case in new.items() if key not in old],
            [case for key, case in old.items() if key not in new],
            {key: fields for key, fields in edits.items() if fields},
        )

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(cases) for name, cases in vars(self).items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "added": list(map(set_fields, self.added)),
            "removed": list(map(set_fields, self.removed)),
            "edited": [
                {"id": key, "fields": {name: {"before": a, "after": b} for name, (a, b) in fields.items()}}
                for key, fields in self.edited.items()
            ],
        }


def lineage(cases: Iterable[Case]) -> list[dict[str, Any]]:
    """The cases that came from feedback, each with its event."""
    notes = ("feedback_id", "source", "curator", "date")
    promoted = (case for case in cases if "feedback_id" in case.metadata)
    return [{"id": case.id, **{note: case.metadata.get(note) for note in notes}} for case in promoted]


def _edits(before: Case, after: Case) -> dict[str, tuple[Any, Any]]:
    old, new = before.to_json(), after.to_json()
    # Compared as the version sees them: to Python, `true` equals 1.
    return {
        name: (old[name], new[name]) for name in old if canonical_json(old[name]) != canonical_json(new[name])
    }
