"""Turning pydantic's findings into a message with the file, the line and the cure."""

import difflib
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from eval_assets.core.errors import InputError
from eval_assets.files.yaml_files import YamlDocument

Model = TypeVar("Model", bound=BaseModel)
Keys = Sequence[str | int]


def validated(model: type[Model], document: YamlDocument, name: str) -> Model:
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        finding = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        keys = _keys_in(document.data, finding["loc"])
        raise InputError(_explain(model, finding, keys), file=name, line=document.line_of(keys)) from None


def _keys_in(data: Any, location: Keys) -> Keys:
    """The location without the names of union members, which pydantic mixes in."""
    keys = []
    for key in location:
        in_list = isinstance(data, list) and isinstance(key, int)
        if in_list or (isinstance(data, dict) and key in data):
            keys.append(key)
            data = data[key]
    return keys


def _explain(model: type[BaseModel], finding: ErrorDetails, keys: Keys) -> str:
    place = f"`{'.'.join(map(str, keys))}`" if keys else "the file"
    match finding["type"]:
        case "extra_forbidden":
            close = difflib.get_close_matches(str(keys[-1]).lower(), _known_keys(model) - {keys[-1]}, 1)
            cure = f"Did you mean `{close[0]}`?" if close else "Remove it, or check its indentation."
            return f"{place} is no setting here. {cure}"
        case "missing":
            return f"{place} lacks `{finding['loc'][-1]}`. Add it."
        case "model_type" | "dict_type" | "model_attributes_type":
            return f"{place} must hold `key: value` settings."
        case "union_tag_invalid":
            context = finding["ctx"]
            return f"{place} has the unknown type `{context['tag']}`. Use one of {context['expected_tags']}."
        case "union_tag_not_found":
            return f"{place} lacks `type`. Add it."
    return f"{place}: {finding['msg'].removeprefix('Value error, ').rstrip('.')}."


def _known_keys(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in [schema, *schema.get("$defs", {}).values()] for key in part.get("properties", {})}
