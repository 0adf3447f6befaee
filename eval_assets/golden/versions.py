"""A golden set, versioned by its content."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from eval_assets.golden.cases import Case
from eval_assets.hashing import digest


@dataclass(frozen=True)
class GoldenSet:
    cases: tuple[Case, ...]  # in the file's order

    @classmethod
    def of(cls, cases: Iterable[Case]) -> Self:
        return cls(tuple(cases))

    @cached_property
    def version(self) -> str:
        return digest(self.to_json())

    def to_json(self) -> list[dict[str, Any]]:
        """The cases sorted by id, so that their order in a file makes no new version."""
        return [case.to_json() for case in sorted(self.cases, key=lambda case: case.id)]

    @classmethod
    def from_json(cls, data: Iterable[dict[str, Any]]) -> Self:
        return cls.of(map(Case.from_json, data))
