import json

import jsonschema
import pytest
import yaml

from eval_assets.cli.common import print_json
from eval_assets_tests.support.project import cases


def test_the_starter_runs_with_no_key_and_fits_its_schema(project, tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    assert project.cli("init").code == 0
    assert project.run()["counts"] == {"total": 6, "passed": 5, "failed": 1, "errors": 0}
    schema = json.loads((folder / "evals.schema.json").read_text())
    for configuration in (folder / "evals.yaml", project.path / "evals.yaml"):
        jsonschema.validate(yaml.safe_load(configuration.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"suites": {"a": {**project.suite, "chekcs": []}}}, schema)


def test_init_writes_into_the_folder_that_the_project_option_names(project, tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.setenv("EVAL_ASSETS_PROJECT", "")  # so that what -C sets is undone after the test
    assert project.cli("-C", folder, "init").code == 0
    assert (folder / "evals.yaml").exists() and not project.git("status", "--porcelain")


def test_init_leaves_a_project_as_it_is(project):
    project.cli("init")
    assert project.git("status", "--porcelain") == "?? evals.schema.json"


def test_the_report_shows_the_interval_buckets_worst_cases_calls_and_cost(project):
    project.golden([*cases(15), *cases(range(15, 20), bucket="edge")])
    project.prompt("break 15-17")
    report = " ".join(project.cli("run").out.split())
    assert "support: 90.0 points (95% interval 68.7 to 98.4)" in report
    assert "edge 60.0 3 2 0" in report
    assert "c15 fail question 15 answer: No idea." in report
    assert "generation 20 made, 0 reused; judge 18 made, 0 reused" in report
    assert "$0.0085 now" in report


def test_an_answer_cannot_drive_the_terminal(project):
    project.server.reply = lambda request: "[red]no[/bold]\x1b[2J\n::error::x"
    report = project.cli("run").out
    assert "[red]no[/bold]" in report and "\x1b" not in report and "::error" not in report


def test_run_takes_every_suite_and_history_asks_which(project):
    project.suites["other"] = {**project.suite, "checks": [{"type": "equals"}]}
    project.configure()
    assert [(s["suite"], s["score"]) for s in project.cli("run", "--json").json["suites"]] == [
        ("support", 1),
        ("other", 0),
    ]
    assert project.cli("history").code == project.cli("run", "third").code == 2
    assert [run["score"] for run in project.cli("history", "other", "--json").json["runs"]] == [0]


def test_history_is_newest_first(project):
    assert project.cli("history", "--json").json == {"runs": []}
    first = project.run()
    project.prompt("break 0-2")
    second = project.run()
    assert [run["run_id"] for run in project.cli("history", "--json").json["runs"]] == [
        second["run_id"],
        first["run_id"],
    ]


def test_a_command_works_from_a_subfolder(project, monkeypatch):
    monkeypatch.chdir(project.path / "golden")
    assert project.run()["score"] == 1


def test_replaying_an_unknown_run_is_bad_usage(project):
    outcome = project.cli("replay", "0123456789")
    assert outcome.code == 2 and "eval-assets history" in outcome.err


def test_json_output_is_one_document_even_when_user_code_prints(project):
    project.write("agent.py", "print('loading')\ndef answer(text):\n    print('thinking')\n    return text\n")
    project.configure(target={"python": "agent:answer"})
    out, _ = project.start("run", "--json").communicate()
    assert json.loads(out)["suites"][0]["counts"]["failed"] == 20


def test_a_long_document_is_printed_on_one_line_and_reads_back_whole(capsys):
    rows = [{"id": n, "output": "##[error] 退货 " * 40} for n in range(2050)]
    document = {"suites": [{"cases": rows, "none": [], "empty": {}, "by_k": {1: 0.5, 2: None}}, [[], "x"]]}
    print_json(document)
    printed = capsys.readouterr().out
    assert printed.count("\n") == 1 and "##[" not in printed
    assert json.loads(printed) == json.loads(json.dumps(document))
