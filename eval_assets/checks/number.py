"""Reading numbers in text, and the check that compares them."""

import unicodedata
from decimal import Context, Decimal
from typing import Literal, Self

import regex
from pydantic import Field, model_validator

from eval_assets.checks.base import CheckResult, ComparingCheck, quote, quote_each, shorten
from eval_assets.checks.normalize import plain_characters
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case

# No traps: an absurdly long number becomes infinity, which equals nothing.
ARITHMETIC = Context(prec=100, traps=[])

_POWERS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_NUMBER = regex.compile(
    r"""
    (?P<minus> (?<![\d\p{LC}%°)\-]) - (?:\p{Sc}\ ?)? | \b(?i:negative)\ \p{Sc}? )?  # no range, no hyphen
    (?<!\d)
    (?:
        (?:(?P<units>\d+)\ )? (?<!\d/) (?P<above>\d++) [/⁄] (?P<below>(?!0)\d++) (?![/.,]\d)  # 1 1/2
      | (?:
            (?!0) (?P<whole>\d{1,3} (?:,\d\d){0,9} (?:,\d{3})+) (?!\d) (?:\.(?P<part>\d+))?   # 1,234.5
          | (?!0) (?P<whole>\d{1,3} (?:['\p{Zs}]\d{3})+) (?!\d) (?:[.,](?P<part>\d+))?        # 1 234,5
          | (?P<whole>\d{1,3} (?:\.\d{3}){1,20}) , (?P<part>\d+)                              # 1.234,5
          | (?P<whole>\d{1,3} (?:\.\d{3}){2,20}) (?!\.?\d)                                    # 1.234.567
          | (?<!\d,) (?P<whole>\d+) , (?P<part>\d++) (?![,.]\d)                               # 3,5
          | (?P<whole>\d+) (?:\.(?P<part>\d+))?
          | (?<![\w.)\]]) \. (?P<part>\d+)
        )
        (?: [eE] (?P<exponent>[-+]?\d{1,3}) (?!\d)
          | \ ?[x×*]\ ?10\^\{? (?P<exponent>[-+]?\d{1,3}) (?!\d) )?
    )
    (?P<scale>\ (?:[Tt]housand|[Mm]illion|[Bb]illion|[Tt]rillion)\b)?
    """,
    regex.VERBOSE,
)
_LATEX_FRACTION = regex.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_FRACTION_SIGN = regex.compile(r"(?<=(\d)?)[¼-¾⅐-⅞]")
_THOUSANDS = regex.compile(r"(?<!\d[.,]?)[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
# What precedes the digits of m2, H2O or cm^2, but not those of USD25.
_NAME_BEFORE = regex.compile(r"(?<=\p{LC}|\p{LC}\^\{?)(?<!\b[A-Z]{3})")

# Marks such as [1], [^2] or [1, 2][3], but not the result in "x = [5]", "It is [5]" or "Answer: [5]".
_CITATIONS = regex.compile(
    r"(?i)(?<!(?:=|\bis|(?<!sources?|references?):)\s{0,3})(?:\[\^?\d\d?(?:[,–-] ?\d\d?)*+\])++"
)


def last_number(text: str) -> Decimal | None:
    """Read the last number in a text, in any common notation."""
    text = plain_characters(text).replace("{,}", ",").replace("\\,", " ").replace("\\$", "$")
    text = _LATEX_FRACTION.sub(r"\1/\2", text.replace("\\times", "×"))
    text = _FRACTION_SIGN.sub(lambda m: (" " if m[1] else "") + unicodedata.normalize("NFKC", m[0]), text)
    matches = [match for match in _NUMBER.finditer(text) if not _NAME_BEFORE.match(text, match.start())]
    return _value(matches[-1]) if matches else None


def without_thousands_commas(text: str) -> str:
    """Rewrite 1,234 as 1234 throughout a text."""
    return _THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)


def offsets_inside_numbers(text: str) -> set[int]:
    """Find where a cut would change a number: within 15, 2.5 or -5, but not before the .00 of 5.00."""
    offsets: set[int] = set()
    for match in _NUMBER.finditer(text):
        end = match.start("scale") if match["scale"] else match.end()
        offsets.update(range(match.start() + 1, end))
        if match["part"] and not match["part"].strip("0") and len(match["part"]) != 3:  # 5.000 may be 5000
            offsets.difference_update(range(match.start("part") - 1, match.end("part")))
        if match["whole"]:  # "room 5 100 times" may be two numbers
            spaces = (index for index in range(*match.span("whole")) if text[index] == " ")
            offsets.difference_update(*((i, i + 1) for i in spaces if text[i + 1] != "0"))
    return offsets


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


def _value(match: regex.Match[str]) -> Decimal:
    if match["below"]:
        fraction = ARITHMETIC.divide(Decimal(match["above"]), Decimal(match["below"]))
        number = ARITHMETIC.add(Decimal(match["units"] or 0), fraction)
    else:
        whole = regex.sub(r"\D", "", match["whole"] or "0")
        number = Decimal(f"{whole}.{match['part'] or ''}e{match['exponent'] or 0}")
    if match["scale"]:
        number = ARITHMETIC.scaleb(number, _POWERS[match["scale"].strip().lower()])
    return number.copy_negate() if match["minus"] else number
