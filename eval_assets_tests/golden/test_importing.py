import pytest

from eval_assets.checks import parse_check
from eval_assets.core.answers import Answer
from eval_assets.datasets.golden_files import read_golden
from eval_assets_tests.support.project import GOLDEN


def imported(project, file):
    out = project.path / "out.jsonl"
    report = project.cli("golden", "import", file, "--out", out, "--json").json
    assert project.cli("golden", "import", file, "--out", out, "--json").json["added"] == []
    return report, read_golden(out, "out").cases


def passes(case, text):
    return all(parse_check(check).evaluate(case, Answer(text)).passed for check in case.checks)


@pytest.mark.parametrize(
    ("kind", "value", "good", "bad"),
    [
        ("equals", "Paris", "Paris", "paris"),
        ("not-equals", "Paris", "paris", "Paris"),
        ("equals", {"a": 1}, '{ "a": 1 }', '{"a": 2}'),
        ("contains", "valid", "invalid", "Valid"),
        ("icontains", "{{city}}", "ROME", "{{city}}"),
        ("not-contains", 5, "six", "15"),
        ("contains-any", ["a", "b"], "b", "c"),
        ("icontains-all", "a, b", "B A", "a"),
        ("not-contains-all", ["a", "b"], "a", "b\na"),
        ("not-icontains-any", ["a", "b"], "c", "B"),
        ("starts-with", "Hi.", "Hi. You", "Oh Hi."),
        ("regex", r"^\d+$", "12", "12\n"),
        ("not-regex", "a|b", "c", "c\nb"),
        ("is-json", None, "[1]", "[1"),
    ],
)
def test_an_assertion_keeps_its_meaning(project, kind, value, good, bad):
    tests = [{"vars": {"city": "Rome"}, "assert": [{"type": kind, "value": value}]}]
    report, [case] = imported(project, project.write_yaml("tests.yaml", tests))
    assert (report["not_carried"], passes(case, good), passes(case, bad)) == ([], True, False)


def test_a_configuration_brings_its_defaults_and_tables_and_lists_its_losses(project):
    project.write("t.csv", "question,__expected1,__expected2\nSum?,Total: 5,llm-rubric: is kind\n")
    default = {"assert": [{"type": "not-icontains", "value": "sorry"}]}
    tests = ["file://t.csv", {"vars": {"q": ["a", "b"]}}, "file://../outside.csv"]
    report, found = imported(project, project.write_yaml("p.yaml", {"defaultTest": default, "tests": tests}))
    assert [case.input for case in found] == ["Sum?", "a", "b"]
    assert [passes(found[0], "Total: 5"), passes(found[0], "5"), passes(found[1], "Sorry")] == [
        True,
        False,
        False,
    ]
    rubric, outside = report["not_carried"]
    assert (rubric["case"], rubric["line"]) == (found[0].id, 2)
    assert "llm-rubric" in rubric["what"] and "outside.csv" in outside["what"]


@pytest.mark.parametrize(
    ("tool", "row"),
    [
        ("openai-evals", {"input": [{"role": "user", "content": "Q"}], "ideal": ["A"]}),
        ("deepeval", {"input": "Q", "expectedOutput": "A", "retrievalContext": None}),
        ("inspect", {"id": 1, "input": "Q", "target": "A"}),
        ("langfuse", {"input": {"question": "Q"}, "expectedOutput": "A", "status": "ACTIVE"}),
    ],
)
def test_each_format_is_detected(project, tool, row):
    report, [case] = imported(project, project.write_jsonl("in.jsonl", [row]))
    assert (report["format"], case.question, case.expected) == (tool, "Q", ("A",))


def test_a_choice_must_be_picked_not_just_mentioned(project):
    row = {"input": "Capital?", "choices": ["Paris", "Rome"], "target": "A"}
    _, [case] = imported(project, project.write_jsonl("in.jsonl", [row]))
    assert "B) Rome" in case.input
    answers = ("A", "ANSWER: A", "A) Paris", "B", "A city: Rome")
    assert [passes(case, text) for text in answers] == [True, True, True, False, False]


def test_archived_and_unscorable_items_stay_out_of_a_suite(project):
    project.configure(judge=None)
    rows = [
        {"id": "c1", "input": "new", "expectedOutput": "A", "status": "ACTIVE"},
        {"id": "old", "input": "old", "expectedOutput": "A", "status": "ARCHIVED"},
        {"id": "bare", "input": "bare", "status": "ACTIVE"},
    ]
    out = project.cli("golden", "import", project.write_jsonl("in.jsonl", rows)).out
    assert "archived" in out and "cannot be scored" in out
    assert [case.input for case in read_golden(project.path / GOLDEN, GOLDEN).cases[20:]] == ["new"]


def test_a_file_with_the_fields_of_two_tools_asks_for_its_format(project):
    file = project.write_jsonl("in.jsonl", [{"input": "Q", "ideal": "A", "target": "B"}])
    outcome = project.cli("golden", "import", file)
    assert outcome.code == 2 and "--from" in outcome.err
