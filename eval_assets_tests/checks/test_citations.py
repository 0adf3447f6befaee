import pytest

from eval_assets.core.answers import Answer, Passage
from eval_assets_tests.support.checking import check

SOURCES = ("billing/refunds.md", "billing/faq.md", "shipping/faq.md")


def cite(text, sources=SOURCES, **settings):
    context = tuple(Passage(source, "See https://shop.example/help") for source in sources)
    return check({"type": "citations", **settings}, Answer(text, context))


@pytest.mark.parametrize(
    "text",
    [
        "[billing/refunds.md]",
        "[Refunds]",
        "[Source: refunds.md]",
        "[2][1]",
        "[1-3]",
        "[billing/faq, refunds]",
        "[the policy](billing/refunds.md)",
        "[1], and see [help](https://shop.example/help)",
        "Use `items[0]` [^1]\n- [x] done",
    ],
)
def test_a_source_is_cited_by_path_name_or_position(text):
    assert cite(text, required=["refunds"]).passed


@pytest.mark.parametrize(
    ("text", "required", "reason"),
    [
        ("30 days", None, "cites no source"),
        ("[1] [made-up.md]", None, '"made-up.md" is cited but was not retrieved'),
        ("[4]", None, "not retrieved"),
        ("[0]", None, "not retrieved"),
        ("[1] [law](https://law.example)", None, "not retrieved"),
        ("[faq]", None, "could mean"),
        ("[2]", "refunds.md", "was retrieved, not cited"),
        ("[2]", "returns.md", 'required source "returns.md" was not retrieved'),
    ],
)
def test_a_failure_tells_retrieval_from_citing(text, required, reason):
    result = cite(text, required=required)
    assert not result.passed
    assert reason in result.reason


def test_a_citation_without_any_context_fails():
    assert not cite("[1]", sources=()).passed


def test_a_number_is_no_position_where_sources_are_numbered():
    assert cite("[17]", sources=("17", "42")).passed
    assert not cite("[1]", sources=("17", "42")).passed


def test_a_pattern_replaces_the_brackets():
    assert cite("[sic] (see refunds)", pattern=r"\(see (.+?)\)").passed
