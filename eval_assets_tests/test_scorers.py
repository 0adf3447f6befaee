import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eval_assets.checks.scorers import exact_match, rouge_l, token_f1

every_scorer = pytest.mark.parametrize("scorer", [exact_match, token_f1, rouge_l])


@every_scorer
@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ("Paris", "“paris.”"),
        (["London", "Paris"], "Paris"),
        ("退货期限是三十天", "退货期限是三十天。"),
        ("1321 年", "1321年"),
        ("1,000", "$1000"),
        ("A", "(a)"),
        (">", ">"),
        ([], ""),
    ],
)
def test_the_same_answer_scores_one(scorer, expected, actual):
    assert scorer("q", expected, actual) == 1


@every_scorer
@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ("A", ""),
        ("A", "the"),
        ("A", "B"),
        ("-5", "5"),
        ("3.5", "35"),
        ("1/2", "12"),
        ("C++", "C#"),
        (">", "<"),
        ([], "Paris"),
    ],
)
def test_a_different_answer_scores_zero(scorer, expected, actual):
    assert scorer("q", expected, actual) == 0


@pytest.mark.parametrize("scorer", [token_f1, rouge_l])
@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ("退货期限是三十天", "三十天"),
        ("ทะเลญี่ปุ่น", "ญี่ปุ่น"),
        ("とうきょうです", "とうきょう"),
        ("vitamin A", "vitamin"),
    ],
)
def test_a_partial_answer_scores_in_between(scorer, expected, actual):
    assert 0 < scorer("q", expected, actual) < 1


def test_token_f1_ignores_articles_and_order_and_counts_repeats_once():
    assert token_f1("q", "the red fox", "a fox, red") == 1
    assert token_f1("q", "red fox", "red red") == 0.5
    assert exact_match("q", "red fox", "fox red") == 0


words = st.lists(st.sampled_from("wxyz"), min_size=1, max_size=12)


@settings(derandomize=True, deadline=None, database=None)
@given(words, words)
def test_rouge_l_agrees_with_the_textbook_table(first, second):
    table = [[0] * (len(second) + 1) for _ in range(len(first) + 1)]
    for i, left in enumerate(first):
        for j, right in enumerate(second):
            table[i + 1][j + 1] = table[i][j] + 1 if left == right else max(table[i][j + 1], table[i + 1][j])
    assert rouge_l("q", " ".join(first), " ".join(second)) == 2 * table[-1][-1] / (len(first) + len(second))
