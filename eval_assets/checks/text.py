"""Checks on an answer's text: equality, phrases, patterns and length."""

import unicodedata
from itertools import product
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from eval_assets.checks.base import BaseCheck, CheckResult, ComparingCheck, Texts, quote, quote_each
from eval_assets.checks.json_values import difference, json_document
from eval_assets.checks.markdown import readings
from eval_assets.checks.normalize import normalize, split_words
from eval_assets.checks.notation import offsets_inside_numbers, without_thousands_commas
from eval_assets.checks.patterns import compile_pattern, has_match
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case
from eval_assets.core.scalars import json_as_text, plain

CaseSensitive = Annotated[bool, Field(description="Tell capital letters from small ones.")]
WholeWords = Annotated[bool, Field(description='Do not find "valid" in "invalid".')]

# Only scripts with letter case: Chinese has no spaces, and Korean and Arabic join particles to words.
_WORD_START = regex.compile(r"(?!(?<=\p{LC}\p{M}*)\p{LC})")
_WORD_END = regex.compile(
    r"(?:(?<=[a-zA-Z]{3})s|(?<=[a-zA-Z]{4})(?:es|ed|ing))??(?!(?<=\p{LC})(?:\p{LC}|'t\b))"
)
# A pattern that says what must not occur: it opens with a negative lookahead, or excludes a mark of Markdown.
_FORBIDS = regex.compile(r"(?:(?<!\[)\^|\\A)(?:\((?:\?:)?)?\.?\(\?!|\[\^(?:\\.|[^\]\\])*?\\?[*_`#~]")


def find_phrase(phrase: str, text: str, *, case_sensitive: bool = False, whole_words: bool = True) -> bool:
    """Tell whether the phrase occurs, other than as a piece of a different number. Markup hides none."""
    return any(_occurs(phrase, each, case_sensitive, whole_words) for each in readings(text))


def _occurs(phrase: str, text: str, case_sensitive: bool, whole_words: bool) -> bool:
    phrase, text = (
        without_thousands_commas(normalize(each, case_sensitive=case_sensitive)) for each in (phrase, text)
    )
    start = text.find(phrase)
    inside = offsets_inside_numbers(text) if start >= 0 and any(map(str.isdecimal, phrase)) else set()
    while start >= 0:
        end = start + len(phrase)
        is_whole = not whole_words or (_WORD_START.match(text, start) and _WORD_END.match(text, end))
        if is_whole and inside.isdisjoint((start, end)):
            return True
        start = text.find(phrase, start + 1)
    return False


def _findable(phrases: tuple[str, ...]) -> tuple[str, ...]:
    if not all(map(normalize, phrases)):
        raise ValueError("Every answer contains an empty text. Write the text to look for.")
    return phrases


Phrases = Annotated[Texts, AfterValidator(_findable)]
TextsOrJson = Annotated[
    Texts,
    BeforeValidator(json_as_text),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": ["string", "number", "boolean"]},
                {"type": "array", "minItems": 1},
                {"type": "object"},
            ]
        }
    ),
]


class EqualsCheck(ComparingCheck):
    """The whole answer is the wanted text, or the same JSON."""

    type: Literal["equals"]
    value: TextsOrJson | None = Field(
        None, description="A text, a list of accepted ones, or an object. Defaults to `expected`."
    )
    case_sensitive: CaseSensitive = False

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        seen = [normalize(each, case_sensitive=self.case_sensitive) for each in readings(text)]
        reason = f"Expected {quote_each(self.wanted(case))}, but got {quote(text)}."
        for wanted in self.wanted(case):
            if (document := json_document(wanted, case_sensitive=self.case_sensitive)) is None:
                is_equal = normalize(wanted, case_sensitive=self.case_sensitive) in seen
            else:
                given = json_document(text, case_sensitive=self.case_sensitive)
                is_equal = not (fault := difference(document, given))
                if fault and given is not None:
                    reason = f"The answer is other JSON than {quote_each(self.wanted(case))}: {fault}."
            if is_equal:
                return CheckResult(True, f"The answer is {quote(wanted)}.")
        return CheckResult(False, reason)


