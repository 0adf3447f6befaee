"""The labels that a judge is measured against, versioned by their content."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any, Literal, Self

from eval_assets.core.answers import Answer
from eval_assets.core.case_files import contents_of
from eval_assets.core.cases import Case, message_text
from eval_assets.core.hashing import canonical_json, digest
from eval_assets.core.scalars import plain
from eval_assets.files.rows import Row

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
    # When and why it was given are no part of a version.
    time: datetime | None = field(default=None, compare=False)
    why: str | None = field(default=None, compare=False)
    row: Row | None = field(default=None, compare=False, repr=False)  # as it was read from a file

    def __post_init__(self) -> None:
        object.__setattr__(self, "answers", tuple(answer.separated() for answer in self.answers))

    @classmethod
    def to_fill(cls, case: Case, answers: Sequence[Answer]) -> Self:
        """Make a blank label for answers to a golden case, with only the fields that a label file holds."""
        seen = Case(case.id, case.input, case.expected, vars=case.vars, rubric=case.rubric, goal=case.goal)
        return cls(case.id, seen.but(files=case.files), tuple(answers))

    @cached_property
    def key(self) -> str:
        return answer_id(self.case, self.answers)

    @property
    def shown_id(self) -> str:
        """The key, with the order of a pair, which the key leaves out and the label depends on."""
        return (
            f"{self.key}-{digest([*map(identity, self.answers)], 6)}" if len(self.answers) == 2 else self.key
        )

    @property
    def line(self) -> int | None:
        return self.row.line if self.row else None

    @property
    def verdict(self) -> str | None:
        """What the label says, in a form that is the same whichever way a pair is ordered."""
        return identity(self.answers[self.label - 1]) if isinstance(self.label, int) else self.label

    @property
    def labeller(self) -> str:
        """The name in `by`, whatever its letter case and spacing."""
        return " ".join((self.by or "").split()).casefold()

    @property
    def is_signed(self) -> bool:
        """Whether a person gave it under their name."""
        return self.source != "model" and self.labeller not in ("", "human")

    def swapped(self) -> Self:
        """Give the same label with a pair in the other order."""
        other: dict[Choice | None, Choice] = {1: 2, 2: 1}
        return replace(self, answers=self.answers[::-1], label=other.get(self.label, self.label))

    def ordered_like(self, other: "Label") -> Self:
        """Give the same label with a pair in the order that another label has it."""
        return self if self.shown_id == other.shown_id else self.swapped()

    def notes(self) -> dict[str, Any]:
        """Give the fields of a row that say when and why."""
        return {"labelled_at": self.time and self.time.isoformat(timespec="milliseconds"), "why": self.why}


@dataclass(frozen=True)
class LabelSet:
    """The rows of a label file: those with a label, and those that wait for one."""

    labels: tuple[Label, ...] = ()
    pending: tuple[Label, ...] = ()

    @classmethod
    def of(cls, rows: Iterable[Label]) -> Self:
        """Keep the labels that count, and one blank row for each answer that has none."""
        found = [(_counted(same), same[0]) for same in _by_answer(rows).values()]
        labels = tuple(label for counted, _ in found for label in counted)
        return cls(labels, tuple(first for counted, first in found if not counted))

    def __bool__(self) -> bool:
        return bool(self.labels)

    @cached_property
    def by_answer(self) -> dict[str, list[Label]]:
        """The labels of each answer, by its key."""
        return _by_answer(self.labels)

    def agreement_of_people(self) -> list[float]:
        """Give, for each answer that several people labelled, the share of their pairs that agree."""
        verdicts = ([each.verdict for each in same if each.is_signed] for same in self.by_answer.values())
        return [fmean(a == b for a, b in combinations(each, 2)) for each in verdicts if len(each) > 1]

    def rows(self) -> list[dict[str, Any]]:
        """List the labelled rows, with when and why each was given."""
        return [row_of(label) | _filled(label.notes()) for label in self.labels]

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
                **_filled({"time": label.time and label.time.isoformat(), "why": label.why}),
            }
            for label in self.labels
        ]

    @classmethod
    def restore(cls, rows: list[dict[str, Any]]) -> Self:
        """Read back what `snapshot` gave."""
        labels = []
        for row in rows:
            case, answers = Case.from_json(row["case"]), tuple(map(Answer.from_json, row["answers"]))
            time = datetime.fromisoformat(row["time"]) if "time" in row else None
            labels.append(Label(**{**row, "case": case, "answers": answers, "time": time}))
        return cls(tuple(labels))

    @property
    def origin(self) -> Literal["human", "model", "mixed", "unstated"]:
        sources = {label.source for label in self.labels}
        if "model" in sources:
            return "model" if len(sources) == 1 else "mixed"
        return "human" if sources == {"human"} else "unstated"


def _by_answer(labels: Iterable[Label]) -> dict[str, list[Label]]:
    found: dict[str, list[Label]] = {}
    for label in labels:
        found.setdefault(label.key, []).append(label)
    return found


def _counted(same: Sequence[Label]) -> list[Label]:
    """One label of an answer for each labeller. The order of the file never decides.

    A label with no name may be anyone's earlier one, so it gives way to a signed one. A model's gives way to both.
    """
    given = [label for label in same if label.label]
    if len(given) < 2:
        return given
    given.sort(key=lambda label: (label.source == "human", canonical_json(row_of(label))))
    best = [each for each in given if each.is_signed] or [each for each in given if each.source != "model"]
    return list({label.labeller: label for label in best or given}.values())


def answer_id(case: Case, answers: Sequence[Answer]) -> str:
    """Name what is labelled. A pair has the same id in either order."""
    asked = [*filter(None, [case.rubric]), *([{"goal": case.goal}] if case.goal else [])]
    asked += contents_of(case.files)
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
    row |= _filled({"files": [file["path"] for file in case.files]})
    for side, answer in zip(PAIR if len(label.answers) == 2 else SINGLE, label.answers, strict=True):
        judged = answer.but(thinking="", messages=tuple(answer.dialogue), state=None, unfinished="")
        details = judged.to_dict() | judged.to_json()
        row["output" + side] = details.pop("text")
        row |= {name + side: value for name, value in _filled(details).items()}
    row |= {"label": label.label} | _filled({"by": label.by, "source": label.source})
    return dict(plain(row))


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
