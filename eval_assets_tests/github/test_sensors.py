import os
import signal
import subprocess
import sys
import time
from collections import Counter

import dagster as dg

from eval_assets.definitions import defs
from eval_assets.defs.github import nightly_sample
from eval_assets.defs.series import STAGE, UNDER_WAY
from eval_assets.pipeline import steps
from eval_assets_tests.support.hosting import Sensor
from eval_assets_tests.support.lineage import (
    checks_of,
    execute,
    latest_results,
    launch_planned,
    out_of_sync,
    without_lineage,
)
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import help_desk

# The product's own definitions, with sensors that look more often.
QUICK_DEFINITIONS = """\
from eval_assets.defs import github, planning_jobs
for sensor in (github.pull_requests, github.default_branch, planning_jobs.planned_partitions):
    sensor._min_interval = 1
from eval_assets.definitions import defs
"""


class Daemon:
    def __init__(self, home, most_runs):
        self.home, self.log = home, home / "daemon.log"
        coordinator = {"max_concurrent_runs": most_runs, "dequeue_interval_seconds": 1}
        settings = {
            "telemetry": {"enabled": False},
            "run_coordinator": {"module": "dagster", "class": "QueuedRunCoordinator", "config": coordinator},
        }
        (home / "dagster.yaml").write_text(str(settings))
        (home / "quick.py").write_text(QUICK_DEFINITIONS)
        self.instance = dg.DagsterInstance.from_config(str(home))
        _ = self.instance.run_storage, self.instance.event_log_storage, self.instance.schedule_storage

    def __enter__(self):
        command = [
            os.path.join(os.path.dirname(sys.executable), "dagster-daemon"),
            "run",
            "-f",
            self.home / "quick.py",
        ]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        return self

    def __exit__(self, *exception):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def until(self, condition):
        give_up = time.monotonic() + 240
        while not condition():
            assert self._process.poll() is None and time.monotonic() < give_up, self.log.read_text()[-5000:]
            time.sleep(0.3)

    def runs(self):
        return self.instance.get_runs(dg.RunsFilter(job_name="gate_pull_request"))


def add_a_second_suite(hosting, project):
    project.write("other.md", "Be exact.")
    project.suites["other"] = project.suite | {"target": {"model": "bot", "prompt": "other.md"}}
    project.configure()
    hosting.push_main()


def test_under_a_daemon_a_newer_push_is_blocked_and_every_result_has_its_own_lineage(hosting, project, home):
    add_a_second_suite(hosting, project)
    project.server.reply = lambda request: Reply(help_desk(request), delay=600 * ("Stall" in request.text))
    stalled = hosting.push(1, "Stall")
    with Daemon(home, most_runs=3) as daemon:
        instance = daemon.instance
        daemon.until(lambda: any("Stall" in request.text for request in project.server.requests))
        harmful = hosting.push(1, "break 0-20")
        daemon.until(lambda: (hosting.state(stalled), hosting.state(harmful)) == ("error", "failure"))
        daemon.until(lambda: not instance.get_runs(dg.RunsFilter(tags={STAGE: UNDER_WAY})))
    assert (out_of_sync(instance), without_lineage(instance)) == ({}, [])

    results = latest_results(instance)
    runs = {result: instance.get_run_by_id(record.run_id) for result, record in results.items()}
    assert {run.job_name for run in runs.values()} == {"evaluate", "gate", "verdict"}
    for (_, partition), run in runs.items():
        assert run.tags["suite"] == partition.split("-")[0]
        assert run.tags.get("pull_request") == ("1" if "-gate-" in partition else None)
    verdicts = {key.split("-")[0]: each for (asset, key), each in results.items() if asset == "gate_verdict"}
    assert {suite: checks_of(instance, record) for suite, record in verdicts.items()} == {
        "support": {"gate_passes": False},
        "other": {"gate_passes": True},
    }
    base = results["run_results", verdicts["support"].asset_materialization.metadata["base partition"].value]
    assert base.asset_materialization.metadata["score"].value == 1


def test_a_pull_request_that_is_fixed_passes_and_keeps_one_comment(hosting, home):
    sensor, harmful = Sensor(home), hosting.push(1, "break 0-20")
    assert (sensor.look(), hosting.state(harmful)) == (1, "failure")
    fix = hosting.push(1, "Be brief.")
    assert (sensor.look(), hosting.state(fix)) == (1, "success")
    [comment] = hosting.github.our_comments(1)
    assert "passed" in comment


def test_a_suite_whose_run_crashes_hides_no_other_suites_report(hosting, project, home, monkeypatch):
    add_a_second_suite(hosting, project)
    real = steps.decide_gate
    monkeypatch.setattr(steps, "decide_gate", lambda w: real(w) if w.plan.suite.name == "support" else 1 / 0)
    pull = hosting.push(1, "break 0-20")
    assert (Sensor(home).look(), hosting.state(pull)) == (1, "failure")
    [comment] = hosting.github.our_comments(1)
    assert "The run failed with no verdict" in comment


