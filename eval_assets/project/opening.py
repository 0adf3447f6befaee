"""Opening the project and its store, in the working tree or at a commit."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from eval_assets.core.errors import InputError
from eval_assets.core.secrets import Secrets
from eval_assets.core.workspace import Workspace
from eval_assets.git.branches import Branches
from eval_assets.git.commands import workspace_of
from eval_assets.project.changes import shared_entries
from eval_assets.project.config import Project
from eval_assets.project.locations import find_root, find_store, store_path
from eval_assets.store.store import Store
from eval_assets.usercode.checkouts import checkout_of_commit, share
from eval_assets.usercode.input_history import InputHistory


def working_tree() -> Workspace:
    """Find the project's folder and its repository."""
    return workspace_of(find_root())


@contextmanager
def open_store() -> Iterator[Store]:
    """Open the project's store, which needs no evals.yaml."""
    with suppress(InputError):
        Secrets(folders=[find_root()])  # the store may hold a value from before it was in a .env file
    with closing(Store(find_store())) as store:
        yield store


def open_project(
    reports: Iterable[Path] = (),
    store_folder: Path | None = None,
    default_branch: str | None = None,
    root: Path | None = None,
) -> Project:
    """Read evals.yaml in the working tree. `reports` are files that the command writes, and so no one's code."""
    workspace = workspace_of(find_root(root))
    history = InputHistory(store_folder := store_folder or store_path(workspace.root))
    ours = [store_folder, *(path.resolve() for path in reports), *history.outputs(workspace.repository)]
    if (home := os.environ.get("DAGSTER_HOME")) and not workspace.root.is_relative_to(Path(home).resolve()):
        ours.append(Path(home).resolve())
    return Project(workspace, ours, store_folder, branches=Branches(workspace.repository, default_branch))


@contextmanager
def project_at(commit: str, store_folder: Path, default_branch: str | None = None) -> Iterator[Project]:
    """Read the project in a checkout of a commit, which has the files that it shares."""
    tree = working_tree()
    with checkout_of_commit(tree, commit) as workspace:
        branches = Branches(tree.repository, default_branch, commit)
        project = Project(workspace, [store_folder], store_folder, branches=branches)
        share([workspace], shared_entries(project), [store_folder])
        yield project


def remember_outputs(reports: Iterable[Path]) -> None:
    """Note the files that a finished command wrote its report to, so that they version no target."""
    tree = working_tree()
    InputHistory(store_path(tree.root)).remember_outputs(
        tree.repository, [path.resolve() for path in reports]
    )
