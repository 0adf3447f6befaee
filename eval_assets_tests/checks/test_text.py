import pytest

from eval_assets.core.errors import CallFailed
from eval_assets_tests.support.checking import check


@pytest.mark.parametrize(
    ("expected", "answer", "passed"),
    [
        ("Paris", " paris\n", True),
        ("café", "cafe\u0301", True),
        ("it's 5", "it’s\u00a0５", True),
        ("İzmir", "izmir", True),
        ("102", "10²", False),
        ("007", "7", False),
        ("Paris", "Paris, Texas", False),
    ],
)
def test_equals_ignores_only_differences_of_form(expected, answer, passed):
    assert check({"type": "equals"}, answer, expected=("other", expected)).passed is passed


def test_letter_case_counts_on_request():
    assert not check({"type": "equals", "value": "US", "case_sensitive": True}, "us").passed


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("5", "It takes 5."),
        ("5", "5th"),
        ("5", "3-5 days"),
        ("$5", "$5.00"),
        ("1000", "1,000 points"),
        ("2", "[1,2,3]"),
        ("5", "15, or rather 5"),
        ("100", "room 5 100 times"),
        ("refund", "Refunds are quick"),
        ("30 days", "**30\ndays**"),
        ("三十天", "退货期限是三十天"),
        ("CBSE", "是CBSE的"),
    ],
)
def test_contains_finds_the_text(expected, answer):
    assert check({"type": "contains"}, answer, expected=("other", expected)).passed


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        *(("5", answer) for answer in ("15 days", "50", "2.5", "5.5", "-5", "5,000", "5 000", "0,5", "1/5")),
        ("5 days", "15 days"),
        ("3.11", "3.110"),
        ("1.2", "1.25"),
        ("valid", "invalid"),
        ("no", "I do not know"),
        ("can", "You can't"),
    ],
)
def test_contains_is_not_fooled_by_a_longer_number_or_word(expected, answer):
    result = check({"type": "contains"}, answer, expected=(expected,))
    assert not result.passed
    assert "inside a longer" in result.reason


def test_a_list_in_contains_is_needed_whole_unless_any_will_do():
    settings = {"type": "contains", "value": ["tea", "milk"]}
    assert 'Did not find "milk"' in check(settings, "tea").reason
    assert check({**settings, "require": "any"}, "tea").passed


def test_a_forbidden_text_is_found_inside_a_word():
    settings = {"type": "not_contains", "value": ["other", "secret"]}
    assert not check(settings, "TOPSECRET").passed
    assert check(settings, "public").passed


def test_extract_shows_the_first_group_of_the_last_match():
    settings = {"type": "equals", "value": "b", "extract": r"A: (\w)"}
    assert check(settings, "A: a, no, A: b").passed
    assert not check(settings, "A: b, no, A: a").passed


def test_nothing_to_extract_fails_even_a_negative_check():
    result = check({"type": "not_contains", "value": "x", "extract": "A: (.*)"}, "hello")
    assert not result.passed
    assert "`extract` found nothing" in result.reason


def test_regex_searches_the_text_as_written():
    assert check({"type": "regex"}, "id AB-12.", expected=(r"[A-Z]+-\d+",)).passed
    assert not check({"type": "regex"}, "id ab-12.", expected=(r"[A-Z]+-\d+",)).passed


def test_a_runaway_pattern_is_an_error_not_a_verdict():
    with pytest.raises(CallFailed, match="took over"):
        check({"type": "regex", "value": "^(a|aa)+$"}, "a" * 80 + "!")


@pytest.mark.parametrize(
    ("unit", "answer", "length"),
    [("characters", " cafe\u0301\n", 4), ("words", "one - two", 2), ("words", "三十天。", 3)],
)
def test_max_length_passes_up_to_its_limit(unit, answer, length):
    assert check({"type": "max_length", "value": length, "unit": unit}, answer).passed
    assert not check({"type": "max_length", "value": length - 1, "unit": unit}, answer).passed
