"""The `number` check."""

from decimal import Decimal
from typing import Literal, Self

import regex
from pydantic import Field, model_validator

from eval_assets.answers import Answer
from eval_assets.checks.base import CheckResult, ComparingCheck, quote, quote_each, shorten
from eval_assets.checks.numerals import ARITHMETIC, last_number
from eval_assets.golden.cases import Case

# Marks such as [1], [^2] or [1, 2][3], but not the result in "x = [5]", "It is [5]" or "Answer: [5]".
_CITATIONS = regex.compile(
    r"(?i)(?<!(?:=|\bis|(?<!sources?|references?):)\s{0,3})(?:\[\^?\d\d?(?:[,–-] ?\d\d?)*+\])++"
)


class NumberCheck(ComparingCheck):
    """The last number in the answer is the wanted one."""

    type: Literal["number"]
    tolerance: float = Field(0, ge=0, description="The largest difference that still passes.")

    @model_validator(mode="after")
    def _values_are_numbers(self) -> Self:
        for text in self.value or ():
            if last_number(text) is None:
                raise ValueError(f"`value` {quote(text)} holds no number. Write it in digits.")
        return self

    def _problem(self, case: Case) -> str | None:
        if self._numbers(case):
            return None
        return (
            f"The `number` check finds no number in `expected` {quote_each(case.expected)}. "
            "Write it in digits, or use another check for this case."
        )

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        numbers, found = self._numbers(case), last_number(_CITATIONS.sub(" ", text))
        if found is None:
            found = last_number(text)
        wanted = " or ".join(f"{number:f}" for number in numbers)
        wanted += f" ± {self.tolerance:g}" if self.tolerance else ""
        if found is None:
            return CheckResult(False, f"Expected {wanted}, but there is no number in {quote(text)}.")
        tolerance = Decimal(str(self.tolerance))
        if any(ARITHMETIC.subtract(found, number).copy_abs() <= tolerance for number in numbers):
            return CheckResult(True, f"The last number is {wanted}.")
        return CheckResult(False, f"Expected {wanted}, but the last number is {shorten(f'{found:f}', 40)}.")

    def _numbers(self, case: Case) -> list[Decimal]:
        return [number for number in map(last_number, self.wanted(case)) if number is not None]
