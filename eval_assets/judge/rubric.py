"""What a good answer is: free text, or weighted criteria."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from eval_assets.core.errors import InputError
from eval_assets.core.settings import Settings
from eval_assets.files.text_files import read_text
from eval_assets.files.yaml_files import read_yaml, validated

SHIPPED = {path.stem: path for path in (Path(__file__).parent / "rubrics").glob("*.yaml")}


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

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.instructions.strip() and not self.criteria:
            raise ValueError("Give `instructions`, `criteria` or both.")
        names = [criterion.name.casefold() for criterion in self.criteria]
        if len(set(names)) < len(names):
            raise ValueError("Give each criterion a name of its own.")
        return self

    def to_json(self) -> dict[str, Any]:
        """Return the rubric as it is stored and hashed, without defaults."""
        return self.model_dump(exclude_defaults=True)


def read_rubric(path: Path, name: str) -> Rubric:
    """Read a rubric from YAML, or from any other file as free text."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return validated(Rubric, read_yaml(path, name), name)
    if not (text := read_text(path, name).strip()):
        raise InputError("the rubric is empty. Write what a good answer is.", file=name)
    return Rubric(instructions=text)
