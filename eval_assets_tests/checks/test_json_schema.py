import pytest

from eval_assets.checks import parse_check
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets_tests.support.checking import check

SCHEMA = {
    "type": "object",
    "required": ["price"],
    "properties": {"price": {"$ref": "#/$defs/money"}, "day": {"format": "date"}, "id": {"pattern": "^A"}},
    "$defs": {"money": {"type": "number", "multipleOf": 0.01}},
}
SETTINGS = {"type": "json_schema", "schema": SCHEMA}


def test_fitting_json_passes():
    assert check(SETTINGS, ' {"price": 19.99, "day": "2024-02-29", "id": "A1"}\n').passed


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("{}", "'price' is a required"),
        ('{"price": "5"}', "at $.price"),
        ('{"price": 0.001}', "not a multiple"),
        ('{"price": 1, "day": "2023-02-29"}', "at $.day"),
        ('{"price": 1, "id": "B"}', "at $.id"),
        ('{"price": NaN}', "NaN is not a number"),
        ('```json\n{"price": 1}\n```', "fence"),
        ('Here:\n```json\n{"price": 1}\n```', "fence"),
        (Answer('{"price": ', cut_off=True), "cut off"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_a_failure_says_what_is_wrong(answer, reason):
    result = check(SETTINGS, answer)
    assert not result.passed
    assert reason in result.reason


def test_a_fence_is_accepted_on_request():
    assert check({**SETTINGS, "allow_fence": True}, '```json\r\n{"price": 1}\r\n```').passed
    assert not check({**SETTINGS, "allow_fence": True}, "```json\n{}\n```").passed


def test_a_schema_file_is_inlined_and_validated():
    named = parse_check({"type": "json_schema", "schema": "order.json"})
    assert "order.json" in named.problem(Case("1", "q"))
    assert named.with_files({"order.json": SCHEMA}.get) == parse_check(SETTINGS)
    with pytest.raises(ValueError, match="invalid"):
        named.with_files(lambda path: {"type": "text"})


def test_an_older_draft_keeps_its_meaning():
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": True}
    assert not check({"type": "json_schema", "value": schema}, "1").passed


def test_a_schema_that_loops_is_an_error():
    with pytest.raises(CallFailed, match="recursed"):
        check({"type": "json_schema", "value": {"$ref": "#"}}, "1")


def test_patterns_for_names_apply_and_have_the_time_limit():
    def by_names(pattern):
        schema = {"patternProperties": {pattern: {"type": "number"}}, "additionalProperties": False}
        return {"type": "json_schema", "schema": schema}

    verdicts = [check(by_names("^n"), answer).passed for answer in ('{"n1": 1}', '{"n1": "x"}', '{"m": 1}')]
    assert verdicts == [True, False, False]
    with pytest.raises(CallFailed, match="took over"):
        check(by_names("^(a|aa|a{3})+$"), '{"%s!": 1}' % ("a" * 80))
