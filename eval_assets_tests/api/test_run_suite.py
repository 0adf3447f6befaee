import asyncio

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
