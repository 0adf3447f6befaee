"""A project hosted on the stand-in for GitHub: a bare remote, pull requests, and Actions jobs in fresh clones."""

import json
import re
import shutil
from contextlib import contextmanager

import dagster as dg

from eval_assets.definitions import defs
from eval_assets.defs.github import pull_requests
from eval_assets_tests.support.lineage import execute, launch_planned
from eval_assets_tests.support.project import cases


class Hosting:
    def __init__(self, project, github, folder, monkeypatch):
        self.project, self.github, self._monkeypatch = project, github, monkeypatch
        self.remote, self.clone, self.cache = folder / "remote.git", folder / "clone", folder / "cache"
        self._folder = folder
        project.git("init", "--quiet", "--bare", "--initial-branch=main", str(self.remote))
        project.git("remote", "add", "origin", str(self.remote))
        project.golden(cases(40))
        project.configure(judge=None)
        self.push_main()
        monkeypatch.setenv("GITHUB_API_URL", github.url)
        monkeypatch.setenv("GITHUB_TOKEN", github.token)
        monkeypatch.setenv("EVAL_ASSETS_STORE", str(self.cache))

    def push_main(self):
        self.github.default_head = self.project.commit()
        self.project.git("push", "--quiet", "origin", "main")
        return self.github.default_head

    def push(self, number, prompt=None, **options):
        """Open the pull request from the default branch, or add to it. Gives its JSON."""
        project, branch = self.project, f"pull-{number}"
        if project.git("branch", "--show-current") != branch:
            project.git("switch", "--quiet", "--force-create", branch, "main")
        if prompt:
            project.prompt(prompt)
        head = project.commit(f"For {number}")
        project.git("push", "--quiet", "--force", "origin", f"{branch}:refs/pull/{number}/head")
        return self.github.open_pull(number, head, self.github.default_head, **options)

    def merge(self, number):
        self.project.switch("main")
        self.project.git("merge", "--squash", f"pull-{number}")
        self.github.close_pull(number, merged=True)
        return self.push_main()

    @contextmanager
    def laptop(self, token=None):
        """Commands run in the project's own folder, with a store of its own."""
        with self._monkeypatch.context() as laptop:
            laptop.chdir(self.project.path)
            laptop.setenv("EVAL_ASSETS_STORE", str(self._folder / "laptop"))
            laptop.setenv("GITHUB_TOKEN", token or "")
            yield laptop

    def enqueue(self, number, parent):
        """Add the pull request to the merge queue after a commit. Gives the event's group."""
        project, branch = self.project, f"refs/heads/gh-readonly-queue/main/pr-{number}-{parent}"
        project.git("switch", "--quiet", "--detach", parent)
        project.git("merge", "--squash", f"pull-{number}")
        head = project.commit(f"Queue {number}")
        project.git("push", "--quiet", "origin", f"{head}:{branch}")
        return {"head_sha": head, "head_ref": branch, "base_sha": parent, "base_ref": "refs/heads/main"}

    def on_queue(self, group):
        return self.job("merge_group", {"merge_group": group}, group["head_sha"])

    def wipe_cache(self):
        shutil.rmtree(self.cache)

    def fresh_clone(self, commit, *options):
        self._monkeypatch.chdir(self._folder)
        shutil.rmtree(self.clone, ignore_errors=True)
        self.project.git("clone", "--quiet", *options, f"file://{self.remote}", str(self.clone))
        self.project.git("-C", str(self.clone), "fetch", "--quiet", *options, "origin", commit)
        self.project.git("-C", str(self.clone), "checkout", "--quiet", "--detach", commit)
        self._monkeypatch.chdir(self.clone)

    def prepare_job(self, event, payload, commit, *clone_options):
        self.fresh_clone(commit, *clone_options)
        path, self.summary = self._folder / "event.json", self._folder / "summary.md"
        path.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
        self.summary.write_text("")
        variables = {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": path,
            "GITHUB_REPOSITORY": self.github.repository,
            "GITHUB_STEP_SUMMARY": self.summary,
            "RUNNER_TEMP": self._folder,
        }
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def job(self, *event, arguments=()):
        self.prepare_job(*event)
        return self.project.cli("github", "gate", "--json", *arguments)

    def on_pull(self, pull, *clone_options, action="synchronize", **options):
        return self.job(
            "pull_request",
            {"action": action, "pull_request": pull},
            pull["head"]["sha"],
            *clone_options,
            **options,
        )

    def on_push(self, event="push"):
        return self.job(event, {"ref": "refs/heads/main"}, self.github.default_head)

    def on_comment(self, number, author, body, **options):
        comment = self.github.comment(number, author, body, **options)
        payload = {"issue": {"number": number, "pull_request": {}}, "comment": comment}
        return self.job("issue_comment", payload, self.github.default_head)

    def approval(self, number):
        """The command in our comment, as a reviewer would fill it in."""
        [comment] = self.github.our_comments(number)
        return re.search(r"^/eval-assets approve .*", comment, re.M)[0].replace("YOUR REASON", "It is meant.")

    def state(self, pull):
        return self.github.state(pull["head"]["sha"])

    def trend(self):
        return self.project.cli("history", "--trend", "--json").json["runs"][::-1]


class Sensor:
    """The pull request sensor, one look at a time, with its runs made in this process."""

    def __init__(self, home):
        self.instance, self.cursor = dg.DagsterInstance.from_config(str(home)), None

    def requests(self):
        with dg.build_sensor_context(
            instance_ref=self.instance.get_ref(), definitions=defs, cursor=self.cursor
        ) as context:
            tick = pull_requests.evaluate_tick(context)
        self.cursor = tick.cursor
        return tick.run_requests

    def look(self):
        """Make the runs that one look asks for, and look again if they have left a verdict to post."""
        for request in (requests := self.requests()):
            execute(self.instance, "gate_pull_request", request)
        if launch_planned(self.instance):
            assert not self.requests()
        return len(requests)
