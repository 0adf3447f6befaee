from concurrent.futures import ThreadPoolExecutor

import pytest

from eval_assets.checks import expressions, parse_check
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets_tests.support.checking import check

# What is expected, then answers that equal it and answers that do not.
ANSWERS = {
    r"3\sqrt{2}": (
        [r"So $\sqrt{18}$.", "3*sqrt(2)", "It is **3√2** cm.", r"The answer is \(3\sqrt2\), as $x > 0$."],
        [r"7\sqrt{2}", "3", "I do not know.", r"\boxed{3\sqrt{2}} is wrong, so \boxed{5}"],
    ),
    "(1, 4)": ([r"\boxed{\left(1,4\right)}", "The point is (1, 4)."], ["(9, 4)", "(4, 1)", "4"]),
    "(x+1)^2": (["x^2 + 2x + 1", "x**2 + 2*x + 1", "We get x² + 2x + 1."], ["x^2 + 1", "1"]),
    r"\frac{1}{3}": (["2/6", "0.333333", "$$\n\\dfrac13\n$$"], ["0.33", "3"]),
    "2.5": ([r"2\frac{1}{2}", "x = 5/2", "2 1/2", "25e-1"], ["1", "2.5 or 3", r"\boxed{3} or \boxed{2.5}"]),
    "0.0000001": (["10^{-7}"], ["0.0000002", "0"]),
    "2^{-2004}": (["4^{-1002}"], ["2^{-2006}"]),
    "10080": ([r"10,\!080", "There are 10,080 ways."], ["80"]),
    "7": (
        ["3 + 4 = 7", "**Answer:** 7"],
        [r"The answer is 7\sqrt{2}", "7π", "7x", "7 million", "3 4", "- 7"],
    ),
    r"\frac{\pi}{2}": (["pi/2", "π/2"], ["2"]),
    r"\{1, 2\}": (["x = 2 or x = 1", "$2$ and $1$"], ["2"]),
    r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}": (
        [r"\begin{bmatrix} 1 \\ 4/2 \end{bmatrix}"],
        [r"\begin{pmatrix} 2 \\ 1 \end{pmatrix}"],
    ),
}


@pytest.mark.parametrize(
    ("expected", "answer", "passed"),
    [
        (expected, answer, answer in right)
        for expected, (right, wrong) in ANSWERS.items()
        for answer in right + wrong
    ],
)
def test_expressions_are_compared_as_mathematics(expected, answer, passed):
    assert check({"type": "math"}, answer, expected=(expected,)).passed is passed


@pytest.mark.parametrize("expected", [r"\frac{1}{", "no idea", "3 apples, then 4 pears"])
def test_an_expected_that_is_not_mathematics_is_refused(expected):
    assert "cannot read" in parse_check({"type": "math"}).problem(Case("1", "q", expected=(expected,)))


@pytest.mark.parametrize("form", ["%s", r"\boxed{%s}", r"\boxed{\begin{pmatrix}\text{%s}\end{pmatrix}^T}"])
def test_an_answer_is_never_run_as_code(tmp_path, form):
    assert not check({"type": "math", "value": 1}, form % f"open('{tmp_path}/made','w')").passed
    assert not list(tmp_path.iterdir())


def test_endless_algebra_is_an_error_on_any_thread_and_the_next_answer_is_checked(monkeypatch):
    monkeypatch.setattr(expressions, "TIME_LIMIT_SECONDS", 1)
    monkeypatch.setattr(expressions, "_WORKER", expressions._Worker())
    with ThreadPoolExecutor(1) as thread, pytest.raises(CallFailed, match="did not finish"):
        thread.submit(check, {"type": "math", "value": 1}, "9^{9^{9^{9}}}").result()
    assert check({"type": "math", "value": 1}, "3 - 2").passed


def test_number_refuses_an_expression_before_any_call_and_math_scores_it(project):
    project.golden([{"id": "root", "input": "question 1", "expected": r"\sqrt{1}"}])
    project.configure(checks=[{"type": "number"}], judge=None)
    refused = project.cli("run")
    assert "{type: math}" in refused.err
    assert project.calls == (0, 0)
    project.configure(checks=[{"type": "math", "extract": r"item (\d+)"}])
    assert [case["status"] for case in project.run()["cases"]] == ["pass"]
