"""The `citations` check."""

import posixpath
from collections.abc import Iterator
from typing import Literal

import regex
from pydantic import AliasChoices, Field

from eval_assets.checks.base import BaseCheck, CheckResult, FilledTexts, GroupPattern, quote, quote_each
from eval_assets.checks.markdown import readings, without_markup
from eval_assets.checks.normalize import normalize
from eval_assets.checks.patterns import first_groups
from eval_assets.core.answers import Answer, Passage
from eval_assets.core.cases import Case

_NOT_PROSE = r"(?sm)```.*?```|`(?!\[)[^`\n]+`|^[ \t]*[-*] \[[ xX]\]"
_BRACKETS = r"[\[【]([^\[\]【】\n]+?)\\?[\]】](?:\(<?([^()\s<>]+)>?(?: \"[^\"\n]*\")?\))?"
_LEAD_IN = regex.compile(r"^(?:\^|(?:sources?|doc|document|passage)(?:: ?| ))", regex.IGNORECASE)
_RANGE = regex.compile(r"(\d{1,3}) ?[-–] ?(\d{1,3})")


class CitationsCheck(BaseCheck):
    """The answer cites the required sources, and only sources that were retrieved."""

    type: Literal["citations"]
    value: FilledTexts | None = Field(
        None, validation_alias=AliasChoices("value", "required"), description="Sources that must be cited."
    )
    pattern: GroupPattern | None = Field(
        None, description="A regular expression whose first group is a citation. Defaults to [source]."
    )

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        context = answer.context
        marks = _matched(self.pattern, text, context) if self.pattern else _bracketed(text, context)
        citations = {name: _cited(name, context) for mark in marks for name in _names(mark, context)}
        if not citations:
            form = f"`{self.pattern}`" if self.pattern else "[source]"
            return CheckResult(False, f"The answer cites no source in the form {form}.")
        if not context:
            return CheckResult(False, "The answer cites sources, but the target returned no context.")
        for name, sources in citations.items():
            if not sources:
                retrieved = ", ".join(dict.fromkeys(passage.source for passage in context))
                return CheckResult(False, f"{quote(name)} is cited but was not retrieved ({retrieved} were).")
            if len(sources) > 1:
                return CheckResult(False, f"The citation {quote(name)} could mean {quote_each(sources)}.")
        cited = [sources[0] for sources in citations.values()]
        for required in self.value or ():
            if not (sources := _named(required, context)):
                return CheckResult(False, f"The required source {quote(required)} was not retrieved.")
            if set(sources).isdisjoint(cited):
                return CheckResult(False, f"The required source {quote(required)} was retrieved, not cited.")
        return CheckResult(True, f"The answer cites {', '.join(dict.fromkeys(cited))}.")


def _matched(pattern: str, text: str, context: tuple[Passage, ...]) -> list[str]:
    """The citations as written, unless markup hides some of them or spoils their names."""
    found = [list(filter(None, first_groups(pattern, each))) for each in readings(text)]
    return max(found, key=lambda marks: (len(marks), sum(bool(_cited(mark, context)) for mark in marks)))


def _bracketed(text: str, context: tuple[Passage, ...]) -> Iterator[str]:
    for label, link in regex.findall(_BRACKETS, regex.sub(_NOT_PROSE, "", text)):
        if not link:
            yield label
        elif _named(link, context):
            yield link
        # A link that is copied from a passage is part of the answer, not a claim about its sources.
        elif _cited(label, context) or not any(link in passage.text for passage in context):
            yield label


def _names(mark: str, context: tuple[Passage, ...]) -> Iterator[str]:
    """The citations in one pair of brackets, such as [a.md, b.md] or [1-3]."""
    if not _named(mark, context):
        mark = regex.sub(r"[^,;]+", lambda part: _plain_name(part[0].strip(), context), mark)
    for part in [mark] if _named(mark, context) else regex.split(r"[,;，、]", mark):
        name = part.strip()
        if not _named(name, context):
            name = _LEAD_IN.sub("", name).strip(" \"'`*")
        if (span := _RANGE.fullmatch(name)) and not _named(name, context):
            yield from map(str, range(int(span[1]), int(span[2]) + 1))
        elif name:
            yield name


def _plain_name(name: str, context: tuple[Passage, ...]) -> str:
    """Markup goes, unless it is part of the source's name, as in __init__.py."""
    return name if _named(_LEAD_IN.sub("", name), context) else without_markup(name) or name


def _cited(name: str, context: tuple[Passage, ...]) -> list[str]:
    if sources := _named(name, context):
        return sources
    # Where sources have numbers for names, a number is never a position.
    if any(passage.source.isdecimal() for passage in context):
        return []
    return [passage.source for position, passage in enumerate(context, 1) if name == str(position)]


def _named(name: str, context: tuple[Passage, ...]) -> list[str]:
    """The retrieved sources that go by this name: in full, or without their folder or extension."""
    sources = list(dict.fromkeys(passage.source for passage in context))
    if name in sources:
        return [name]
    name = normalize(name)
    return [source for source in sources if name in _short_names(normalize(source))]


def _short_names(source: str) -> set[str]:
    paths = {source, posixpath.basename(source)}
    return paths | {regex.sub(r"\.[a-z][a-z\d]{0,7}$", "", path) for path in paths}
