"""From a complaint to a golden case. Only a person's call leads here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Any, Self

from eval_assets.config.project import Project
from eval_assets.config.subjects import read_subject
from eval_assets.config.yardsticks import read_yardstick
from eval_assets.errors import InputError
from eval_assets.feedback.curation import curator, decide, with_equal_texts
from eval_assets.feedback.texts import text_key
from eval_assets.files.yaml_files import parse_yaml
from eval_assets.golden.cases import Case
from eval_assets.golden.files import parse_case
from eval_assets.golden.versions import GoldenSet
from eval_assets.golden.writing import add_cases
from eval_assets.reports.figures import snippet
from eval_assets.runs.applicable import require_scorable
from eval_assets.store.feedback import Event
from eval_assets.store.store import Store
from eval_assets.store.tables import now

ALIKE_WORDING = 0.8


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
        """From text: each check in YAML or JSON, and each variable as NAME=VALUE."""
        if unnamed := next((each for each in variables if "=" not in each), None):
            raise InputError(f"Write the variable {snippet(unnamed)} as NAME=VALUE.")
        values = {name.strip(): value for name, _, value in (each.partition("=") for each in variables)}
        return cls(expected, [parse_yaml(check, "the check").data for check in checks], values, case_id)


@dataclass(frozen=True)
class Promoted:
    case: Case
    file: str
    warnings: list[str]


def promote(
    project: Project, store: Store, events: Sequence[Event], reference: Reference, by: str
) -> Promoted:
    """The first event becomes a case. The others, of its cluster, are dismissed as covered by it."""
    event, *others = events
    project.suite_names(event.suite)
    name, loaded = project.settings(event.suite).golden, read_yardstick(project, event.suite)
    existing = loaded.yardstick.golden.cases
    if earlier := next((case for case in existing if case.metadata.get("feedback_id") == event.id), None):
        raise InputError(
            f'this event is in the golden set already, as "{earlier.id}".', file=name, line=earlier.line
        )
    case = _case_of(event, reference, curator(by))
    # A case that the suite cannot score or prompt with would break every later run.
    alone = replace(loaded.yardstick, golden=GoldenSet.of([case]))
    require_scorable(alone, "the promoted case")
    if project.settings(event.suite).target.prompt:
        read_subject(project, event.suite, replace(loaded, yardstick=alone))
    warnings = [
        f'The case "{near.id}" is nearly the same: {snippet(near.question)}'
        for near in _near_duplicates(project, store, event, case, existing)
    ]
    add_cases(project.path(name), name, [case])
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
    alike = []
    for case in cases:
        matcher = SequenceMatcher(None, words, case.question.casefold().split())
        if text_key(case.input) == event.text_key or (
            matcher.quick_ratio() >= ALIKE_WORDING <= matcher.ratio()
        ):
            alike.append(case)
    return alike[:3]
