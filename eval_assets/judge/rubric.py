"""What a good answer is: free text, or weighted criteria."""

from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from eval_assets.core.cases import Case
from eval_assets.core.errors import InputError
from eval_assets.core.settings import Settings
from eval_assets.files.text_files import YAML, read_text
from eval_assets.files.yaml_files import read_yaml, validated

SHIPPED = {path.stem: path for path in (Path(__file__).parent / "rubrics").glob("*.yaml")}
CASE_CRITERION = "case rubric"


class Criterion(Settings):
    """One weighted part of a rubric."""

    name: str = Field(min_length=1)
    description: str = Field(min_length=1)
    weight: float = Field(1, gt=0)
    needs_context: bool = False


class Rubric(Settings):
    """What a judge grades an answer by."""

    instructions: str = ""
    criteria: list[Criterion] = []
    needs_context: bool = False  # an answer with no context then fails, whatever a judge would say
    needs_reference: bool = False  # it then scores no traffic, and as a metric only cases with `expected`

    @property
    def reads_context(self) -> bool:
        return self.needs_context or any(criterion.needs_context for criterion in self.criteria)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.instructions.strip() and not self.criteria:
            raise ValueError("Give `instructions`, `criteria` or both.")
        names = [criterion.name.casefold() for criterion in self.criteria]
        if len(set(names)) < len(names):
            raise ValueError("Give each criterion a name of its own.")
        return self

    @property
    def is_correctness(self) -> bool:
        """Whether this is the built-in `correctness`."""
        return self == _correctness()

    @property
    def compares_with_reference(self) -> bool:
        """Whether it compares an answer with `expected`. `correctness` does not say so, to keep its hash."""
        return self.needs_reference or self.is_correctness

    def for_case(self, case: Case) -> "Rubric":
        """Add the case's own rubric. Among weighted criteria it comes last, and weighs as much as the rest."""
        if not case.rubric:
            return self
        if self.is_correctness and not case.expected:
            return Rubric(instructions=f"The answer must meet this:\n{case.rubric}")
        if not self.criteria:
            instructions = f"{self.instructions.strip()}\n\nThe answer must also meet this:\n{case.rubric}"
            return self.model_copy(update={"instructions": instructions})
        name, taken = CASE_CRITERION, {criterion.name.casefold() for criterion in self.criteria}
        while name in taken:
            name = f"own {name}"
        own = Criterion(name=name, description=case.rubric, weight=sum(c.weight for c in self.criteria))
        return self.model_copy(update={"criteria": [*self.criteria, own]})

    def to_json(self) -> dict[str, Any]:
        """Return the rubric as it is stored and hashed, without defaults."""
        return self.model_dump(exclude_defaults=True)


def read_rubric(path: Path, name: str) -> Rubric:
    """Read a rubric from YAML, or from any other file as free text."""
    if path.suffix.lower() in YAML:
        return validated(Rubric, read_yaml(path, name), name)
    if not (text := read_text(path, name).strip()):
        raise InputError("the rubric is empty. Write what a good answer is.", file=name)
    return Rubric(instructions=text)


@cache
def _correctness() -> Rubric:
    return read_rubric(SHIPPED["correctness"], "correctness")
