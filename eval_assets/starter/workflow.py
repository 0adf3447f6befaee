"""Writing the GitHub Actions workflow that gates a project."""

import json
import math
import re
import shlex
import sys
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from eval_assets.code.workspace import Workspace
from eval_assets.config.locations import STORE_FOLDER
from eval_assets.config.project import Project
from eval_assets.errors import InputError
from eval_assets.gate.branches import Branches
from eval_assets.git import is_work_tree, workspace_of
from eval_assets.starter.installing import Source, find_source
from eval_assets.starter.variables import secret_names
from eval_assets.starter.writing import FILES

WORKFLOW = ".github/workflows/eval-assets.yml"
# The folder's name goes into the cache's glob patterns, where other characters have a meaning.
PLAIN_FOLDER = re.compile(r"[\w.@][\w .,@+&'()/-]*")
SETUP_MINUTES = 30
LONGEST_JOB_MINUTES = 360


def write_workflow(root: Path, install: str | None) -> list[str]:
    """Write it at the top of the repository, and return what to tell the user."""
    workspace = workspace_of(root)
    if not is_work_tree(workspace.repository):
        raise InputError("A workflow needs a git repository that tracks this folder. Run `git init` first.")
    project = Project(workspace, ())
    secrets, folder = secret_names(project), _folder(workspace)
    source = find_source(install)
    text = _render(project, folder, secrets, source)
    path, up = workspace.repository / WORKFLOW, "../" * len(Path(folder).parts)
    if path.exists() and path.read_text("utf-8-sig", errors="replace") != text:
        problem = (
            "this workflow differs from the new one, and was left as it is. Move it away to get the new one."
        )
        raise InputError(problem, file=up + WORKFLOW)

    told = [f"{'Kept' if path.exists() else 'Wrote'} {up}{WORKFLOW}"]
    if source.wheel:
        _write(workspace.repository / source.location, source.wheel)
        wheel = up + source.location
        told += [f"Wrote {wheel}", f"The workflow installs that wheel, so commit it: git add --force {wheel}"]
    if not path.exists():
        _write(path, text.encode())
    if source.needs_login:
        told.append(
            f"The workflow installs {source.location} with no credentials. "
            "If that is private, give the job access, or give --install a wheel or a folder."
        )
    if secrets:
        told.append(f"Add these to the repository's Actions secrets: {', '.join(secrets)}")
    return told


def _render(project: Project, folder: str, secrets: list[str], source: Source) -> str:
    suites = project.config.suites.values()
    local_models = any(model.local for model in project.config.models.values()) or any(
        suite.target.retrieval and suite.target.retrieval.embedding for suite in suites
    )
    budget = math.ceil(sum(suite.gate.time_budget for suite in suites) / 60)
    # Actions has the braces.
    jinja = Environment(
        "<%", "%>", "<<", ">>", trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
    )
    jinja.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return jinja.from_string((FILES / "workflow.yml.jinja").read_text("utf-8")).render(
        branch=re.sub(r"[+!]", r"\\\g<0>", _default_branch(project.workspace.repository)),
        folder=folder,
        store=f"{folder}/{STORE_FOLDER}" if folder else STORE_FOLDER,
        minutes=min(budget + SETUP_MINUTES, LONGEST_JOB_MINUTES),
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        requirement=shlex.quote(source.requirement(local_models)),
        local_models=local_models,
        secrets=secrets,
    )


def _folder(workspace: Workspace) -> str:
    folder = "/".join(workspace.root.relative_to(workspace.repository).parts)
    if folder and not PLAIN_FOLDER.fullmatch(folder):
        raise InputError(
            "a workflow cannot name this folder. Rename it in letters, digits and -.", file=folder
        )
    return folder


def _default_branch(repository: Path) -> str:
    branches = Branches(repository)
    if refs := branches.default_refs:
        return re.sub(r"^refs/(heads|remotes/origin)/", "", refs[0])
    return branches.default or "main"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
