"""Answers that were recorded elsewhere."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_assets.core.answers import Answer, Completion
from eval_assets.core.errors import InputError
from eval_assets.core.scalars import as_text, is_blank, kind_of, plain
from eval_assets.core.secrets import Secrets
from eval_assets.datasets.values import parse_free_value
from eval_assets.files.csv_files import cell_json, cell_json_or_text
from eval_assets.files.names import quoted
from eval_assets.files.rows import read_rows
from eval_assets.targets.replies import meant_key, parse_reply, refuse_near_misses

_OPTIONAL = {
    "context": cell_json_or_text,
    "tool_calls": cell_json,
    "usage": cell_json,
    "model": as_text,
    "refused": parse_free_value,
}


def read_outputs(path: Path, name: str) -> dict[str, Completion]:
    """The recorded answer of each case, by its id."""
    completions: dict[str, Completion] = {}
    lines: dict[str, int] = {}
    for row in read_rows(path, name, columns=("id", "output", *_OPTIONAL)):
        try:
            case_id = _case_id(row.fields.get("id"))
            if case_id in lines:
                raise ValueError(f"the id {quoted(case_id)} is also on line {lines[case_id]}. Keep one.")
            completions[case_id], lines[case_id] = _sealed(parse_reply(_reply(row.fields))), row.line
        except ValueError as error:
            raise InputError(str(error), file=name, line=row.line) from None
    if not completions:
        raise InputError("there are no outputs. Add a row of `id` and `output` for each case.", file=name)
    return completions


def _sealed(completion: Completion) -> Completion:
    """The rows are stored as the target's version."""
    secrets = Secrets()
    answer = Answer.from_json(secrets.seal(completion.answer.to_json()))
    return replace(completion, answer=answer, model=secrets.mask(completion.model))


def _case_id(value: Any) -> str:
    if is_blank(value) or isinstance(value, list | dict):
        raise ValueError("the row has no `id`. Add the id of the case that it answers.")
    return as_text(value).strip()


def _reply(fields: dict[str, Any]) -> dict[str, Any]:
    refuse_near_misses(fields.keys() - {name for name in fields if meant_key(name) == "cost"})
    reply = {}
    for field, parse in _OPTIONAL.items():
        if not is_blank(fields.get(field)):
            try:
                reply[field] = plain(parse(fields[field]))
            except ValueError as error:
                raise ValueError(f"in `{field}`, {error}") from None
    output = fields.get("output")
    # A null is an answer only beside tool calls, where APIs write it. Elsewhere it marks a failed call.
    if "output" not in fields or (output is None and not reply.get("tool_calls")):
        raise ValueError('the row has no `output`. Add it, or write "" for an empty answer.')
    if isinstance(output, list | dict):
        raise ValueError(f"`output` is {kind_of(output)}. Give it as text, in quotes.")
    return reply | {"output": "" if output is None else as_text(output)}
