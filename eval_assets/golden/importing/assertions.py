"""From promptfoo's assertions to checks that pass the same answers."""

import re
from collections.abc import Mapping
from typing import Any

from eval_assets.checks import parse_check
from eval_assets.checks.normalize import normalize
from eval_assets.core.scalars import as_text, plain
from eval_assets.files.names import quoted
from eval_assets.golden.importing.samples import text_of

_CONTAINS = re.compile(r"(i?)contains(?:-(any|all))?")
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PATTERN_PARTS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\$", re.DOTALL)
_ANYWHERE = r"[\s\S]*?"


def checks_from(assertions: Any, variables: Mapping[str, Any], losses: list[str]) -> list[dict[str, Any]]:
    """Translate promptfoo assertions into checks, and note in `losses` those that have no equal."""
    checks = []
    for assertion in assertions if isinstance(assertions, list) else [assertions]:
        if not isinstance(assertion, dict) or "type" not in assertion:
            losses.append(f"the assertion {quoted(text_of(assertion))} has no `type`")
        elif assertion["type"] == "assert-set" and not {"threshold", "weight"} & set(assertion):
            checks += checks_from(assertion.get("assert", []), variables, losses)
        else:
            try:
                checks += [parse_check(check).to_json() for check in _translated(assertion, variables)]
            except ValueError as error:
                value = f" {quoted(text_of(assertion['value']))}" if assertion.get("value") else ""
                losses.append(f"the assertion `{assertion['type']}`{value}: {error}")
    return checks


def _translated(assertion: dict[str, Any], variables: Mapping[str, Any]) -> list[dict[str, Any]]:
    kind = as_text(assertion["type"]).strip()
    negated, kind = kind.startswith("not-"), kind.removeprefix("not-")
    if assertion.get("transform"):
        raise ValueError("it looks at the result of a `transform`")
    if assertion.get("weight") == 0:
        raise ValueError("with a weight of 0 it could not fail")
    contains = _CONTAINS.fullmatch(kind)
    if not contains and kind not in ("equals", "starts-with", "regex", "is-json", "is-refusal"):
        raise ValueError("no check has the same meaning")
    if kind == "is-refusal":
        return [{"type": "no_refusal" if negated else "refusal"}]
    value = _rendered(assertion.get("value"), variables)
    if kind == "is-json" or (kind == "equals" and isinstance(value, dict | list)):
        if negated or (isinstance(value, str) and value.strip() and not value.lstrip().startswith("{")):
            raise ValueError("no check has the same meaning")
        return [
            {"type": "json_schema", "value": {"const": plain(value)} if kind == "equals" else value or None}
        ]
    if value is None:
        raise ValueError("it has no `value`")
    if contains:
        return _containing(value, contains[2], negated, ignores_case=bool(contains[1]))
    text = as_text(value)
    if kind == "regex":
        flags = "(?a)" if re.search(r"\\[wWdDbB]", text) else ""  # in JavaScript these know only ASCII
        ends = {"$": r"\Z", "[^]": r"[\s\S]"}
        return [_regex(_PATTERN_PARTS.sub(lambda part: ends.get(part[0], part[0]), text), negated, flags)]
    if kind == "starts-with":
        return [_regex(rf"\A{re.escape(text)}", negated)]
    if negated or normalize(text, case_sensitive=True) != text:
        return [_regex(rf"\A\s*{re.escape(text.strip())}\s*\Z", negated)]
    return [{"type": "equals", "value": text, "case_sensitive": True}]


def _containing(
    value: Any, quantifier: str | None, negated: bool, ignores_case: bool
) -> list[dict[str, Any]]:
    if quantifier and isinstance(value, str):
        if '"' in value:
            raise ValueError("its commas and quotes are ambiguous. Write the value as a list")
        value = [part.strip() for part in value.split(",")]
    texts = list(map(as_text, value if quantifier and isinstance(value, list) else [value]))
    if not texts or not all(texts):
        raise ValueError("every answer contains an empty text")
    needs_all = quantifier == "all" and len(texts) > 1
    # Our text checks respect the bounds of numbers and even out spacing. promptfoo's do neither.
    is_plain = all(
        normalize(text, case_sensitive=True) == text and not re.search(r"\d", text) for text in texts
    )
    if is_plain and not (negated and needs_all):
        check = {"value": texts, "case_sensitive": not ignores_case, "whole_words": False}
        require = "any" if quantifier == "any" else "all"
        return [
            {"type": "not_contains", **check}
            if negated
            else {"type": "contains", "require": require, **check}
        ]
    flags, patterns = "(?i)" if ignores_case else "", list(map(re.escape, texts))
    if not needs_all:
        return [_regex("|".join(patterns), negated, flags)]
    if negated:
        return [_regex("|".join(rf"\A(?!{_ANYWHERE}{pattern})" for pattern in patterns), False, flags)]
    return [_regex(pattern, False, flags) for pattern in patterns]


def _regex(pattern: str, negated: bool, flags: str = "") -> dict[str, Any]:
    return {"type": "regex", "value": flags + (rf"\A(?!{_ANYWHERE}(?:{pattern}))" if negated else pattern)}


def _rendered(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_rendered(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith(("file://", "package:")):
        raise ValueError("its value comes from a file")
    if re.search(r"\{[{%]", _VARIABLE.sub("", value)) or set(_VARIABLE.findall(value)) - set(variables):
        raise ValueError("its value is a template that needs more than the test's `vars`")
    return _VARIABLE.sub(lambda found: text_of(variables[found[1]]), value)
