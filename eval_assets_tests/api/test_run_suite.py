import asyncio
import functools
import subprocess
import sys
import threading
from dataclasses import dataclass

import pytest

from eval_assets import Store, run_suite
from eval_assets.checks.scorers import token_f1
from eval_assets.core.errors import InputError
from eval_assets.scorers import llm_judge
from eval_assets_tests.support.project import cases


def right(question):
    return question.replace("question", "item")


def wrong_below(number):
    return lambda question: "no" if int(question.split()[1]) < number else right(question)


@pytest.fixture
def store():
    return Store.in_memory()


def scored(store, agent, dataset=None, **options):
    return run_suite("qa", dataset=dataset or cases(30), agent=agent, scorer=token_f1, store=store, **options)


def test_a_run_is_compared_with_the_first_complete_one_until_one_is_pinned(store):
    seen = []
    first = scored(
        store, right, on_sample=lambda done, total, sample: seen.append((done, total, sample.score))
    )
    assert (first.passed, first.average_score, first.regression_delta, first.baseline_score) == (
        True,
        1,
        None,
        None,
    )
    assert seen == [(done, 30, 1) for done in range(1, 31)]

    worse = scored(store, wrong_below(15), set_baseline=True)
    assert (worse.verdict, worse.passed_count, worse.total_count, worse.regression_delta) == (
        "block",
        15,
        30,
        -0.5,
    )
    assert [sample.output for sample in worse.samples[14:16]] == ["no", "item 15"]

    again = scored(store, wrong_below(15))
    assert (again.passed, again.baseline_score) == (True, 0.5)
    runs = store.runs("qa", limit=2)
    assert [(run.run_id, run.is_baseline) for run in runs] == [(again.run_id, False), (worse.run_id, True)]


def test_answers_are_reused_only_under_a_version(tmp_path):
    asked = []

    def agent(question):
        asked.append(question)
        return right(question)

    for version, total in [(None, 30), (None, 60), ("1", 90), ("1", 90), ("2", 120)]:
        scored(Store(tmp_path), agent, version=version)
        assert len(asked) == total


def test_an_agent_that_raises_is_undecided_and_is_never_pinned(store):
    report = scored(store, lambda question: 1 / 0, set_baseline=True)
    assert (report.verdict, report.passed, report.average_score) == ("undecided", False, None)
    assert "ZeroDivisionError" in report.reasons[0]
    assert scored(store, right).baseline_score is None


def test_async_functions_work_inside_a_running_loop(store):
    async def agent(question):
        return right(question)

    async def scorer(input, expected, actual):
        return 0.7

    async def notebook():
        return run_suite("qa", cases(3), agent, scorer, store)

    assert asyncio.run(notebook()).average_score == pytest.approx(0.7)


def test_a_grown_dataset_is_compared_on_the_cases_in_common_and_a_shrunk_one_does_not_pass(store):
    scored(store, right, cases(range(10, 40)))
    grown = scored(store, wrong_below(10), cases(40))
    assert (grown.verdict, grown.average_score, grown.regression_delta) == ("pass", 0.75, 0)
    assert scored(store, wrong_below(20), cases(range(20, 40))).verdict == "review"


def test_a_bad_dataset_is_refused_before_any_call(store):
    with pytest.raises(InputError, match="case 2"):
        scored(store, pytest.fail, [*cases(1), *cases(1)])


def test_five_cases_that_fall_by_13_points_go_to_review_and_the_report_says_so(store):
    for score in (0.93, 0.8):
        report = run_suite("qa", cases(5), right, lambda *arguments, score=score: score, store)
    assert (report.verdict, report.passed) == ("review", False)
    assert str(report).splitlines()[:2] == ["qa: waits for review", "80.0 points; 5 of 5 cases passed."]
    assert "difference -13.0" in repr(report)


def test_another_scorer_does_not_pass_until_it_is_pinned(store):
    scored(store, right)
    assert not run_suite("qa", cases(30), wrong_below(30), lambda *arguments: 1, store).passed
    assert run_suite("qa", cases(30), right, lambda *arguments: 1, store, set_baseline=True).passed


def defined(source):
    """The function `score` of a source, as a notebook's cell would define it."""
    exec(source, names := {})
    return names["score"]


def at_least(floor, input, expected, actual):
    return max(floor, expected == actual)


def closing_over(floor):
    return lambda *arguments: at_least(floor, *arguments)


