import json
import subprocess
import sys

import jsonschema
import pytest
from pydantic import TypeAdapter

from eval_assets.checks import Check, CheckResult, parse_check
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets.core.scalars import TypedBool, TypedFloat

SETTINGS = [
    {"type": "equals", "value": 7, "settles": True},
    {"type": "contains", "value": ["a", "b"], "require": "any"},
    {"type": "not_contains", "value": "secret"},
    {"type": "regex", "pattern": "a+"},
    {"type": "number", "value": 1.5, "tolerance": 0.1, "extract": "A: (.*)"},
    {"type": "json_schema", "schema": {"type": "object", "default": None}},
    {"type": "citations", "required": ["a.md"]},
    {"type": "refusal"},
    {"type": "no_refusal", "phrases": ["unanswerable"]},
    {"type": "max_length", "value": 200},
    {"type": "tool_call", "name": "find", "arguments": {"id": None}},
    {"type": "tool_call", "calls": ["a", {"name": "b", "arguments": {}}], "forbidden": "c"},
    {"type": "tool_call", "calls": []},
    {"type": "python", "value": "pkg.rules:polite"},
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_check_survives_being_stored(settings):
    check = parse_check(settings)
    assert parse_check(json.loads(json.dumps(check.to_json()))) == check


def test_editors_accept_every_spelling_and_flag_a_typo():
    editor = jsonschema.Draft202012Validator(TypeAdapter(list[Check]).json_schema())
    assert editor.is_valid(SETTINGS)
    assert not editor.is_valid([{"type": "equals", "vaule": "x"}])
    assert not editor.is_valid([{"type": "python"}])


def test_spelling_and_stated_defaults_do_not_change_the_stored_form():
    stored = parse_check({"type": "regex", "pattern": "a", "settles": False}).to_json()
    assert stored == {"type": "regex", "value": ["a"]}


def test_settings_keep_their_typed_text_and_data_its_type():
    assert parse_check({"type": "equals", "value": TypedFloat("1.10")}).to_json()["value"] == ["1.10"]
    call = parse_check({"type": "tool_call", "name": "f", "arguments": {"on": TypedBool.of("True")}})
    assert call.to_json()["arguments"]["on"] is True


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("contains", "mapping with a `type`"),
        ({"type": "contain"}, "Did you mean `contains`"),
        ({"type": "max_length", "vaule": 3}, "Did you mean `value`"),
        ({"type": "max_length"}, "needs `value`"),
        ({"type": "max_length", "value": True}, "`value` of the `max_length`"),
        ({"type": "regex", "value": "a", "pattern": "b"}, "Keep one"),
        ({"type": "regex", "value": "("}, "not a regular expression"),
        ({"type": "regex", "value": ""}, "matches every answer"),
        ({"type": "equals", "extract": "A: .*"}, "has no group"),
        ({"type": "contains", "value": " "}, "empty text"),
        ({"type": "contains", "value": []}, "list is empty"),
        ({"type": "number", "value": "many"}, "holds no number"),
        ({"type": "json_schema", "schema": {"type": "text"}}, "invalid at"),
        ({"type": "json_schema", "schema": {"name": "string"}}, "any JSON would pass"),
        ({"type": "json_schema", "schema": {"items": {"$ref": "other.json"}}}, "nothing is fetched"),
        ({"type": "tool_call", "arguments": {"a": 1}}, "Give its `name`"),
        ({"type": "tool_call", "calls": [{"name": "a", "args": {}}]}, "no setting `args`"),
        ({"type": "tool_call", "name": "a", "forbidden": ["a"]}, "both expected and forbidden"),
        ({"type": "python", "function": "rules.py"}, "pkg.module:function"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cure(settings, message):
    with pytest.raises(ValueError, match=message):
        parse_check(settings)


@pytest.mark.parametrize(
    ("kind", "expected", "missing", "problem"),
    [
        ("equals", (), "expected", "needs the case's `expected`"),
        ("tool_call", (), "expected_tools", "needs the case's `expected_tools`"),
        ("number", ("many",), None, "no number"),
        ("contains", ("yes", ""), None, "cannot fail"),
        ("regex", ("(",), None, "not a regular expression"),
    ],
)
def test_a_case_that_cannot_be_checked_is_known_beforehand_and_never_scored(kind, expected, missing, problem):
    check, case = parse_check({"type": kind}), Case("1", "q", expected)
    assert check.missing(case) == missing
    assert problem in check.problem(case)
    with pytest.raises(CallFailed):
        check.evaluate(case, Answer("yes"))


def test_a_python_check_reads_each_form_of_verdict():
    check = parse_check({"type": "python", "function": "a:b"})
    assert check.interpret(True).passed
    for returned in ([False, "rude"], {"pass": False, "reason": "rude"}, {"passed": False, "reason": "rude"}):
        assert check.interpret(returned) == CheckResult(False, "rude")


@pytest.mark.parametrize("returned", [None, "fail", 1, 0.2, [], ["no", "x"], {"reason": "x"}, {"pass": "no"}])
def test_anything_else_from_a_python_check_is_an_error(returned):
    with pytest.raises(CallFailed, match="Return True"):
        parse_check({"type": "python", "function": "a:b"}).interpret(returned)


def test_importing_the_checks_loads_no_heavy_library():
    heavy = {"jsonschema", "markdown_it", "sympy", "eval_assets.checks.refusal_wording"}
    code = f"import sys, eval_assets.checks.refusal_model; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
