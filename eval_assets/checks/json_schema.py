"""The check that an answer is JSON of a given schema."""

import json
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field, field_validator

from eval_assets.checks.base import BaseCheck, CheckResult, quote
from eval_assets.checks.json_values import FENCE, load_json
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets.core.scalars import plain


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
        fence = FENCE.fullmatch(text)
        if fence and not self.allow_fence:
            return CheckResult(
                False,
                "The answer is inside a Markdown code fence, which a JSON parser rejects. "
                "Ask for bare JSON, or set `allow_fence: true`.",
            )
        try:
            document = load_json(fence[2] if fence else text)
        except (ValueError, RecursionError) as error:
            if fence:
                return CheckResult(False, f"The Markdown code fence does not hold valid JSON: {error}.")
            if "```" in text and not text.startswith(("{", "[")):
                return CheckResult(False, "The answer is not JSON, but text with a Markdown code fence.")
            cause = "was cut off and is" if answer.cut_off else "is"
            return CheckResult(False, f"The answer {cause} not valid JSON ({error}): {quote(text)}.")
        if not isinstance(self.value, dict):
            return CheckResult(True, "The answer is valid JSON.")
        from eval_assets.checks.schema_validator import first_violation

        try:
            violation = first_violation(self.value, document)
        except RecursionError:
            raise CallFailed("The JSON Schema recursed too deeply. Look for a `$ref` to itself.") from None
        if violation:
            return CheckResult(False, f"The JSON breaks the schema {violation}.")
        return CheckResult(True, "The JSON fits the schema.")


def _valid_schema(schema: Any) -> dict[str, Any]:

    if not isinstance(schema, dict):
        raise ValueError("A JSON Schema is a mapping. Write one, such as {type: object}.")
    from eval_assets.checks.schema_validator import validator_for

    typed: dict[str, Any] = plain(schema)
    validator_for(json.dumps(typed))
    return typed
