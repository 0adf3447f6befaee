"""A project's suites from Python, and DataFrames in and out."""

import asyncio

import numpy as np
import pandas as pd
import pytest

from eval_assets import Project, Store, run_suite
from eval_assets.core.errors import InputError
from eval_assets.scorers import token_f1
from eval_assets_tests.support.project import cases


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning")
def test_a_notebook_in_another_folder_makes_the_command_lines_run(project, tmp_path, monkeypatch):
    project.golden([*cases(2, vars={"plan": "pro"}, metadata={"owner": "sales"}), *cases([2])])
    project.configure(metrics={"status": {"checks": [{"type": "contains", "value": "item 1"}]}})
    opened = Project(".")
    monkeypatch.chdir(tmp_path)

    async def cell():
        return opened.run(case="c1"), opened.run("support", label="all")

    partial, run = asyncio.run(cell())
    assert (partial.partial, run.partial, run.score) == (True, False, 1)
    assert "3 of 3 cases passed" in repr(run)
    frame = run.to_pandas().set_index("id")
    assert frame.loc["c1", ["status", "score", "vars.plan", "metadata.owner"]].tolist() == [
        "pass",
        1,
        "pro",
        "sales",
    ]
    assert frame["metrics.status"].tolist() == [0, 1, 0]
    assert opened.sql("select total from runs order by time").total.tolist() == [1, 3]
    assert list(opened.sql("select score from runs where false").columns) == ["score"]
    with pytest.raises(InputError, match="nothing to run"):
        opened.run(case=frame.index[frame.status == "fail"])
    with pytest.raises(InputError, match=r"No evals\.yaml"):
        Project(tmp_path)
    monkeypatch.chdir(project.path)
    assert (project.run()["run_id"], project.calls) == (run.run_id, (0, 0))


def test_a_failed_assertion_prints_the_gates_report(project, capsys, tmp_path, monkeypatch):
    project.branch("change")
    project.prompt("break 0-12")
    monkeypatch.chdir(tmp_path)
    verdict = Project(project.path).gate("support", base="main")
    assert (verdict.verdict, verdict.metrics["score"]["delta"]) == ("block", pytest.approx(-0.6))
    with pytest.raises(AssertionError):
        assert verdict.passed
    printed = capsys.readouterr().err
    assert verdict.reasons[0][:60] in printed and "No idea." in printed
    assert (verdict.to_pandas().status == "fail").sum() == 12


def test_a_path_a_frame_and_a_list_are_the_same_dataset(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text(
        'id,input,expected,tags,vars.n\n1,Two and two?,4,"sum, easy",3\n,,,,\n2,Two and three?,5,,\n'
    )
    listed = [
        {"id": "1", "input": "Two and two?", "expected": "4", "tags": ["sum", "easy"], "vars": {"n": 3}},
        {"id": "2", "input": "Two and three?", "expected": "5"},
    ]
    nested = pd.DataFrame(listed).assign(expected=[np.array(["4"]), np.array(["5"])]).set_index("id")

    def cases_of(dataset):
        report = run_suite("sums", dataset, lambda question: "4", token_f1, Store.in_memory())
        assert report.to_pandas().score.tolist() == [1, 0]
        return [sample.case for sample in report.samples]

    assert cases_of(listed) == cases_of(str(path)) == cases_of(pd.read_csv(path)) == cases_of(nested)
    with pytest.raises(InputError, match=r"missing\.csv"):
        cases_of(tmp_path / "missing.csv")
