"""The work of a run that a sensor or the schedule has asked for."""

from contextlib import AbstractContextManager
from dataclasses import replace

from filelock import FileLock

from eval_assets.config.environment import Secrets
from eval_assets.errors import EvalAssetsError
from eval_assets.gate.report import Outcome
from eval_assets.git import resolve_commit
from eval_assets.github.client import GitHub
from eval_assets.github.comment_commands import is_allowed
from eval_assets.github.fetching import branch_refspec, fetch, fetch_pull, merge_with_base
from eval_assets.github.gating import Materialize, extend_trend, gate_commit, how_to_allow
from eval_assets.github.posting import Posting, post, post_error
from eval_assets.session import Session


def gate_pull(
    github: GitHub, clone: Session, materialize: Materialize, number: int, commit: str
) -> list[Outcome]:
    pull, posting = github.pull(number), Posting(github.api_url, github.repository, number, commit)
    if pull.head != commit:
        raise EvalAssetsError("A newer push has superseded this commit.")
    if not is_allowed(github, pull):  # for a run that was launched by hand
        raise EvalAssetsError(f"This commit comes from a fork. {how_to_allow(pull)}")
    default, _ = github.default_branch()
    posting = replace(posting, other_base=None if pull.base_ref == default else pull.base_ref)
    posting.send(github, "pending", "Measuring")
    try:
        with _fetching(clone):
            fetch_pull(clone.workspace.repository, number, commit, pull.base_ref, default)
            branch = f"refs/remotes/origin/{pull.base_ref}"
            base = resolve_commit(clone.workspace.repository, branch)
            merge = merge_with_base(clone.workspace.repository, commit, branch)
        with clone.at(merge, default) as session:
            gated = gate_commit(github, session, materialize, posting, replace(pull, is_fork=False), base)
    except EvalAssetsError as error:
        post_error(github, clone.store, posting, Secrets().scrub(str(error)))
        raise
    post(github, clone.store, gated.posting, gated.remarks)
    return gated.outcomes


def run_default_branch(
    github: GitHub, clone: Session, materialize: Materialize, commit: str | None
) -> list[Outcome]:
    """With no commit, take a fresh sample of the branch's head."""
    default, head = github.default_branch()
    with _fetching(clone):
        fetch(clone.workspace.repository, branch_refspec(default))
    with clone.at(commit or head, default) as session:
        return extend_trend(session, materialize, commit or head, fresh=commit is None)


def _fetching(clone: Session) -> AbstractContextManager[object]:
    """Two fetches of one ref would collide."""
    return FileLock(clone.store.path / "fetch.lock")