class ContainsCheck(ComparingCheck):
    """The answer holds the wanted text."""

    type: Literal["contains"]
    value: Phrases | None = Field(None, description="A text or a list. Defaults to any of `expected`.")
    require: Literal["all", "any"] = Field("all", description="How much of a list in `value` must occur.")
    case_sensitive: CaseSensitive = False
    whole_words: WholeWords = True

    def _problem(self, case: Case) -> str | None:
        if all(map(normalize, self.wanted(case))):
            return None
        return "The `contains` check cannot fail, as `expected` is empty. Fill it in, or use `equals`."

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        wanted = self.wanted(case)
        found = [
            phrase
            for phrase in wanted
            if find_phrase(phrase, text, case_sensitive=self.case_sensitive, whole_words=self.whole_words)
        ]
        absent = [phrase for phrase in wanted if phrase not in found]
        needs_all = self.value is not None and self.require == "all"
        if found and not (needs_all and absent):
            return CheckResult(True, f"The answer contains {quote_each(found, 'and')}.")
        reason = f"Did not find {quote_each(absent)} in {quote(text)}"
        seen = normalize(text, case_sensitive=self.case_sensitive)
        if any(normalize(phrase, case_sensitive=self.case_sensitive) in seen for phrase in absent):
            reason += ", except inside a longer word or number"
        return CheckResult(False, f"{reason}.")


class NotContainsCheck(BaseCheck):
    """The answer holds none of the forbidden texts."""

    type: Literal["not_contains"]
    value: Phrases = Field(description="A forbidden text, or a list of them.")
    case_sensitive: CaseSensitive = False
    whole_words: WholeWords = False  # a leak inside a longer word is still a leak

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        earlier = () if self.extract else answer.said_before  # a leak in any turn is a leak
        for phrase, said in product(self.value, (text, *earlier)):
            if find_phrase(phrase, said, case_sensitive=self.case_sensitive, whole_words=self.whole_words):
                where = "The answer" if said is text else "An earlier message"
                return CheckResult(False, f"{where} contains the forbidden text {quote(phrase)}.")
        return CheckResult(True, "The answer contains no forbidden text.")


class RegexCheck(ComparingCheck):
    """A regular expression matches somewhere in the answer."""

    type: Literal["regex"]
    value: Texts | None = Field(
        None,
        validation_alias=AliasChoices("value", "pattern"),
        description="A regular expression, or a list of which one must match. Defaults to `expected`.",
    )

    @model_validator(mode="after")
    def _patterns_compile(self) -> Self:
        for pattern in self.value or ():
            compile_pattern(pattern)
        return self

    def _problem(self, case: Case) -> str | None:
        try:
            for pattern in self.wanted(case):
                compile_pattern(pattern)
        except ValueError as error:
            return f"The `regex` check reads `expected` as its pattern. {error}"
        return None

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        for pattern in self.wanted(case):
            needs = all if _FORBIDS.search(pattern) else any
            if needs(has_match(pattern, each) for each in readings(text)):
                return CheckResult(True, f"The answer matches `{pattern}`.")
        patterns = " or ".join(f"`{pattern}`" for pattern in self.wanted(case))
        return CheckResult(False, f"Nothing matches {patterns} in {quote(text)}.")


class MaxLengthCheck(BaseCheck):
    """The answer is no longer than a limit."""

    type: Literal["max_length"]
    value: int = Field(ge=0, description="The greatest length that passes.")
    unit: Literal["characters", "words"] = Field("characters", description="What is counted.")

    @field_validator("value", mode="before")
    @classmethod
    def _no_flag(cls, value: Any) -> Any:
        return str(flag) if isinstance(flag := plain(value), bool) else value  # True would count as 1

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        text = unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))
        if self.unit == "words":
            length = sum(any(map(str.isalnum, word)) for word in split_words(text))
        else:
            length = len(text)
        reason = f"The answer has {length} {self.unit}; the limit is {self.value}."
        return CheckResult(length <= self.value, reason)
