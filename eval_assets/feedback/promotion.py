"""From a complaint to a golden case. Only a person's call leads here."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, Self

from eval_assets.core.cases import Case
from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.core.formatting import snippet
from eval_assets.core.scalars import Cell
from eval_assets.datasets.golden_files import parse_case
from eval_assets.datasets.inspection import text_key
from eval_assets.datasets.values import parse_input
from eval_assets.feedback.decisions import curator, decisions_on
from eval_assets.feedback.embeddings import known_vectors, topic_text
from eval_assets.feedback.name_redaction import Input, Redacted, redact_names
from eval_assets.feedback.redaction import hashed_id, redact_value, safe_id
from eval_assets.feedback.undoing import COVERED, Promotion, promotions, where_is_it
from eval_assets.files.names import quoted
from eval_assets.files.yaml_files import parse_yaml
from eval_assets.project.config import Project
from eval_assets.project.destination import Destination
from eval_assets.project.yardsticks import DEFAULT_RUBRIC, suite_golden
from eval_assets.providers.model_files import find_model
from eval_assets.store.feedback import Action, Event
from eval_assets.store.store import Store
from eval_assets.store.tables import now

ALIKE_WORDING = 0.8
ALIKE_MEANING = 0.85


@dataclass(frozen=True)
class FieldNames:
    """What a command or a form calls the parts of a reference, so that a message can point to them."""

    expected: str
    checks: str
    rubric: str
    case_id: str
    input: str


@dataclass(frozen=True)
class Reference:
    """What the curator says of a case: what a good answer is, and any edit of its input."""

    names: FieldNames
    expected: Sequence[str] = ()
    checks: Sequence[Any] = ()
    vars: Mapping[str, str] = field(default_factory=dict)
    case_id: str | None = None
    rubric: str = ""
    input: Input | None = None  # in place of the event's
    keep: Sequence[str] = ()  # phrases that are no personal data

    @classmethod
    def typed(
        cls,
        names: FieldNames,
        expected: Sequence[str],
        checks: Sequence[str],
        variables: Sequence[str],
        case_id: str | None,
        *,
        rubric: str = "",
        edited: str | None = None,
        keep: Sequence[str] = (),
    ) -> Self:
        """Parse a reference from text: checks in YAML or JSON, variables as NAME=VALUE, a conversation as JSON."""
        if unnamed := next((each for each in variables if "=" not in each), None):
            raise InputError(f"Write the variable {snippet(unnamed)} as NAME=VALUE.")
        values = {name.strip(): value for name, _, value in (each.partition("=") for each in variables)}
        if edited is not None and not edited.strip():
            raise InputError("The input is empty. Give what the user asked.")
        try:
            given = None if edited is None else parse_input(Cell(edited))
        except ValueError as error:
            raise InputError(str(error), file=names.input) from None
        parsed = [parse_yaml(check, names.checks).data for check in checks]
        return cls(names, expected, parsed, values, case_id, rubric, given, keep)


@dataclass(frozen=True)
class Draft:
    """The cases that events would become. Nothing is written yet."""

    destination: Destination
    events: list[Event]
    cases: list[Case]  # one for each event
    removed: list[str]  # the names and addresses that were replaced
    unchecked: str | None  # why no model looked for any, so that a person must
    warnings: list[str]


def draft(project: Project, store: Store, events: Sequence[Event], reference: Reference, by: str) -> Draft:
    """Make a redacted case of each event, or raise an InputError if any of them cannot become one."""
    events = list({(event.suite, event.id): event for event in events}.values())
    suite, names = events[0].suite, reference.names
    if any(event.suite != suite for event in events):
        raise InputError("These events belong to several suites. Promote each suite's events on their own.")
    if len(events) > 1 and (reference.case_id or reference.input is not None):
        raise InputError(
            f"{names.case_id} and {names.input} are for one case. Change them only with one event."
        )
    project.suite_names(suite)
    destination, existing = Destination.of_suite(project, suite), suite_golden(project, suite).cases
    earlier = _earlier_promotions(store, destination, events, existing)
    warnings = _require_a_standard(project, suite, reference, existing)
    warnings += [where_is_it(project, suite, promotion) for promotion in earlier.values()]

    def case_of(event: Event, found: Redacted) -> Case:
        case = _case_of(event, found, reference, curator(by))
        if objection := destination.objection(case):
            raise InputError(objection, file="the promoted case")
        return case

    # The store may hold an event from before a rule was added.
    inputs = [redact_value(event.input if reference.input is None else reference.input) for event in events]
    redacted, unchecked = [Redacted(each, []) for each in inputs], None
    cases = list(map(case_of, events, redacted))  # a mistake is reported before the wait for the model
    settings = project.settings(suite).feedback
    try:
        model = find_model(settings.names_model, workspace=project.workspace)
        redacted = redact_names(model, inputs, [*settings.keep, *reference.keep])
    except EvalAssetsError as error:
        unchecked = f"No model checked for names and addresses: {error}"
    else:
        cases = list(map(case_of, events, redacted))
    removed = list(dict.fromkeys(text for each in redacted for text in each.removed))
    warnings += _near_duplicates(project, store, events, cases, existing)
    return Draft(destination, events, cases, removed, unchecked, warnings)


def promote(store: Store, ready: Draft, by: str, covered: Sequence[Event] = ()) -> None:
    """Write all of a draft's cases or none. The `covered` events are dismissed in favour of the first."""
    suite, own = ready.events[0].suite, {event.id for event in ready.events}
    # Somebody may have promoted one of them since the draft was made.
    earlier = _earlier_promotions(store, ready.destination, ready.events, ready.destination.cases())
    states, briefs = store.feedback.states(suite), store.feedback.briefs(suite)
    first = COVERED.format(ready.cases[0].id)
    outcomes: dict[str, tuple[Action, str]] = {
        event.id: ("dismiss", first) for event in covered if states[event.id] == "open"
    }
    for event, case in zip(ready.events, ready.cases, strict=True):
        same = [each.id for each in briefs if each.text_key == event.text_key and states[each.id] == "open"]
        if before := earlier.get(event.id):  # the new case takes the place of the missing one
            same += before.events
            outcomes |= dict.fromkeys(set(before.covered) - own, ("dismiss", COVERED.format(case.id)))
        outcomes |= dict.fromkeys({event.id} | (set(same) - own), ("promote", case.id))
    decisions = [
        decision
        for event in store.feedback.find(outcomes, suite)
        for action, note in [outcomes[event.id]]
        for decision in decisions_on([event], action, by, note)
    ]
    ready.destination.add(ready.cases)
    store.feedback.decide(decisions)


