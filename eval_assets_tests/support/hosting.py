"""A project hosted on the stand-in for GitHub: a bare remote, pull requests, and Actions jobs in fresh clones."""

import json
import re
import shutil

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
        self.github.close_pull(number)
        return self.push_main()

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
