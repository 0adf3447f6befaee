"""Telling the tools' files apart, and reading one into drafts."""

from pathlib import Path

from eval_assets.errors import InputError
from eval_assets.files.names import quoted
from eval_assets.files.rows import Row, read_rows
from eval_assets.golden.importing.drafts import Draft, is_empty
from eval_assets.golden.importing.promptfoo import promptfoo_drafts, read_config
from eval_assets.golden.importing.promptfoo_tables import COLUMNS as TABLE_COLUMNS
from eval_assets.golden.importing.samples import READERS
from eval_assets.golden.values import parse_free_value, parse_object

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


def detect(path: Path, name: str) -> str:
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


def read_drafts(path: Path, name: str, tool: str) -> list[Draft]:
    if tool not in MARKS:
        raise InputError(f"{quoted(tool)} is no format to import. Choose from: {_CHOICES}.")
    if tool == "promptfoo":
        return list(promptfoo_drafts(path, name))
    return [_draft(row, name, tool) for row in read_rows(path, name, columns=_COLUMNS)]


def _draft(row: Row, name: str, tool: str) -> Draft:
    rest, draft = dict(row.fields), Draft(name, row.line)
    try:
        if rest.get("input") is None:
            raise ValueError("it has no `input`")
        fields = {"id": rest.pop("id", None), **READERS[tool](rest, draft.losses)}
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
