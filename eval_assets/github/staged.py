"""The stages of the sensors' work: planning a commit, and posting its verdict once other runs have gated it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from filelock import FileLock

from eval_assets.core.errors import EvalAssetsError, MissingKey, NotFound
from eval_assets.core.secrets import Secrets
from eval_assets.gate.plan import GatePlan
from eval_assets.git.commands import resolve_commit
from eval_assets.github.client import GitHub
from eval_assets.github.comment_commands import is_allowed, read_reviews, source_of
from eval_assets.github.fetching import branch_refspec, fetch, fetch_pull, merge_with_base
from eval_assets.github.gating import how_to_allow
from eval_assets.github.posting import Posting, post, post_error, stored_postings
from eval_assets.github.transport import GitHubError, GitHubRateLimited
from eval_assets.pipeline.partitions import NoResult
from eval_assets.pipeline.planning import RunPlan, gate_plans, plan_runs, stored_plan
from eval_assets.pipeline.steps import undecided_gate
from eval_assets.project.opening import project_at, working_tree
from eval_assets.project.suites import read_suites
from eval_assets.store.store import Store


def plan_pull(github: GitHub, store: Store, number: int, commit: str) -> list[GatePlan]:
    """Store the plans of a pull request's gates, and set its status to pending."""
    pull = github.pull(number)
    if pull.head != commit:
        raise EvalAssetsError("A newer push has superseded this commit.")
    if not is_allowed(github, pull):  # for a run that was launched by hand
        raise EvalAssetsError(f"This commit comes from a fork. {how_to_allow(pull)}")
    default, _ = github.default_branch()
    other_base = None if pull.base_ref == default else pull.base_ref
    posting = Posting(
        github.api_url, github.repository, number, commit, other_base=other_base, author=pull.author
    )
    posting.send(github, "pending", "Measuring")
    posting.keep(store)  # from here on, only the reviews that GitHub vouches for count
    try:
        with _fetching(store) as repository:
            fetch_pull(repository, number, commit, pull.base_ref, default)
            branch = f"refs/remotes/origin/{pull.base_ref}"
            base = resolve_commit(repository, branch)
            merge = merge_with_base(repository, commit, branch)
        with (
            project_at(merge, store.path, default) as project,
            gate_plans(store, project, None, base, posting.source, number) as plans,
        ):
            read_reviews(github, store, pull)
            return [each.plan for each in plans]
    except EvalAssetsError as error:
        post_error(github, store, posting, Secrets().scrub(str(error)))
        raise


def post_pull(
    github: GitHub, store: Store, number: int, commit: str, faults: Mapping[str, EvalAssetsError | None]
) -> None:
    """Post a commit's verdict. `faults` has the key of each of its gates, and why that gate's run failed."""
    [posting] = stored_postings(store).all(source=source_of(github.repository, number), commit=commit)

    def gate_id(key: str, fault: EvalAssetsError | None) -> str:
        if fault is None or isinstance(fault, NoResult):
            return str((store.plans.read(f"{key}/gate_verdict") or {})["gate_id"])
        is_excused = isinstance(fault, MissingKey | NotFound)
        if len(faults) == 1 and not is_excused:
            raise fault
        return undecided_gate(store, cast(GatePlan, stored_plan(store, key)), str(fault)).report.gate_id

    try:
        posting = replace(posting, gate_ids=[gate_id(*each) for each in faults.items()])
        # Again, since a store that was empty knows only now which change a comment means.
        post(github, store, posting, read_reviews(github, store, github.pull(number)))
    except GitHubError as error:
        if error.is_transient or isinstance(error, GitHubRateLimited):
            raise
        posting.send(github, "error", str(error))
    except EvalAssetsError as error:
        post_error(github, store, posting, Secrets().scrub(str(error)))


def plan_default_branch(github: GitHub, store: Store, commit: str | None) -> list[RunPlan]:
    """Store the plans for a commit of the default branch or, with no commit, for a fresh sample of its head."""
    default, head = github.default_branch()
    with _fetching(store) as repository:
        fetch(repository, branch_refspec(default))
    with project_at(commit or head, store.path, default) as project:
        return [
            each.plan for each in plan_runs(store, project, read_suites(project, None), fresh=commit is None)
        ]


@contextmanager
def _fetching(store: Store) -> Iterator[Path]:
    """Give the repository under a lock, since two fetches of one ref would collide."""
    with FileLock(store.path / "fetch.lock"):
        yield working_tree().repository
