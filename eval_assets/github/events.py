"""The event that started a GitHub Actions job."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from eval_assets.core.errors import InputError

QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-(\d+)-([0-9a-f]+)$")  # a pull request, and its parent
REQUIRED = ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_REPOSITORY")


@dataclass(frozen=True)
class ActionsEvent:
    """An event's name and payload, and the repository where it happened."""

    name: str
    payload: dict[str, Any]
    repository: str

    @classmethod
    def of_this_job(cls) -> Self:
        """Read the event from the job's environment."""
        if missing := [name for name in REQUIRED if not os.environ.get(name)]:
            raise InputError(f"{missing[0]} is not set. Outside GitHub Actions, use `eval-assets gate`.")
        name, path, repository = (os.environ[name] for name in REQUIRED)
        if name == "pull_request_target":
            raise InputError("pull_request_target would give a fork's code your secrets. Use pull_request.")
        return cls(name, json.loads(Path(path).read_bytes()), repository)

    @property
    def default_branch(self) -> str | None:
        name: str | None = self.payload.get("repository", {}).get("default_branch")
        return name

    @property
    def branch(self) -> str:
        return str(self.payload.get("ref") or os.environ.get("GITHUB_REF", "")).removeprefix("refs/heads/")

    @property
    def queued_pull(self) -> int | None:
        found = QUEUE_BRANCH.search(self.payload["merge_group"].get("head_ref", ""))
        return int(found[1]) if found else None

    @property
    def job_url(self) -> str | None:
        server, run = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_RUN_ID")
        return f"{server}/{self.repository}/actions/runs/{run}" if server and run else None
