"""From a complaint to a golden case. Only a person's call leads here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, Self

from eval_assets.core.cases import Case
from eval_assets.core.errors import InputError
from eval_assets.core.formatting import snippet
from eval_assets.datasets.golden_files import parse_case
from eval_assets.datasets.inspection import text_key
from eval_assets.feedback.cluster_vectors import known_vectors, topic_text
from eval_assets.feedback.decisions import curator, decide, with_equal_texts
from eval_assets.files.yaml_files import parse_yaml
from eval_assets.project.config import Project
from eval_assets.project.destination import Destination
from eval_assets.project.yardsticks import suite_golden
from eval_assets.providers.model_files import find_model
from eval_assets.store.feedback import Event
from eval_assets.store.store import Store
from eval_assets.store.tables import now

ALIKE_WORDING = 0.8
ALIKE_MEANING = 0.85


@dataclass(frozen=True)
class Reference:
    """What the curator says a good answer is."""

    expected: Sequence[str] = ()
    checks: Sequence[Any] = ()
    vars: Mapping[str, str] = field(default_factory=dict)
    case_id: str | None = None

    @classmethod
    def typed(
        cls, expected: Sequence[str], checks: Sequence[str], variables: Sequence[str], case_id: str | None
    ) -> Self:
        """Parse a reference from text: each check in YAML or JSON, and each variable as NAME=VALUE."""
        if unnamed := next((each for each in variables if "=" not in each), None):
            raise InputError(f"Write the variable {snippet(unnamed)} as NAME=VALUE.")
        values = {name.strip(): value for name, _, value in (each.partition("=") for each in variables)}
        return cls(expected, [parse_yaml(check, "the check").data for check in checks], values, case_id)


@dataclass(frozen=True)
class Promoted:
    """A case that was made from feedback, and the file that it went into."""

    case: Case
    file: str
    warnings: list[str]


def promote(
    project: Project, store: Store, events: Sequence[Event], reference: Reference, by: str
) -> Promoted:
    """Turn the first event into a case, and dismiss the others of its cluster as covered by it."""
    event, *others = events
    project.suite_names(event.suite)
    destination = Destination.of_suite(project, event.suite)
    existing = suite_golden(project, event.suite).cases
    name = destination.name
    if earlier := next((case for case in existing if case.metadata.get("feedback_id") == event.id), None):
        raise InputError(
            f'this event is in the golden set already, as "{earlier.id}".', file=name, line=earlier.line
        )
    case = _case_of(event, reference, curator(by))
    if objection := destination.objection(case):
        raise InputError(objection, file="the promoted case")
    warnings = [
        f'The case "{near.id}" is nearly the same: {snippet(near.question)}'
        for near in _near_duplicates(project, store, event, case, existing)
    ]
    destination.add([case])
    covered = with_equal_texts(store, event)
    decide(store, covered, "promote", by, case.id)
    decide(store, [other for other in others if other not in covered], "dismiss", by, f"covered by {case.id}")
    return Promoted(case, name, warnings)


def _case_of(event: Event, reference: Reference, by: str) -> Case:
    is_complaint = event.source != "traffic"
    fields = {
        "id": reference.case_id or f"feedback-{event.id}",
        "input": event.input,
        "expected": list(reference.expected),
        "checks": list(reference.checks),
        "vars": dict(reference.vars),
        "bucket": "replay" if is_complaint else "production",
        "metadata": {
            "feedback_id": event.id,
            "source": event.source,
            "curator": by,
            "date": f"{now():%Y-%m-%d}",
        },
    }
    case = parse_case(fields, file="the promoted case", line=None)
    if not (case.expected or case.checks):
        raise InputError("A promoted case needs an expected answer or a check. Give --expected or --check.")
    if is_complaint and event.output and text_key(event.output) in map(text_key, case.expected):
        raise InputError(
            "That is the answer which drew the complaint. Give the right one, or dismiss the event."
        )
    return case


def _near_duplicates(
    project: Project, store: Store, event: Event, new: Case, cases: Sequence[Case]
) -> list[Case]:
    words = new.question.casefold().split()
    alike = _alike_in_meaning(project, store, event, cases)
    for case in cases:
        matcher = SequenceMatcher(None, words, case.question.casefold().split())
        if text_key(case.input) == event.text_key or (
            matcher.quick_ratio() >= ALIKE_WORDING <= matcher.ratio()
        ):
            alike.append(case)
    return list({case.id: case for case in alike}.values())[:3]


def _alike_in_meaning(project: Project, store: Store, event: Event, cases: Sequence[Case]) -> list[Case]:
    """By the embeddings that clustering has made. A promotion loads no model."""
    model = find_model(project.settings(event.suite).feedback.embedding, workspace=project.workspace)
    texts = [topic_text(each.input) for each in cases]
    texts.insert(0, topic_text(event.input))
    known = known_vectors(store, model, texts)
    if (ours := known.get(texts[0])) is None:
        return []
    pairs = zip(cases, texts[1:], strict=True)
    return [case for case, text in pairs if text in known and known[text] @ ours >= ALIKE_MEANING]
