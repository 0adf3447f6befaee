"""Scorers of sources and of meaning, and what a Python check or scorer is given."""

import pytest

from eval_assets import Store, run_suite
from eval_assets.checks.sources import SourceMatch
from eval_assets.scorers import context_recall
from eval_assets_tests.support.project import PROMPT, cases

BOTH = {"recall": {"scorer": "context_recall"}, "precision": {"scorer": "context_precision"}}


def retrieving(project, **settings):
    for name, text in {"faq.md": "question", "old/faq.md": "zebra", "old/Items.md": "question item"}.items():
        project.write(f"kb/{name}", text)
    project.configure(
        target={"model": "bot", "prompt": PROMPT, "retrieval": {"index": "kb"}}, judge=None, **settings
    )


@pytest.mark.parametrize(
    ("expected", "retrieved", "recall", "precision"),
    [
        (["a.md", "b.md"], ["a.md", "a.md", "c.md", "d.md"], 1 / 2, 1 / 3),
        (["./A.md", "a.md", "b.md", "B.MD"], ["docs\\a.md#2"], 1 / 2, 1),
        (["a.md"], ["data.md"], 0, 0),
        (["old/a.md"], ["a.md"], 0, 0),
        (["a.md"], [], 0, 0),
        (["DC", "C", "Issue"], ["AC/DC", "C# (language)", "C#", "Issue #12"], 0, 0),
        (
            ["ac/dc", "C#", "doc7", "help/refunds"],
            ["AC/DC", "C#", "doc7#2", "https://a.example/help/refunds"],
            1,
            1,
        ),
        (["1", "a.md"], ["", "", "", "a.md"], 1 / 2, 1 / 4),
    ],
)
def test_each_source_counts_once_however_it_is_spelt(expected, retrieved, recall, precision):
    match = SourceMatch.of(expected, retrieved)
    assert (match.recall, match.precision) == (recall, precision)


def test_sources_added_to_a_case_are_scored_with_no_call(project):
    retrieving(project)
    project.golden(cases(3))
    project.run()
    project.commit()
    first, second, third = cases(3)
    project.golden(
        [
            first | {"expected_sources": "kb/faq.md; items.md"},
            second | {"expected_sources": ["old/faq.md", "faq.md"]},
            third,
        ]
    )
    project.configure(metrics=BOTH)
    run = project.run()
    assert project.calls == (0, 0)
    assert [(c["metrics"].get("recall"), c["metrics"].get("precision")) for c in run["cases"]] == [
        (1, 1),
        (0.5, 0.5),
        (None, None),
    ]
    rows = project.sql(
        f"select expected_sources from cases where run_id = '{run['run_id']}' order by case_id"
    )
    assert rows[0] == {"expected_sources": ["items.md", "kb/faq.md"]}
    assert project.cli("replay", run["run_id"], "--json").suite["metrics"] == run["metrics"]
    assert (
        '+ expected_sources: ["faq.md", "old/faq.md"]'
        in project.cli("golden", "diff", "support", "--base", "HEAD").out
    )


@pytest.mark.parametrize(
    ("sources", "said"),
    [([], "with `expected_sources`"), (["fqa.md"], "is no document"), (["new/faq.md"], "is no document")],
)
def test_a_case_whose_sources_can_never_be_found_is_refused_before_any_call(project, sources, said):
    retrieving(project, checks=None, scorer="context_recall")
    project.golden([{"input": "question 1", "expected_sources": sources}])
    assert said in project.cli("run").err
    assert project.calls == (0, 0)


def test_run_suite_scores_the_context_that_an_agent_returns():
    def agent(text):
        return {"output": "Yes.", "context": [{"source": "docs/a.md", "text": "A"}]}

    dataset = [{"input": "q", "expected_sources": ["a.md", "b.md"]}]
    report = run_suite(name="s", agent=agent, dataset=dataset, scorer=context_recall, store=Store.in_memory())
    assert report.average_score == 0.5
    assert "Not retrieved: b.md" in report.samples[0].reason


def test_a_function_that_asks_for_reuse_is_called_again_when_a_value_that_it_takes_changes(project, tmp_path):
    log = tmp_path / "called"
    project.write(
        "rules.py",
        f"def weigh(input, expected, actual, id, metadata, cost, latency):\n"
        f"    open({str(log)!r}, 'a').write('x')\n"
        f"    return metadata['weight'] * (id == 'c0' and cost > 0 and latency > 0)\n"
        "weigh.reuse_results = True\n",
    )
    project.configure(judge=None, scorer="rules:weigh")
    runs = []
    for weight, tag in ((0.25, "a"), (0.75, "a"), (0.75, "b")):
        project.golden(cases(1, metadata={"weight": weight}, tags=[tag]))
        runs.append(project.run())
    assert ([run["score"] for run in runs], log.read_text()) == ([0.25, 0.75, 0.75], "xx")
    project.write("rules.py", "")
    assert project.cli("replay", runs[0]["run_id"], "--json").suite["cases"] == runs[0]["cases"]


def test_embedding_similarity_sees_a_paraphrase_and_replays_with_no_model(project, monkeypatch):
    project.server.reply = lambda request: "You get your money back within a week."
    references = [
        "You get your money back within a week.",
        "Refunds take seven days.",
        "Our café serves soup.",
    ]
    project.golden([{"input": f"q{n}", "expected": text} for n, text in enumerate(references)])
    project.configure(judge=None, checks=None, scorer="embedding_similarity")
    run = project.run()
    same, close, far = (case["score"] for case in run["cases"])
    assert same == 1 > close > 0.5 > 0.2 > far >= 0
    assert project.calls == (3, 0)

    monkeypatch.setattr("eval_assets.providers.model_files.find_spec", lambda name: None)
    monkeypatch.setattr("eval_assets.providers.local._load", None)
    assert project.cli("replay", run["run_id"], "--json").suite["cases"] == run["cases"]
    project.prompt("Another prompt.")
    assert "`local` extra" in project.cli("run").err
    assert project.calls == (0, 0)


@pytest.mark.parametrize(("passage", "recall"), [("A", 0), ({"id": 1, "text": "A"}, 1)])
def test_a_passages_rank_is_not_its_source(passage, recall):
    def agent(text):
        return {"output": "Yes.", "context": [passage]}

    dataset = [{"input": "q", "expected_sources": [1]}]
    report = run_suite(name="s", agent=agent, dataset=dataset, scorer=context_recall, store=Store.in_memory())
    assert report.average_score == recall
