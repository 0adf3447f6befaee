import pytest

from eval_assets.checks import parse_check
from eval_assets.core.cases import Case
from eval_assets_tests.support.checking import check

NUMBERS = {
    "3 + 4 = 7.": "7",
    "$1,234.50": "1234.5",
    "1.234,50 €": "1234.5",
    "1\u202f234": "1234",
    "₹1,00,000": "100000",
    "3,5 kg": "3.5",
    "0,125": "0.125",
    "1,2,3": "3",
    r"2\frac{1}{2}": "2.5",
    r"$-2 \dfrac12$": "-2.5",
    r"\frac34": "0.75",
    r"10,\!080": "10080",
    r"\(10\,080\)": "10080",
    r"\boxed{1.5 \text{ million}}": "1500000",
    r"90^\circ": "90",
    "3万": "30000",
    "3万5": "35000",
    "1億2000万円": "120000000",
    "2千5百万": "25000000",
    "3만 5000원": "35000",
    "5千克": "5",
    "2,5 млн рублей": "2500000",
    "5 लाख": "500000",
    "3 करोड़": "30000000",
    "٣ ملايين": "3000000",
    "2 mil millones": "2000000000",
    "2 million 500 thousand": "2500000",
    "5 million 3 years ago": "3",
    "$5M": "5000000",
    "5m": "5",
    "**1.5** million": "1500000",
    "-**5**": "-5",
    "__42__": "42",
    "42.": "42",
    "[30 days](https://shop.example/faq/12)": "30",
    "30 days [1](https://shop.example/faq/12)": "30",
    "x = 2*3*4 = 24": "24",
    "3x faster": "3",
    "$15/hour (or so, I think)": "15",
    "(in all, 12)": "12",
    "It takes 30 days [1].": "30",
    "It is 0 [1, 2][3]. Sources: [4]": "0",
    "2 + 3 is [5]": "5",
    "[5]": "5",
    "−5": "-5",
    "a loss of -$5": "-5",
    "温度是-5度": "-5",
    "It rose from 10 to 15.": "15",
    "Returns are taken for up to 30 days.": "30",
    "It is not 4 but 5.": "5",
    "It is spread over 5 days.": "5",
    "2 + 3 -> 5": "5",
    "2 + 3 = <<2+3=5>>5": "5",
    "<answer>5</answer>": "5",
    "- 5 apples": "5",
    "COVID-19": "19",
    "about .5": "0.5",
    "Done.5": "5",
    "1/2": "0.5",
    "1½": "1.5",
    "3/4/2024": "2024",
    r"\boxed{\frac{3}{4}}": "0.75",
    r"\$1{,}000": "1000",
    "1e3": "1000",
    "1.8 million": "1800000",
    "25 m2": "25",
    "25 cm^2": "25",
    "USD25": "25",
    "٤٢": "42",
    "123456789012345678901234567890": "123456789012345678901234567890",
}


@pytest.mark.parametrize(("answer", "number"), NUMBERS.items())
def test_the_last_number_is_read_as_a_person_would(answer, number):
    assert check({"type": "number"}, answer, expected=(number,)).passed
    wrong = check({"type": "number", "value": 99}, answer)
    assert not wrong.passed
    assert f"the last number is {number}" in wrong.reason


@pytest.mark.parametrize(
    ("answer", "fragment"),
    [
        *(
            (text, 2)
            for text in (r"7\sqrt{2}", "7√2", "sqrt(2)", r"\frac{\pi}{2}", "x/2", "x^2", "1 + 2", "x - 2")
        ),
        *(
            (text, 2)
            for text in (r"2\pi", "2π", "2x", "2 + i", "2^n", "2²", r"\frac{2}{x}", r"\log 2", "3:2")
        ),
        *((text, 4) for text in ("(9, 4)", r"\left[1, 4\right)", r"\{1, 4\}", "(4, y)", "2*3*4", "2^{4}")),
        ("(9,4)", 9.4),
        ("2*3*4", 234),
        ("3万", 3),
        ("5k", 5),
        (r"\sqrt[3]{8}", 8),
        ("1 < x < 4", 4),
    ],
)
def test_a_part_of_an_expression_is_not_the_answer(answer, fragment):
    assert not check({"type": "number", "value": fragment}, answer).passed


@pytest.mark.parametrize(
    "expected", [r"3\sqrt{2}", "(1, 4)", "(1,4)", r"2\pi", "x^2", "10-15", "x > 3", "2 or 3"]
)
def test_an_expected_that_is_not_one_number_is_refused(expected):
    assert "{type: math}" in parse_check({"type": "number"}).problem(Case("1", "q", expected=(expected,)))


@pytest.mark.parametrize("expected", ["18 eggs", "$18.00", "x = 18", "9 * 2 = <<9*2=18>>18\n#### 18"])
def test_an_expected_number_may_have_words_around_it(expected):
    assert check({"type": "number"}, "It is 18.", expected=(expected,)).passed


def test_long_numbers_are_not_rounded_into_agreement():
    assert not check({"type": "number", "value": "9007199254740993"}, "9007199254740992").passed


def test_tolerance_includes_its_edge():
    settings = {"type": "number", "value": 1, "tolerance": 0.1}
    assert check(settings, "1.1").passed
    assert not check(settings, "1.11").passed


def test_an_answer_without_a_number_fails():
    result = check({"type": "number", "value": 0}, "none")
    assert not result.passed
    assert "no number" in result.reason


@pytest.mark.parametrize("kind", ["number", "math"])
@pytest.mark.parametrize(
    "answer",
    [
        *("10-15", "10–15 days", "10%–15%", "$10-$15", "Between 10 and 15.", "From 10 to 15.", "14 or 15"),
        *("It is not 15.", "It isn't **15**.", "It cannot be $15$.", r"It is not $\boxed{15}$.", "不是15"),
        *("greater than 15", "The answer is less than 15.", "At least 15.", "Over 15.", "> 15", "15 or more"),
        *("15 is not the answer.", "The answer is 15 to 20."),
    ],
)
def test_a_denial_a_bound_or_a_range_is_not_the_number(kind, answer):
    assert not check({"type": kind, "value": 15}, answer).passed


def test_a_bound_passes_where_it_is_expected():
    assert check({"type": "number"}, "Use at least 8 letters.", expected=("At least 8",)).passed
