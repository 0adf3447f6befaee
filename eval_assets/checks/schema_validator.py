"""Validating JSON offline and in bounded time. It stands apart because jsonschema is slow to import."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from fractions import Fraction
from functools import lru_cache
from typing import Any

import jsonschema
import regex
from jsonschema import validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from eval_assets.checks.base import shorten
from eval_assets.checks.patterns import has_match

# The library checks further formats only if optional packages happen to be installed.
_FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
OF_OTHER_NAMES = {"additionalProperties", "unevaluatedProperties"}
_DATE_TIME = regex.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def first_violation(schema: dict[str, Any], document: Any) -> str | None:
    """Say where and how a document breaks a schema, if it does."""
    error = best_match(validator_for(json.dumps(schema)).iter_errors(document))
    return f"at {error.json_path}: {shorten(error.message, 200)}" if error else None


@lru_cache(maxsize=256)
def validator_for(schema_text: str) -> Validator:
    """Build a schema's validator. Raises ValueError if it is invalid, tests nothing or points outside itself."""
    schema = json.loads(schema_text)
    # `$schema` is taken out, or a `$ref` to the root would switch back to the library's own keywords.
    dialect = {"$schema": str(schema.pop("$schema", ""))}
    draft = validators.validator_for(dialect, default=jsonschema.Draft202012Validator)
    try:
        draft.check_schema(schema)
    except jsonschema.SchemaError as error:
        problem = f"at {error.json_path}: {shorten(error.message)}"
        raise ValueError(f"The JSON Schema is invalid {problem}. Correct it.") from None
    if schema and not schema.keys() & draft.VALIDATORS.keys():
        raise ValueError(
            "The JSON Schema has no keyword that tests anything, so any JSON would pass. "
            "Start it with `type`, and list the fields under `properties`."
        )
    root = specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)
    offline: Registry[Any] = Registry()
    _require_local_references(root, offline.resolver_with_root(root))
    keywords = {
        "pattern": _timed_pattern,
        "multipleOf": _exact_multiple,
        "patternProperties": _timed_properties,
        **{
            name: _with_names_matched(draft.VALIDATORS[name])
            for name in OF_OTHER_NAMES & draft.VALIDATORS.keys()
        },
    }
    extended = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    validator: Validator = extended(schema, registry=offline, format_checker=_FORMATS)
    return validator


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    if not isinstance(value, str):
        return True
    return bool(_DATE_TIME.fullmatch(value.upper()) and datetime.fromisoformat(value.upper()))


def _require_local_references(resource: Resource[Any], resolver: Any) -> None:
    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and (reference := resource.contents.get(keyword)):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                raise ValueError(
                    f"The JSON Schema refers to `{reference}`, which is not inside it, and nothing is "
                    "fetched. Put that definition under `$defs`."
                ) from None
    for child in resource.subresources():
        _require_local_references(child, resolver.in_subresource(child))


def _timed_pattern(validator: Validator, pattern: str, value: Any, schema: Any) -> Iterator[Exception]:
    if isinstance(value, str) and not has_match(pattern, value):
        yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")


def _timed_properties(
    validator: Any, patterns: dict[str, Any], value: Any, schema: Any
) -> Iterator[Exception]:
    for pattern, part in patterns.items() if isinstance(value, dict) else ():
        for name in value:
            if has_match(pattern, name):
                yield from validator.descend(value[name], part, path=name, schema_path=pattern)


def _with_names_matched(keyword: Callable[..., Iterator[Exception]]) -> Callable[..., Iterator[Exception]]:
    """The library's keyword would try `patternProperties` itself, with no time limit."""

    def timed(validator: Validator, setting: Any, value: Any, schema: dict[str, Any]) -> Iterator[Exception]:
        if isinstance(value, dict) and "patternProperties" in schema:
            schema = dict(schema)
            patterns = schema.pop("patternProperties")
            matched = {name: True for name in value if any(has_match(pattern, name) for pattern in patterns)}
            schema["properties"] = matched | schema.get("properties", {})
        return keyword(validator, setting, value, schema)

    return timed


def _exact_multiple(validator: Validator, step: float, value: Any, schema: Any) -> Iterator[Exception]:
    """In binary floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")