def input_text(given: Input) -> str:
    """Write an input as a curator edits it: a text as it is, and a conversation as JSON."""
    return given if isinstance(given, str) else json.dumps(given, indent=2, ensure_ascii=False)


def _earlier_promotions(
    store: Store, destination: Destination, events: Sequence[Event], existing: Sequence[Case]
) -> dict[str, Promotion]:
    """Find the events' promotions whose cases are missing, and refuse an event whose case is there."""
    made = promotions(store.feedback.statuses(events[0].suite), existing)
    cases = {name: promotion.case for name, promotion in made.items()}
    cases |= {str(case.metadata.get("feedback_id")): case for case in existing}
    for event in events:
        if case := cases.get(event.id) or cases.get(hashed_id(event.id)):
            problem = f'the event {quoted(event.id)} is in the golden set already, as "{case.id}".'
            raise InputError(problem, file=destination.name, line=case.line)
    return {event.id: made[event.id] for event in events if event.id in made}


def _require_a_standard(
    project: Project, suite: str, reference: Reference, existing: Sequence[Case]
) -> list[str]:
    """Refuse a case that nothing could grade, and return a warning for one that is graded blindly."""
    if any(answer.strip() for answer in reference.expected) or reference.checks or reference.rubric.strip():
        return []
    settings, names = project.settings(suite), reference.names
    scoring = [settings, *settings.metrics.values()]
    judge = next((each.judge for each in scoring if each.scores_something), None)
    if judge is None or project.model(judge.model, "suites", suite).local:
        cause = "A local judge compares answers with an expected one" if judge else "This suite has no judge"
        raise InputError(
            f"{cause}, so the case needs an expected answer or a check. Give {names.expected} or {names.checks}."
        )
    if (judge.rubric or DEFAULT_RUBRIC) != DEFAULT_RUBRIC:
        return []
    cure = f"Give {names.expected}, or say with {names.rubric} what a good answer does."
    if not any(case.expected or case.rubric for case in existing):
        raise InputError(f"The judge's rubric is `correctness`, and no case has an expected answer. {cure}")
    return [f"With no expected answer, the judge decides what is correct from the request alone. {cure}"]


def _case_of(event: Event, found: Redacted, reference: Reference, by: str) -> Case:
    is_complaint = event.source != "traffic"
    feedback_id = safe_id(event.id)
    if _words(event.id) & _words(" ".join(found.removed)):  # such as ticket-maria-lopez
        feedback_id = hashed_id(event.id)
    fields = {
        "id": reference.case_id or f"feedback-{feedback_id}",
        "input": found.input,
        "expected": list(reference.expected),
        "checks": list(reference.checks),
        "rubric": reference.rubric,
        "vars": dict(reference.vars),
        "bucket": "replay" if is_complaint else "production",
        "metadata": {
            "feedback_id": feedback_id,
            "source": event.source,
            "curator": by,
            "date": f"{now():%Y-%m-%d}",
        },
    }
    case = parse_case(fields, file="the promoted case", line=None)
    if is_complaint and event.output and text_key(event.output) in map(text_key, case.expected):
        raise InputError(
            f"That is the answer which drew the complaint {quoted(event.id)}. Give the right one, or dismiss the event."
        )
    return case


def _words(text: str) -> set[str]:
    return set(re.findall(r"(?<![^\W_])[^\W\d_]{3,}", text.casefold()))


def _near_duplicates(
    project: Project, store: Store, events: Sequence[Event], new: Sequence[Case], existing: Sequence[Case]
) -> list[str]:
    """Meanings are compared by the embeddings that clustering has made, so no model is loaded for this."""
    model = find_model(project.settings(events[0].suite).feedback.embedding, workspace=project.workspace)
    cases = [*existing, *new]
    topics = [topic_text(given) for given in [*(c.input for c in existing), *(e.input for e in events)]]
    known = known_vectors(store, model, topics)
    keys = [text_key(case.input) for case in cases]
    words = [case.question.casefold().split() for case in cases]

    def is_alike(one: int, other: int, matcher: "SequenceMatcher[str]") -> bool:
        if (
            topics[one] in known
            and topics[other] in known
            and known[topics[one]] @ known[topics[other]] >= ALIKE_MEANING
        ):
            return True
        matcher.set_seq1(words[other])
        may_be_alike = matcher.quick_ratio() >= ALIKE_WORDING  # an upper bound, and much cheaper
        return keys[one] == keys[other] or (may_be_alike and matcher.ratio() >= ALIKE_WORDING)

    warnings = []
    for one in range(len(existing), len(cases)):
        matcher = SequenceMatcher(None, [], words[one])
        alike = islice((cases[other] for other in range(one) if is_alike(one, other, matcher)), 3)
        warnings += [
            f'The case "{near.id}" is nearly the same as "{cases[one].id}": {snippet(near.question)}'
            for near in alike
        ]
    return warnings
