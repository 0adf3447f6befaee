import pytest

from eval_assets.core.answers import Answer, ToolCall
from eval_assets_tests.support.checking import check

FIND = ToolCall("find", {"id": 1, "filter": {"open": True, "tags": ["a"]}})
FIND_OTHER = ToolCall("find", {"id": 2})
REFUND = ToolCall("refund", "")


def calling(settings, *calls, **case):
    return check({"type": "tool_call", **settings}, Answer("", tool_calls=calls), **case)


@pytest.mark.parametrize(
    "settings",
    [
        {"value": "refund"},
        {"name": "find", "arguments": {"id": 1.0, "filter": {"open": True}}},
        {"calls": ["find", "refund"]},
        {"calls": ["refund", "find"], "ordered": False},
        {"calls": ["find", {"name": "find", "arguments": {"id": 1}}], "ordered": False},
        {"forbidden": "delete"},
    ],
)
def test_the_expected_calls_pass(settings):
    assert calling(settings, FIND, FIND_OTHER, REFUND).passed


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"value": "cancel"}, "Expected a call to `cancel`, but got `find`, `refund`"),
        ({"calls": ["find", "find"]}, "another call"),
        ({"calls": ["refund", "find"]}, "out of order"),
        ({"name": "find", "arguments": {"id": "1"}}, '`id` is 1, not "1"'),
        ({"name": "find", "arguments": {"id": True}}, "`id` is 1, not true"),
        ({"name": "find", "arguments": {"filter": {"by": None}}}, "`filter.by` is missing"),
        ({"name": "find", "arguments": {"id": 1}, "exact_arguments": True}, "`filter` is not expected"),
        ({"name": "find", "allow_other_calls": False}, "not expected: `refund`"),
        ({"calls": []}, "not expected"),
        ({"forbidden": ["refund"]}, "forbidden tool `refund`"),
    ],
)
def test_a_failure_names_the_call_or_argument(settings, reason):
    result = calling(settings, FIND, REFUND)
    assert not result.passed
    assert reason in result.reason


def test_arguments_that_are_no_json_fail():
    result = calling({"name": "find"}, ToolCall("find", '{"id": '))
    assert not result.passed
    assert "not a valid JSON object" in result.reason


def test_the_case_supplies_the_expected_calls():
    tools = ({"name": "find", "arguments": {"id": 2}},)
    assert calling({}, FIND_OTHER, expected_tools=tools).passed
    assert not calling({"forbidden": "delete"}, FIND, expected_tools=tools).passed