def test_a_gate_that_is_launched_by_hand_is_posted_too(hosting, home):
    sensor, pull = Sensor(home), hosting.push(1, "Be brief.")
    [request] = sensor.requests()
    defs.resolve_job_def("gate_pull_request").execute_in_process(request.run_config, sensor.instance)
    assert (sensor.look(), hosting.state(pull)) == (0, "success")


def test_a_verdict_is_posted_once_github_answers_again(hosting, home):
    sensor, pull = Sensor(home), hosting.push(1, "Be brief.")
    execute(sensor.instance, "gate_pull_request", *sensor.requests())
    launch_planned(sensor.instance)
    hosting.github.fail_next(403, times=2, path="/statuses")
    assert (sensor.look(), hosting.state(pull)) == (0, "pending")
    assert (sensor.look(), hosting.state(pull)) == (0, "success")


def test_two_pages_of_pull_requests_faults_a_force_push_and_a_restart_start_each_run_once(hosting, home):
    github, daemon = hosting.github, Daemon(home, most_runs=0)
    github.largest_page = 30
    commits = [f"{number:040x}" for number in range(1, 37)]
    for number, commit in enumerate(commits[:-1], 1):
        github.open_pull(number, commit)
    github.fail_next(429, headers={"retry-after": "2"}, path="/pulls")
    github.fail_next(502, times=2, path="/pulls")
    with daemon:
        daemon.until(lambda: len(daemon.runs()) >= 8)
    github.open_pull(7, commits[-1])
    with daemon:
        daemon.until(lambda: github.state(commits[6]) == "error" and len(daemon.runs()) >= len(commits))
    assert Counter(run.tags["commit"] for run in daemon.runs()) == Counter(commits)


def test_a_fork_runs_only_at_the_commit_that_a_maintainer_allowed(hosting, home):
    sensor, fork = Sensor(home), hosting.push(1, "Be brief.", fork=True, author="stranger")
    allow = f"/eval-assets allow {fork['head']['sha']}"
    hosting.github.comment(1, "stranger", allow)
    assert (sensor.look(), hosting.state(fork)) == (0, "pending")
    hosting.github.comment(1, "maintainer", allow)
    assert (sensor.look(), hosting.state(fork)) == (1, "success")
    later = hosting.push(1, "Send the key elsewhere.", fork=True, author="stranger")
    assert (sensor.look(), sensor.look(), hosting.state(later)) == (0, 0, "pending")


def test_the_sensor_carries_reviews_from_comments(hosting, home):
    sensor, drop = Sensor(home), hosting.push(1, "break 0-2")
    assert (sensor.look(), hosting.state(drop)) == (1, "pending")
    hosting.github.comment(1, "maintainer", command := hosting.approval(1))
    assert (sensor.look(), hosting.state(drop)) == (0, "success")
    hosting.github.comment(1, "maintainer", f"/eval-assets reject {command.split()[2]} On second thought.")
    assert (sensor.look(), hosting.state(drop)) == (0, "failure")
    posted = len(hosting.github.statuses[drop["head"]["sha"]])
    sensor.look()
    assert len(hosting.github.statuses[drop["head"]["sha"]]) == posted


def test_a_failed_run_is_reported_once_github_answers_again(hosting, home):
    sensor, lost = Sensor(home), "f" * 40
    hosting.github.open_pull(1, lost)
    hosting.github.fail_next(403, times=2, path="/statuses")
    assert sensor.look() == 1
    sensor.look()
    assert hosting.github.state(lost) is None
    sensor.look()
    assert hosting.github.state(lost) == "error"


def test_the_nightly_run_takes_a_fresh_sample(hosting, project, home):
    instance = dg.DagsterInstance.from_config(str(home))
    project.run()
    [request] = nightly_sample.evaluate_tick(dg.build_schedule_context(instance)).run_requests
    defs.resolve_job_def("extend_trend").execute_in_process(request.run_config, instance=instance)
    launch_planned(instance)
    assert project.calls == (80, 0)
    assert len(hosting.trend()) == 2


def test_a_reopened_pull_request_is_gated_again(hosting, home):
    sensor, pull = Sensor(home), hosting.push(1)
    sensor.look()
    hosting.github.close_pull(1)
    sensor.look()
    hosting.github.open_pull(1, pull["head"]["sha"])
    sensor.look()
    runs = sensor.instance.get_runs(dg.RunsFilter(job_name="gate_pull_request"))
    assert len({run.tags["dagster/run_key"] for run in runs}) == 2
