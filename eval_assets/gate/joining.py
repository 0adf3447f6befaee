"""How a run of the working tree gets onto the trend."""

from contextlib import suppress

from eval_assets.code.checkouts import checkout_of_commit
from eval_assets.config.project import Project
from eval_assets.config.subjects import read_suite
from eval_assets.errors import InputError
from eval_assets.gate.branches import Branches, Place
from eval_assets.gate.trend import Trend
from eval_assets.git import GitError, head_commit
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Suite
from eval_assets.store.tables import now


def join_if_default(engine: Engine, branches: Branches, project: Project, run: Run) -> None:
    head = head_commit(project.workspace)
    is_live = run.suite.subject.access.workspace is not None
    if (
        head
        and is_live
        and run.score is not None
        and _is_on_default(branches, head, run)
        and _is_committed(branches, project, head, run)
    ):
        engine.loop.wait(Trend(engine, branches).join(run, branches.place(head)))


def pin(engine: Engine, branches: Branches, project: Project, run: Run) -> None:
    """The pin takes its place where the working tree left the default branch."""
    commit = head_commit(project.workspace)
    with suppress(InputError, GitError):
        commit = branches.merge_base(None)
    Trend(engine, branches).mark(run, "pin", branches.place(commit) if commit else Place(None, now()))


def _is_on_default(branches: Branches, head: str, run: Run) -> bool:
    # A new branch has the default's files, but the service at a URL may be that branch's already.
    is_service = run.suite.subject.model["kind"] == "http"
    return branches.holds(head) and not (is_service and branches.is_on_another_branch())


def _is_committed(branches: Branches, project: Project, head: str, run: Run) -> bool:
    if branches.is_clean():
        return True
    with checkout_of_commit(project.workspace, head) as workspace, suppress(InputError):
        committed, name = project.at(workspace), run.suite.name
        return name in committed.config.suites and _in_git(read_suite(committed, name)) == _in_git(
            read_suite(project, name)
        )
    return False


def _in_git(suite: Suite) -> object:
    """The tuple, less what a checkout cannot have."""
    subject = suite.subject
    return {**suite.versions, "model": {**subject.model, "code": subject.access.code_files}}
