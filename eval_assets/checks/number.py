"""The `number` check."""

from decimal import Decimal
from typing import Literal, Self

import regex
from pydantic import Field, model_validator

from eval_assets.checks.base import CheckResult, ComparingCheck, quote, quote_each, shorten
from eval_assets.checks.notation import ARITHMETIC, last_numbers
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case

# Marks such as [1], [^2] or [1, 2][3], but not the result in "x = [5]", "It is [5]" or "Answer: [5]".
_CITATIONS = regex.compile(
    r"(?i)(?<!(?:=|\bis|\\sqrt|(?<!sources?|references?):)[\s*]{0,4})"
    r"(?:\[\^?\d\d?(?:[,–-] ?\d\d?)*+\](?:\([^()\s]*+\)|: ?https?:\S++)?)++"
)
_FINAL_LINE = regex.compile(r"(?<=\s)#### ?([^\n]+)\s*\Z")  # how GSM8K ends a worked solution
_NOT_ONE_NUMBER = "is not one number. Write the number alone, or compare expressions with {type: math}."


class NumberCheck(ComparingCheck):
    """The last number in the answer is the wanted one."""

    type: Literal["number"]
    tolerance: float = Field(0, ge=0, description="The largest difference that still passes.")

    @model_validator(mode="after")
    def _values_are_numbers(self) -> Self:
        for text in self.value or ():
            if not last_numbers(text, 1):
                raise ValueError(f"`value` {quote(text)} holds no number. Write it in digits.")
        return self

    def _problem(self, case: Case) -> str | None:
        wanted = self.wanted(case)
        in_digits = [text for text in wanted if last_numbers(text, 1)]
        if unfit := [text for text in in_digits if _one_number(text) is None]:
            field = "value" if self.value else "expected"
            return f"For the `number` check, `{field}` {quote(unfit[0])} {_NOT_ONE_NUMBER}"
        if in_digits:
            return None
        return (
            f"The `number` check finds no number in `expected` {quote_each(wanted)}. "
            "Write it in digits, or use another check for this case, such as {type: math}."
        )

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        numbers = [number for number in map(_one_number, self.wanted(case)) if number is not None]
        wanted = " or ".join(f"{number:f}" for number in numbers)
        wanted += f" ± {self.tolerance:g}" if self.tolerance else ""
        if not (last := last_numbers(_CITATIONS.sub(" ", text), 1) or last_numbers(text, 1)):
            return CheckResult(False, f"Expected {wanted}, but there is no number in {quote(text)}.")
        found, tolerance = last[0].value, Decimal(str(self.tolerance))
        miss = f"Expected {wanted}, but the last number is {shorten(f'{found:f}', 40)}"
        if last[0].is_fragment:
            return CheckResult(False, f"{miss}, which is only a part of an expression in {quote(text)}.")
        hedges = {number.hedge.lower() for each in self.wanted(case) for number in last_numbers(each, 1)}
        if last[0].hedge and last[0].hedge.lower() not in hedges:  # "at least 8" may be what is expected
            return CheckResult(False, f"{miss}, which {quote(text)} denies, or gives as a bound or a choice.")
        if any(ARITHMETIC.subtract(found, number).copy_abs() <= tolerance for number in numbers):
            return CheckResult(True, f"The last number is {wanted}.")
        return CheckResult(False, f"{miss}.")


def final_answer(solution: str) -> str:
    """Return what follows the closing `####` of a worked solution, or else the whole text."""
    return match[1] if (match := _FINAL_LINE.search(solution)) else solution


def _one_number(text: str) -> Decimal | None:
    numbers = last_numbers(text := final_answer(text), 2)
    is_open = regex.search(r"[<>≤≥≠]|\\[lgn]eq?\b|\d!", text)  # x > 3 and 3! are not 3
    return numbers[0].value if len(numbers) == 1 and not numbers[0].is_fragment and not is_open else None
