"""Answers that were recorded elsewhere."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_assets.core.answers import Answer, Completion
from eval_assets.core.errors import InputError
from eval_assets.core.scalars import as_text, is_blank, kind_of, plain
from eval_assets.core.secrets import Secrets
from eval_assets.datasets.values import parse_field, parse_free_value
from eval_assets.files.csv_files import cell_json, cell_json_or_text
from eval_assets.files.names import quoted
from eval_assets.files.rows import read_rows
from eval_assets.targets.replies import meant_key, parse_reply, refuse_near_misses

_OPTIONAL: dict[str, Callable[[Any], Any]] = {
    "context": cell_json_or_text,
    "tool_calls": cell_json,
    "usage": cell_json,
    "model": as_text,
    "refused": parse_free_value,
}


def read_outputs(path: Path, name: str) -> dict[str, Completion]:
    """Read the recorded answer of each case, by its id."""
    completions: dict[str, Completion] = {}
    lines: dict[str, int] = {}
    for row in read_rows(path, name, columns=("id", "output", *_OPTIONAL)):
        try:
            case_id = _case_id(row.fields.get("id"))
            if case_id in lines:
                raise ValueError(f"the id {quoted(case_id)} is also on line {lines[case_id]}. Keep one.")
            refuse_near_misses({field for field in row.fields if meant_key(field) != "cost"})
            completions[case_id] = _sealed(parse_reply(reply_of(row.fields, _OPTIONAL)))
            lines[case_id] = row.line
        except ValueError as error:
            raise InputError(str(error), file=name, line=row.line) from None
    if not completions:
        raise InputError("there are no outputs. Add a row of `id` and `output` for each case.", file=name)
    return completions


def reply_of(fields: Mapping[str, Any], optional: Iterable[str], side: str = "") -> dict[str, Any]:
    """Collect a row's output and its `optional` fields, whose names end in `side`, as a target's reply."""
    reply = {
        field: parse_field(field + side, _OPTIONAL[field], value)
        for field in optional
        if not is_blank(value := fields.get(field + side))
    }
    output = fields.get(key := "output" + side)
    # A null is an answer only beside tool calls, where APIs write it. Elsewhere it marks a failed call.
    if key not in fields or (output is None and not reply.get("tool_calls")):
        raise ValueError(f'the row has no `{key}`. Add it, or write "" for an empty answer.')
    if isinstance(output, list | dict):
        raise ValueError(f"`{key}` is {kind_of(output)}. Give it as text, in quotes.")
    return {**plain(reply), "output": "" if output is None else as_text(output)}


def _sealed(completion: Completion) -> Completion:
    """The rows are stored as the target's version."""
    secrets = Secrets()
    answer = Answer.from_json(secrets.seal(completion.answer.to_json()))
    return replace(completion, answer=answer, model=secrets.mask(completion.model))


def _case_id(value: Any) -> str:
    if is_blank(value) or isinstance(value, list | dict):
        raise ValueError("the row has no `id`. Add the id of the case that it answers.")
    return as_text(value).strip()