@dataclass
class AtLeast:
    floor: int

    def __call__(self, input, expected, actual):
        return at_least(self.floor, input, expected, actual)


SCORE = "def score(input, expected, actual):\n    return max({}, expected == actual)\n"
SCORERS = {
    "lambda": lambda floor: (lambda i, e, a: 1) if floor else (lambda i, e, a: e == a),
    "edited": lambda floor: defined(SCORE.format(floor)),
    "global": lambda floor: defined(f"FLOOR = {floor}\n" + SCORE.format("FLOOR")),
    "helper": lambda floor: defined(f"def floor():\n    return {floor}\n" + SCORE.format("floor()")),
    "closure": closing_over,
    "cached": lambda floor: functools.cache(closing_over(floor)),
    "partial": lambda floor: functools.partial(at_least, floor),
    "object": AtLeast,
    "method": lambda floor: AtLeast(floor).__call__,
}


@pytest.mark.parametrize("scorer_with", SCORERS.values(), ids=SCORERS)
def test_a_lenient_scorer_under_the_same_name_does_not_pass_a_broken_agent(store, scorer_with):
    def verdict(agent, floor):
        return run_suite("qa", cases(20), agent, scorer_with(floor), store).verdict

    verdicts = [verdict(right, 0), verdict(right, 0), verdict(wrong_below(20), 1)]
    assert verdicts == ["pass", "pass", "review"]


def test_a_stricter_scorer_is_not_blamed_on_the_agent(store):
    run_suite("qa", cases(20), wrong_below(15), closing_over(1), store)
    assert run_suite("qa", cases(20), wrong_below(15), closing_over(0), store).verdict == "review"


def test_a_scorer_is_known_again_in_another_process_after_a_comment(tmp_path):
    script = """
import json, re
from eval_assets import Store, run_suite
from eval_assets.scorers import token_f1

WORD, NOISE = re.compile(r"\\w+"), {"a", "an", "the", "of", "is"}

def score(input, expected, actual):
    return token_f1(input, expected, json.dumps([w for w in WORD.findall(actual) if w not in NOISE]))

report = run_suite("qa", [{"input": "Paris", "expected": "Paris"}], lambda text: text, score, Store("kept"))
print(report.verdict, report.baseline_score)
"""
    said = [
        subprocess.check_output([sys.executable, "-c", start + script], cwd=tmp_path, text=True).strip()
        for start in ("", "# A comment.\n")
    ]
    assert said == ["pass None", "pass 1.0"]


def test_a_scorer_that_cannot_be_read_needs_a_version(store):
    lock = threading.Lock()

    def scorer(input, expected, actual):
        with lock:
            return expected == actual

    def report(**options):
        return run_suite("qa", cases(20), right, scorer, store, **options)

    report()
    assert "Give it a `scorer_version`" in report().reasons[0]
    report(scorer_version="1", set_baseline=True)
    assert [report(scorer_version=version).verdict for version in "12"] == ["pass", "review"]


@pytest.mark.parametrize("set_baseline", [False, True])
def test_an_undecided_run_is_no_baseline(store, set_baseline):
    first = scored(store, wrong_below(30), set_baseline=set_baseline)
    later = [scored(store, agent).verdict for agent in (right, wrong_below(28))]
    assert [first.verdict, *later] == ["undecided", "pass", "block"]


def test_a_judge_reads_the_rubric_file_that_a_text_names(server, tmp_path):
    (tmp_path / "our rubric").write_text("The answer is polite.")
    llm_judge("grader-1", str(tmp_path / "our rubric"), base_url=server.url)("q", None, "Gladly.")
    assert "The answer is polite." in server.requests[-1].text
    with pytest.raises(InputError, match=r"missing\.md"):
        llm_judge("grader-1", "rubrics/missing.md", base_url=server.url)


def test_a_judge_is_a_scorer(store, server):
    judge = llm_judge("grader-1", "The answer is polite.", base_url=server.url)
    assert (judge("q", None, "Gladly."), judge("q", None, "How rude.")) == (1, 0)
    server.reset()
    for _ in range(2):
        assert run_suite("qa", cases(10), right, judge, store, version="1").average_score == 1
    assert server.calls() == 10
    report = run_suite("qa", cases(10), lambda question: "rude", judge, store)
    assert report.verdict == "block"
    assert "uncalibrated" in str(report)
    with pytest.raises(InputError, match="model under test"):
        run_suite("qa", cases(10), right, judge, store, models=["grader-1"])
