"""The check that an answer is JSON of a given schema."""

import json
import math
from collections.abc import Callable, Iterator
from datetime import datetime
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, Self

import jsonschema
import regex
from jsonschema import validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from pydantic import AliasChoices, Field, field_validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from eval_assets.checks.base import BaseCheck, CheckResult, quote, shorten
from eval_assets.checks.patterns import has_match
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets.core.scalars import plain

# The library checks further formats only if optional packages happen to be installed.
_FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
OF_OTHER_NAMES = {"additionalProperties", "unevaluatedProperties"}
_DATE_TIME = regex.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")

_FENCE = regex.compile(r"(`{3,}+|~{3,}+)(?:[\w-]*+[ \t\r]*+\n|json)?(.*)\1", regex.DOTALL)


class JsonSchemaCheck(BaseCheck):
    """The whole answer is JSON that fits a schema."""

    type: Literal["json_schema"]
    value: dict[str, Any] | str | None = Field(
        None,
        validation_alias=AliasChoices("value", "schema"),
        description="A JSON Schema, or its file. Without one, any JSON passes.",
    )
    allow_fence: bool = Field(False, description="Accept an answer that is one Markdown code fence.")

    @field_validator("value", mode="before")
    @classmethod
    def _schema_or_file(cls, value: Any) -> Any:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            try:
                value = json.loads(value)
            except ValueError as error:
                raise ValueError(f"The schema is not valid JSON ({error}). Correct it.") from None
        return value if value is None or isinstance(value, str) else _valid_schema(value)

    def with_files(self, read: Callable[[str], Any]) -> Self:
        if not isinstance(self.value, str):
            return self
        return self.model_copy(update={"value": _valid_schema(read(self.value))})

    def _problem(self, case: Case) -> str | None:
        if isinstance(self.value, str):
            return f"The schema file {self.value} cannot be read from here. Write the schema in the check."
        return None

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:

        text = text.strip()
        fence = _FENCE.fullmatch(text)
        if fence and not self.allow_fence:
            return CheckResult(
                False,
                "The answer is inside a Markdown code fence, which a JSON parser rejects. "
                "Ask for bare JSON, or set `allow_fence: true`.",
            )
        try:
            document = json.loads(fence[2] if fence else text, parse_constant=_finite, parse_float=_finite)
        except (ValueError, RecursionError) as error:
            if fence:
                return CheckResult(False, f"The Markdown code fence does not hold valid JSON: {error}.")
            if "```" in text and not text.startswith(("{", "[")):
                return CheckResult(False, "The answer is not JSON, but text with a Markdown code fence.")
            cause = "was cut off and is" if answer.cut_off else "is"
            return CheckResult(False, f"The answer {cause} not valid JSON ({error}): {quote(text)}.")
        if not isinstance(self.value, dict):
            return CheckResult(True, "The answer is valid JSON.")
        try:
            violation = best_match(_validator(json.dumps(self.value)).iter_errors(document))
        except RecursionError:
            raise CallFailed("The JSON Schema recursed too deeply. Look for a `$ref` to itself.") from None
        if violation:
            problem = f"at {violation.json_path}: {shorten(violation.message, 200)}"
            return CheckResult(False, f"The JSON breaks the schema {problem}.")
        return CheckResult(True, "The JSON fits the schema.")


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    if not isinstance(value, str):
        return True
    return bool(_DATE_TIME.fullmatch(value.upper()) and datetime.fromisoformat(value.upper()))


@lru_cache(maxsize=256)
def _validator(schema_text: str) -> Validator:
    """Raises ValueError for a schema that is invalid, tests nothing or points outside itself."""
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


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON can hold")
    return number


def _valid_schema(schema: Any) -> dict[str, Any]:

    if not isinstance(schema, dict):
        raise ValueError("A JSON Schema is a mapping. Write one, such as {type: object}.")
    typed: dict[str, Any] = plain(schema)
    _validator(json.dumps(typed))
    return typed
