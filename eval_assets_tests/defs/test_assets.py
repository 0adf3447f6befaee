import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

import eval_assets
from eval_assets.definitions import defs
from eval_assets.defs.instance import open_instance
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import RUBRIC, cases, help_desk, number_of

CHAIN = ["golden_set", "generations", "check_results", "judgments", "run_results"]


@pytest.fixture
def instance(project):
    with open_instance(project.path / ".evals") as opened:
        yield opened


def latest(instance, asset):
    return instance.get_latest_materialization_event(dg.AssetKey(asset)).asset_materialization


def launch(instance, partition, assets=None):
    selection = assets and [dg.AssetKey(asset) for asset in assets]
    job = defs.resolve_job_def("evaluate")
    return job.execute_in_process(
        instance=instance, partition_key=partition, asset_selection=selection, raise_on_error=False
    )


def failure_of(result):
    return result.get_step_failure_events()[0].event_specific_data.error.message


def test_the_definitions_load_and_form_one_chain():
    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    for parent, child in itertools.pairwise(CHAIN):
        assert dg.AssetKey(parent) in graph.get(dg.AssetKey(child)).parent_keys


def test_a_command_line_run_shows_in_dagster_with_telemetry_off(project, instance):
    project.prompt("break 0-5")
    made = project.run()
    assert {latest(instance, asset).partition for asset in CHAIN} == {f"support-{made['run_id']}"}
    assert latest(instance, "run_results").metadata["score"].value == 0.75
    assert latest(instance, "judgments").metadata["calls made"].value == 15
    assert not instance.telemetry_enabled


def test_a_new_rubric_changes_only_the_data_versions_after_it(project, instance):
    def versions():
        project.run()
        return {asset: latest(instance, asset).tags["dagster/data_version"] for asset in CHAIN}

    before = versions()
    project.write(RUBRIC, "Another rubric.")
    assert [asset for asset, version in versions().items() if version != before[asset]] == CHAIN[3:]


def test_the_job_for_the_working_tree_makes_a_new_run(project, instance):
    assert defs.resolve_job_def("run_working_tree").execute_in_process(instance=instance).success
    assert project.sql("select score from runs") == [{"score": 1}]


def test_a_failed_asset_check_names_the_cases(project, instance):
    project.server.reply = lambda r: (
        Reply(status=400, error="Too long.") if number_of(r) == 3 else help_desk(r)
    )
    result = launch(instance, f"support-{project.run()['run_id']}")
    failed = {
        c.check_name: c.metadata["offenders"].value
        for c in result.get_asset_check_evaluations()
        if not c.passed and c.severity == dg.AssetCheckSeverity.ERROR
    }
    assert failed["every_case_answered"] == failed["no_case_in_error"] == ["c3"]


def test_the_golden_set_warns_of_its_flaws_and_lists_its_feedback(project, instance):
    promoted = {"id": "again", "input": "question 1?", "expected": "item", "metadata": {"feedback_id": "f7"}}
    project.golden([*cases(3), {**promoted, "bucket": "replay"}])
    project.prompt("When in doubt, say item 2.")
    result = launch(instance, f"support-{project.run()['run_id']}", ["golden_set"])
    [check] = [c for c in result.get_asset_check_evaluations() if c.check_name == "well_formed"]
    assert (result.success, check.passed, check.severity) == (True, False, dg.AssetCheckSeverity.WARN)
    assert {name: found.value for name, found in check.metadata.items()} == {
        "empty_buckets": ["adversarial", "edge"],
        "duplicates": [["c1", "again"]],
        "answers_in_prompt": ["c2"],
    }
    [link] = latest(instance, "golden_set").metadata["from feedback"].value
    assert (link["id"], link["feedback_id"]) == ("again", "f7")


def test_a_partition_added_by_hand_gets_a_clear_message(project, instance):
    instance.add_dynamic_partitions("tuples", ["mine"])
    assert "stands for no version tuple" in failure_of(launch(instance, "mine"))


def test_a_late_asset_launched_alone_says_what_to_run_first(project, instance):
    project.model("grader", api_key_env="UNSET_KEY")
    assert project.cli("run").code == 2
    [partition] = instance.get_dynamic_partitions("tuples")
    assert "Materialize `generations` first" in failure_of(launch(instance, partition, ["run_results"]))


def test_an_old_partition_is_derived_from_the_store_not_from_todays_files(project, instance):
    old = project.run()
    project.prompt("break 0-20")
    project.server.reset()
    assert launch(instance, f"support-{old['run_id']}").success
    assert (latest(instance, "run_results").metadata["score"].value, project.calls) == (1, (0, 0))


def test_dagster_loads_the_workspace_file(project):
    workspace = Path(eval_assets.__file__).parents[1] / "workspace.yaml"
    command = [sys.executable, "-m", "dagster", "definitions", "validate", "-w", workspace]
    (home := project.path / "home").mkdir()
    shutil.copy(workspace.with_name("dagster.yaml"), home)
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "DAGSTER_HOME": home})
    assert done.returncode == 0, done.stdout + done.stderr
