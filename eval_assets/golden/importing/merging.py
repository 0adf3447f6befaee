"""Recognizing another tool's file, and adding its cases to a golden set."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_assets.core.cases import Case
from eval_assets.core.errors import InputError
from eval_assets.core.hashing import digest
from eval_assets.datasets.golden_files import add_cases, cases_in, parse_case
from eval_assets.datasets.values import parse_free_value, parse_object
from eval_assets.files.names import quoted
from eval_assets.files.rows import Row, read_rows
from eval_assets.golden.importing.promptfoo import COLUMNS as TABLE_COLUMNS
from eval_assets.golden.importing.promptfoo import promptfoo_drafts, read_config
from eval_assets.golden.importing.samples import READERS, Draft, is_empty, with_chat_parts
from eval_assets.golden.importing.variables import names_in
from eval_assets.project.destination import Destination

# The fields that only one tool has.
MARKS = {
    "promptfoo": ("assert", *TABLE_COLUMNS),
    "openai-evals": ("ideal",),
    "deepeval": (
        "actual_output",
        "retrieval_context",
        "additional_metadata",
        "expected_tools",
        "source_file",
    ),
    "inspect": ("target", "choices"),
    "langfuse": ("dataset_id", "dataset_name", "source_trace_id", "source_observation_id"),
}
_SHARED = ("id", "input", "expected_output", "metadata", "vars", "status", "created_at", "updated_at")
_COLUMNS = (*_SHARED, *(mark for marks in MARKS.values() for mark in marks))
_NOTES = ("name", "comments", "source_file", "source_trace_id", "source_observation_id")
_CHOICES = ", ".join(MARKS)
NO_CASES = "there are no cases to import. Give a file that has some."


@dataclass(frozen=True)
class Loss:
    """Something in an imported file that was not carried over."""

    case: str | None
    file: str
    line: int | None
    what: str


@dataclass
class Imported:
    """What an import added, found there already, and left behind."""

    format: str
    file: str
    added: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    not_carried: list[Loss] = field(default_factory=list)


def import_file(path: Path, tool: str | None, destination: Destination) -> Imported:
    """Add the new cases of another tool's file to a golden file."""
    if path.resolve() == destination.path.resolve():
        raise InputError("this is the golden file itself. Give --out with another file.", file=str(path))
    report = Imported(tool or detect(path, str(path)), destination.name)
    if not (drafts := _read_drafts(path, str(path), report.format, destination)):
        raise InputError(NO_CASES, file=str(path))
    known = {case.id: case for case in cases_in(destination.path, destination.name)}
    met: set[str] = set()
    for draft in drafts:
        if case := _suited_case(draft, destination):
            case = _with_free_id(case, known, met)
            met.add(case.id)
            if known.get(case.id) == case:
                report.already_there.append(case.id)
            elif case.id in known:
                draft.losses.append("the case is left out: the golden file has another version of it")
            elif problem := destination.objection(case):
                draft.losses.append(f"the case is left out: {problem}")
            else:
                known[case.id] = case
                report.added.append(case.id)
        report.not_carried += [
            Loss(case.id if case else None, draft.file, draft.line, what) for what in draft.losses
        ]
    add_cases(destination.path, destination.name, [known[case_id] for case_id in report.added])
    return report


def detect(path: Path, name: str) -> str:
    """Tell from a file's fields which tool wrote it."""
    if read_config(path, name) is not None:
        return "promptfoo"
    rows = [row.fields for row in read_rows(path, name, columns=_COLUMNS)]
    if not rows:
        raise InputError(NO_CASES, file=name)
    seen = {field for row in rows for field in row}
    found = {tool for tool, marks in MARKS.items() if seen & set(marks)}
    if seen & set(TABLE_COLUMNS) or ("vars" in seen and "input" not in seen):
        return "promptfoo"  # its other columns are variables, whatever their names
    if any(str(row.get("status")).strip().upper() in ("ACTIVE", "ARCHIVED") for row in rows):
        found.add("langfuse")
    if not found and "expected_output" in seen:  # two tools have it, and their texts read alike
        is_structured = any(
            isinstance(row.get(field), dict | list) for row in rows for field in ("input", "expected_output")
        )
        return "langfuse" if is_structured else "deepeval"
    if len(found) != 1:
        problem = f"it has fields of {' and '.join(sorted(found))}" if found else "no field tells its format"
        raise InputError(f"{problem}. Give --from with one of {_CHOICES}.", file=name)
    return found.pop()


def _read_drafts(path: Path, name: str, tool: str, destination: Destination) -> list[Draft]:
    if tool not in MARKS:
        raise InputError(f"{quoted(tool)} is no format to import. Choose from: {_CHOICES}.")
    if tool == "promptfoo":
        return list(promptfoo_drafts(path, name, names_in(destination.template)))
    return [_draft(row, name, tool, path.parent) for row in read_rows(path, name, columns=_COLUMNS)]


def _draft(row: Row, name: str, tool: str, folder: Path) -> Draft:
    rest, draft = dict(row.fields), Draft(name, row.line)
    try:
        if rest.get("input") is None:
            raise ValueError("it has no `input`")
        fields = {"id": rest.pop("id", None), **READERS[tool](rest, draft.losses)}
        if tool == "inspect":
            fields["input"] = with_chat_parts(fields["input"], folder)
        others = {key: value for key, value in rest.items() if not is_empty(value)}
        notes = parse_free_value(others.pop("metadata", {}))
        metadata = parse_object(notes) if isinstance(notes, dict) else {"note": notes}
        metadata = {key: parse_free_value(value) for key, value in others.items()} | metadata
    except (ValueError, TypeError) as error:
        label = "the case" if is_empty(row.fields.get("id")) else f"the case {quoted(str(row.fields['id']))}"
        return Draft(name, row.line, None, [f"{label} is left out: {error}"])
    draft.losses += [f"`{key}`, which is kept only as a note" for key in others if key not in _NOTES]
    draft.fields = {**fields, "metadata": metadata}
    return draft


def _suited_case(draft: Draft, destination: Destination) -> Case | None:
    """The draft's case, without its rubric if the suite can score it only so."""
    case = _case_of(draft)
    if (
        case
        and case.rubric
        and destination.objection(case)
        and not destination.objection(replace(case, rubric=""))
    ):
        loss = (
            f"the rubric {quoted(case.rubric)} (`llm-rubric` or its like): the suite has no judge to apply it"
        )
        draft.losses.append(loss)
        return _case_of(replace(draft, fields={**(draft.fields or {}), "rubric": None}))
    return case


def _case_of(draft: Draft) -> Case | None:
    if draft.fields is None:
        return None
    # So that whoever reviews the golden file also sees that the case asks less than it did.
    note = {"not_imported": list(draft.losses)} if draft.losses else {}
    try:
        return parse_case(
            {**draft.fields, "metadata": draft.fields["metadata"] | note}, file=draft.file, line=None
        )
    except InputError as error:
        draft.losses.append(f"the case is left out: {error.problem}")
        return None


def _with_free_id(case: Case, known: dict[str, Case], met: set[str]) -> Case:
    """Two files may both count from 1, and two tests may ask different things of one input."""
    holder = known.get(case.id)
    if holder is None or holder == case:
        return case
    if case.id not in met and (holder.input, holder.vars) == (case.input, case.vars):
        return case
    return replace(case, id=f"{case.id}-{digest(case.to_json(), 6)}")
