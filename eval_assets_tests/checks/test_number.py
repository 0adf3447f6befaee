import pytest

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
    "It takes 30 days [1].": "30",
    "It is 0 [1, 2][3]. Sources: [4]": "0",
    "2 + 3 is [5]": "5",
    "[5]": "5",
    "−5": "-5",
    "a loss of -$5": "-5",
    "温度是-5度": "-5",
    "10-15 days": "15",
    "10%–15%": "15",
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
