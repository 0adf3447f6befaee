import pytest

from eval_assets.checks.markdown import without_markup
from eval_assets.core.answers import Answer, Passage
from eval_assets.scorers import exact_match, rouge_l, token_f1
from eval_assets_tests.support.checking import check

MARKED = [
    "**full** refund",
    "_full_ ***refund***",
    "`full` refund",
    "[full](https://shop.example/a_b) refund",
    "[full][terms] refund\n\n[terms]: https://shop.example",
    "<b>full</b>&nbsp;refund",
    "## full ~~refund~~",
    "> full\n> refund",
    "- **fu**ll refund",
    "    **full** refund",
    "```text\nfull refund\n```",
]


@pytest.mark.parametrize("answer", MARKED)
def test_markup_hides_no_text(answer):
    for kind in ("equals", "contains"):
        assert check({"type": kind, "value": "full refund"}, answer).passed
    assert check({"type": "regex", "value": r"^full\srefund$"}, answer).passed
    assert not check({"type": "not_contains", "value": "full refund"}, answer).passed
    assert not check({"type": "regex", "value": r"\A(?![\s\S]*full\srefund)"}, answer).passed
    assert [scorer("q", "full refund", answer) for scorer in (exact_match, token_f1, rouge_l)] == [1, 1, 1]


def test_emphasis_counts_where_no_space_follows_it():
    assert not check({"type": "not_contains", "value": "「全額」返金"}, "**「全額」**返金します").passed


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "not_contains", "value": "**"},
        {"type": "regex", "value": "^[^*]*$"},
        {"type": "regex", "value": r"^(?!.*\*\*)"},
    ],
)
def test_markup_itself_can_be_forbidden(settings):
    assert not check(settings, "a **full** refund").passed
    assert check(settings, "a full refund").passed


def test_markup_itself_can_be_required():
    assert check({"type": "equals", "value": "__init__"}, "`__init__`").passed
    assert not check({"type": "equals", "value": "__init__"}, "init").passed


@pytest.mark.parametrize(
    "text",
    ["2*3*4", "2**3 + 4**2", "> 5", "a_b_c", "List<int>", "1. a\n2. b\n\n[c]", "<answer>\n4\n</answer>"],
)
def test_what_only_looks_like_markup_stays(text):
    assert without_markup(text) == text


@pytest.mark.parametrize(
    "answer", ["**Answer:** B", "**Answer: B**", "Answer: `B`", "Answer: A\n\n*Answer*: B"]
)
@pytest.mark.parametrize("pattern", [r"Answer: (\w)", "Answer:(.*)"])
def test_extract_sees_through_markup(pattern, answer):
    assert check({"type": "equals", "value": "B", "extract": pattern}, answer).passed
    assert not check({"type": "equals", "value": "A", "extract": pattern}, answer).passed


def test_extract_keeps_the_text_as_written():
    answer = '**Here:**\n```json\n{"a": "\\"*b*\\""}\n```'
    assert check({"type": "json_schema", "extract": r"(?s)```json(.*)```"}, answer).passed
    assert check({"type": "json_schema", "extract": r"(\{.*\})"}, answer.replace("`", "")).passed


@pytest.mark.parametrize(
    ("answer", "pattern"),
    [
        ("[_my_faq.md_]", None),
        (r"[my\_faq.md]", None),
        (r"\[1\]", None),
        ("[**Source:** my_faq.md]", None),
        ('[the FAQ](my_faq.md "FAQ")', None),
        ("[__init__.py]", None),
        ("**Source:** `my_faq.md`", r"Source: (\S+)"),
        ("Source: __init__.py", r"Source: (\S+)"),
    ],
)
def test_a_citation_may_have_markup(answer, pattern):
    context = (Passage("my_faq.md", "text"), Passage("__init__.py", "code"))
    assert check({"type": "citations", "pattern": pattern}, Answer(answer, context)).passed
