"""The `python` check's settings. The function itself runs in a worker process."""

from collections.abc import Mapping
from typing import Any, Literal

import regex
from pydantic import AliasChoices, Field, field_validator

from eval_assets.answers import Answer
from eval_assets.checks.base import BaseCheck, CheckResult, shorten
from eval_assets.errors import CallFailed
from eval_assets.golden.cases import Case


class PythonCheck(BaseCheck):
    """Your function decides, from (input, expected, actual)."""

    type: Literal["python"]
    function: str = Field(
        validation_alias=AliasChoices("function", "value"), description="pkg.module:function"
    )

    @field_validator("function")
    @classmethod
    def _names_a_function(cls, name: str) -> str:
        if not regex.fullmatch(r"[\w.]+:[\w.]+", name):
            raise ValueError(f"`{shorten(name)}` does not name a function. Write pkg.module:function.")
        return name

    @property
    def label(self) -> str:
        return self.function

    def interpret(self, returned: Any) -> CheckResult:
        """Only a real bool is a verdict: a text such as "fail" is truthy."""
        passed, reason = returned, None
        if isinstance(returned, Mapping) and len(returned.keys() & {"passed", "pass"}) == 1:
            passed, reason = returned.get("passed", returned.get("pass")), returned.get("reason")
        elif isinstance(returned, list | tuple) and len(returned) == 2:
            passed, reason = returned
        if not isinstance(passed, bool) or not isinstance(reason, str | None):
            raise CallFailed(
                f"{self.function} returned {shorten(repr(returned))}. "
                'Return True, False, (passed, reason) or {"passed": ..., "reason": ...}.'
            )
        return CheckResult(passed, reason or f"{self.function} returned {passed}.")

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        raise TypeError("A python check runs in a worker: use `seen_text` and `interpret`.")
