"""What the author of a pull request sees: one commit status, and one comment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from eval_assets.errors import InputError
from eval_assets.gate.report import GateReport, gravest
from eval_assets.gate.reviews import report_of
from eval_assets.github.client import GitHub, GitHubError
from eval_assets.github.comment_commands import PLACEHOLDER, PREFIX, ticket_of
from eval_assets.hashing import digest
from eval_assets.reports.figures import signed_points, snippet
from eval_assets.reports.gate_text import headline
from eval_assets.reports.markdown import gate_markdown, inert
from eval_assets.store.gates import GateRecord
from eval_assets.store.store import Store

STATES = {"pass": "success", "block": "failure", "review": "pending", "undecided": "error"}
PUBLIC_API = "https://api.github.com"


@dataclass(frozen=True)
class Posting:
    """The gates behind one commit's status."""

    api_url: str
    repository: str
    pull: int | None
    commit: str
    gate_ids: list[str] = field(default_factory=list)
    url: str | None = None
    is_queued: bool = False  # the commit is a merge queue's
    shown: str = ""  # a hash of the status that was last sent

    @property
    def source(self) -> str:
        return source_of(self.repository, self.pull) if self.pull else self.commit


def source_of(repository: str, pull: int) -> str:
    return f"{repository}#{pull}"


def connect(repository: str, patience: float = 120) -> GitHub:
    if not (token := os.environ.get("GITHUB_TOKEN", "").strip()):
        raise InputError("GITHUB_TOKEN is not set. Set it to a token that may write statuses and comments.")
    return GitHub(os.environ.get("GITHUB_API_URL") or PUBLIC_API, token, repository, patience)


def postings_of(store: Store, source: str) -> list[Posting]:
    """Newest first."""
    return [Posting(**found) for found in store.facts.under(f"posting/{source}/").values()]


def post(github: GitHub, store: Store, posting: Posting, remarks: Sequence[str] = ()) -> None:
    """Show the gates as they stand after the reviews so far."""
    reports = [report_of(store, gate_id) for gate_id in posting.gate_ids]
    verdict = gravest([report.verdict for report in reports])
    status = STATES[verdict], "; ".join(_brief(report) for report in reports if report.verdict == verdict)
    key = f"posting/{posting.source}/{posting.commit}"
    if posting.shown != digest(status):
        store.facts.keep(key, vars(posting))
        github.set_status(posting.commit, *status, posting.url)
        store.facts.keep(key, vars(replace(posting, shown=digest(status))))
    if not (posting.is_queued and verdict == "pass"):
        _comment(github, posting, report_markdown(reports, remarks))


def post_error(github: GitHub, posting: Posting, message: str) -> None:
    github.set_status(posting.commit, "error", snippet(message), posting.url)
    _comment(github, posting, error_markdown(message))


def refresh(github: GitHub, store: Store, pull: int, remarks: Sequence[str] = ()) -> bool:
    """Bring a pull request up to date with its reviews. False if its head has not been gated."""
    head = github.pull(pull).head
    postings = postings_of(store, source_of(github.repository, pull))
    current = [posting for posting in postings if posting.commit == head]
    for posting in [*current, *[posting for posting in postings[:1] if posting.is_queued]]:
        post(github, store, posting, remarks)
    return bool(current)


def announce(store: Store, gate: GateRecord) -> str | None:
    """After a review from outside GitHub. Gives a line for the reviewer, if the gate was a pull request's."""
    for posting in postings_of(store, gate.source)[:1]:
        if not os.environ.get("GITHUB_TOKEN"):
            return "GITHUB_TOKEN is not set here, so the sensor or the next job will update the pull request."
        github = connect(posting.repository)
        if posting.pull is None or github.api_url != posting.api_url:
            return "The pull request is on another GitHub than GITHUB_API_URL, so it was not updated."
        refresh(github, store, posting.pull)
        return f"Updated {gate.source}."
    return None


def report_markdown(reports: Sequence[GateReport], remarks: Sequence[str] = ()) -> str:
    return "".join(f"> {inert(remark)}\n\n" for remark in remarks) + gate_markdown(
        reports, footer=_how_to_review
    )


def error_markdown(message: str) -> str:
    return f"### eval-assets: no verdict\n\n{inert(message, 4000)}\n"


def _comment(github: GitHub, posting: Posting, body: str) -> None:
    # A run that a newer push has overtaken must not replace that push's report.
    if posting.pull and (posting.is_queued or _head_of(github, posting.pull) in (posting.commit, None)):
        github.write_comment(posting.pull, f"{body}\n<sub>For commit {posting.commit[:10]}.</sub>")


def _head_of(github: GitHub, pull: int) -> str | None:
    try:
        return github.pull(pull).head
    except GitHubError as error:
        if error.status == 404:
            return None
        raise


def _brief(report: GateReport) -> str:
    difference = f" ({signed_points(report.delta)} points)" if report.low is not None else ""
    return headline(report) + difference + (f", reviewed by {report.review.by}" if report.review else "")


def _how_to_review(report: GateReport) -> str | None:
    if report.verdict == "pass":
        return None
    command = f"{PREFIX} approve {ticket_of(report)} {PLACEHOLDER}"
    return (
        f"Someone with write access can comment this, or the same with `reject`:\n\n```text\n{command}\n```"
    )
