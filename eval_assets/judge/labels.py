"""The labels that a judge is measured against, versioned by their content."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case, message_text
from eval_assets.core.hashing import digest
from eval_assets.core.scalars import plain

Choice = Literal["pass", "fail", 1, 2]
Source = Literal["human", "model"]

SINGLE, PAIR = ("",), ("_1", "_2")  # the endings of an answer's fields


@dataclass(frozen=True)
class Label:
    """An answer or a pair of answers, with the verdict that a labeller gave."""

    id: str  # for people; several answers to one case may share it
    case: Case
    answers: tuple[Answer, ...]  # one, or two for a pair
    label: Choice | None = None  # None: picked, and not labelled yet
    by: str | None = None
    source: Source | None = None
    line: int | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "answers", tuple(answer.separated() for answer in self.answers))

    @classmethod
    def to_fill(cls, case: Case, answers: Sequence[Answer]) -> Self:
        """Make a blank label for answers to a golden case, with only the fields that a label file holds."""
        seen = Case(case.id, case.input, case.expected, vars=case.vars, rubric=case.rubric, goal=case.goal)
        return cls(case.id, seen, tuple(answers))

    @cached_property
    def key(self) -> str:
        return answer_id(self.case, self.answers)


@dataclass(frozen=True)
class LabelSet:
    """The rows of a label file: those with a label, and those that wait for one."""

    labels: tuple[Label, ...] = ()
    pending: tuple[Label, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.labels)

    @cached_property
    def version(self) -> str:
        return digest(self.to_json())

    def to_json(self) -> dict[str, dict[str, Any]]:
        """Return the labelled rows, each under a name that outlasts a new place in the file and a new label."""
        named = {f"{label.key}:{label.by}" if label.by else label.key: label for label in self.labels}
        return {name: row_of(named[name]) for name in sorted(named)}

    def snapshot(self) -> list[dict[str, Any]]:
        """Give the labelled rows whole and in order, as a plan stores them."""
        return [
            {
                **{name: getattr(label, name) for name in ("id", "label", "by", "source")},
                "case": label.case.to_json(),
                "answers": [each.to_json() for each in label.answers],
            }
            for label in self.labels
        ]

    @classmethod
    def restore(cls, rows: list[dict[str, Any]]) -> Self:
        """Read back what `snapshot` gave."""
        labels = []
        for row in rows:
            case, answers = Case.from_json(row["case"]), tuple(map(Answer.from_json, row["answers"]))
            labels.append(Label(**{**row, "case": case, "answers": answers}))
        return cls(tuple(labels))

    @property
    def origin(self) -> Literal["human", "model", "mixed", "unstated"]:
        sources = {label.source for label in self.labels}
        if "model" in sources:
            return "model" if len(sources) == 1 else "mixed"
        return "human" if sources == {"human"} else "unstated"


def answer_id(case: Case, answers: Sequence[Answer]) -> str:
    """Name what is labelled. A pair has the same id in either order."""
    asked = [*filter(None, [case.rubric]), *([{"goal": case.goal}] if case.goal else [])]
    return f"answer-{digest([case.input, case.vars, sorted(map(identity, answers)), *asked], 12)}"


def identity(answer: Answer) -> str:
    """Give what tells an answer from others: its text, or all of an episode, since many end in the same words."""
    if not answer.dialogue:
        return answer.text
    turns = [[message["role"], message_text(message)] for message in answer.dialogue]
    return digest([answer.text, turns, [vars(call) for call in answer.tool_calls]])


def row_of(label: Label) -> dict[str, Any]:
    """Return the row that `read_labels` reads back as this label."""
    case = label.case
    # In a cell, a lone text that opens with a bracket could be taken for a list of answers.
    is_lone = len(case.expected) == 1 and not case.expected[0].startswith("[")
    row: dict[str, Any] = {"id": label.id, "input": case.input}
    expected = case.expected[0] if is_lone else case.expected
    row |= _filled({"vars": case.vars, "expected": expected, "rubric": case.rubric, "goal": case.goal})
    for side, answer in zip(PAIR if len(label.answers) == 2 else SINGLE, label.answers, strict=True):
        judged = replace(answer, thinking="", messages=tuple(answer.dialogue), state=None, unfinished="")
        details = asdict(judged)
        row["output" + side] = details.pop("text")
        row |= {name + side: value for name, value in _filled(details).items()}
    row |= {"label": label.label} | _filled({"by": label.by, "source": label.source})
    return dict(plain(row))


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
