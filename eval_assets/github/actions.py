"""One GitHub Actions job, for each kind of event."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from eval_assets.config.environment import Secrets
from eval_assets.errors import EvalAssetsError, MissingKey
from eval_assets.gate.report import Outcome, gravest
from eval_assets.gate.reviews import close_source
from eval_assets.git import GitError, git
from eval_assets.github.client import GitHubError, Pull
from eval_assets.github.comment_commands import is_allow, is_allowed, is_verdict, source_of
from eval_assets.github.data_branch import DataBranch
from eval_assets.github.events import Event
from eval_assets.github.fetching import fetch_merge, fetch_pull, find_base
from eval_assets.github.gating import Materialize, extend_trend, gate_commit, why_no_key
from eval_assets.github.job_files import left_pending, note_pending, summarize
from eval_assets.github.posting import (
    STATES,
    Posting,
    connect,
    error_markdown,
    live_pull,
    post,
    post_error,
    refresh,
    report_markdown,
)
from eval_assets.session import Session


class Job:
    def __init__(self, event: Event, session: Session, materialize: Materialize, data_branch: str) -> None:
        self._event, self._session, self._materialize = event, session, materialize
        self._github, self._repository = connect(event.repository), session.workspace.repository
        self._data = DataBranch(session.engine, self._repository, data_branch)
        self._may_be_read_only = False

    def run(self) -> list[Outcome]:
        event, payload = self._event, self._event.payload
        if event.name == "issue_comment":
            return self._on_comment(payload["issue"]["number"]) if "pull_request" in payload["issue"] else []
        if event.name == "pull_request":
            return self._on_pull(Pull.of({"number": payload.get("number"), **payload["pull_request"]}))
        if event.name == "merge_group":
            group, number = payload["merge_group"], event.queued_pull
            posting = replace(self._posting(number, group["head_sha"]), is_queued=True)
            if (
                base := group.get("base_ref", "").removeprefix("refs/heads/")
            ) and event.default_branch not in (None, base):
                posting = replace(posting, other_base=base)
            pull = self._github.pull(number) if number else None
            return self._gate(
                self._session, posting, pull and replace(pull, is_fork=False), None, group["base_sha"]
            )
        posting = self._posting(None, git(self._repository, "rev-parse", "HEAD"))
        if self._session.branches.holds(posting.commit) or event.branch == event.default_branch:
            return self._on_default_branch(posting)
        return self._gate(self._session, posting, None, event.default_branch, None)

    def abort(self) -> None:
        """For the last step of a job that was cancelled or killed."""
        if posting := left_pending():
            posting.send(self._github, "error", "The job ended with no verdict.")
            note_pending(None)
            self._data.push()

    def _on_pull(self, pull: Pull) -> list[Outcome]:
        self._may_be_read_only = pull.is_fork or pull.author == "dependabot[bot]"
        action, changes = self._event.payload.get("action"), self._event.payload.get("changes", {})
        if action == "closed":
            close_source(self._session.store, source_of(self._event.repository, pull.number))
            self._write(self._data.push)
            return []
        # A job that is run again keeps its old event.
        now = live_pull(self._github, pull.number) or pull
        if not now.is_open or now.base_ref != pull.base_ref or (action == "edited" and "base" not in changes):
            return []
        return self._gate(self._session, self._posting_for(pull), pull, pull.base_ref, pull.base_sha)

    def _on_comment(self, number: int) -> list[Outcome]:
        """The checkout is the default branch's. A review of a stored verdict runs none of the change's code."""
        github, pull, comment = self._github, self._github.pull(number), self._event.payload["comment"]
        self._data.pull()
        has_verdict = refresh(github, self._session.store, pull)
        self._data.push()
        needs_gate = is_allow(comment["body"]) or (is_verdict(comment["body"]) and not has_verdict)
        if not (
            needs_gate
            and pull.is_open
            and github.can_write(comment["user"]["login"])
            and is_allowed(github, pull)
        ):
            return []
        fetch_pull(self._repository, number, pull.head, pull.base_ref)
        with self._session.at(fetch_merge(self._repository, number, pull.head)) as session:
            return self._gate(
                session, self._posting_for(pull), replace(pull, is_fork=False), pull.base_ref, None
            )

    def _on_default_branch(self, posting: Posting) -> list[Outcome]:
        with self._pending(posting, None):
            find_base(
                self._repository, self._event.branch or None, posting.commit, self._event.default_branch
            )
            outcomes = extend_trend(
                self._session, self._materialize, posting.commit, self._event.name == "schedule"
            )
            reports = [outcome.report for outcome in outcomes]
            summarize(report_markdown(reports))
            worst = next(r for r in reports if r.verdict == gravest([report.verdict for report in reports]))
        posting.send(self._github, STATES[worst.verdict], worst.reasons[0])
        note_pending(None)
        self._data.push()
        return outcomes

    def _gate(
        self, session: Session, posting: Posting, pull: Pull | None, branch: str | None, commit: str | None
    ) -> list[Outcome]:
        with self._pending(posting, pull):
            base = find_base(self._repository, branch, commit, self._event.default_branch)
            gated = gate_commit(self._github, session, self._materialize, posting, pull, base)
        summarize(report_markdown([outcome.report for outcome in gated.outcomes], gated.remarks))
        try:
            self._write(lambda: post(self._github, session.store, gated.posting, gated.remarks))
            note_pending(None)
        finally:
            self._write(self._data.push)
        return gated.outcomes

    @contextmanager
    def _pending(self, posting: Posting, pull: Pull | None) -> Iterator[None]:
        """However the work fails, the status does not stay pending."""
        self._write(lambda: posting.send(self._github, "pending", "Measuring"))
        note_pending(posting)
        try:
            self._data.pull()
            yield
        except BaseException as error:
            message = why_no_key(error, pull) if isinstance(error, MissingKey) else _words(error)
            summarize(error_markdown(message))
            self._write(lambda: post_error(self._github, self._session.store, posting, message))
            note_pending(None)
            with suppress(GitError):
                self._data.push()
            if isinstance(error, MissingKey):
                raise EvalAssetsError(message) from None
            raise

    def _write(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (GitHubError, GitError):
            if not self._may_be_read_only:
                raise
            print(
                "This job's token is read-only, so its report is in the job summary alone.", file=sys.stderr
            )

    def _posting_for(self, pull: Pull) -> Posting:
        is_other = self._event.default_branch not in (None, pull.base_ref)
        return replace(self._posting(pull.number, pull.head), other_base=pull.base_ref if is_other else None)

    def _posting(self, pull: int | None, commit: str) -> Posting:
        return Posting(self._github.api_url, self._event.repository, pull, commit, url=self._event.job_url)


def _words(error: BaseException) -> str:
    if isinstance(error, EvalAssetsError):
        return Secrets().scrub(str(error))
    return (
        "The job was cancelled."
        if isinstance(error, KeyboardInterrupt)
        else "eval-assets failed. See the job's log."
    )
