"""The entries ahead of one in a merge queue.

Each entry is gated against its parent, so that its pull request's approval still fits. But a queue can be set to merge
a whole group once its last entry passes. So an entry may pass only if every entry ahead of it does.
"""

from dataclasses import replace

from eval_assets.gate.reviews import POSTING, report_of
from eval_assets.git import git
from eval_assets.github.client import GitHub
from eval_assets.github.comment_commands import read_reviews
from eval_assets.github.events import QUEUE_BRANCH
from eval_assets.github.fetching import contains
from eval_assets.github.gating import Materialize, gate_commit
from eval_assets.github.posting import Posting
from eval_assets.session import Session


def held_entry_ahead(
    github: GitHub, session: Session, materialize: Materialize, entry: Posting, parent: str, target: str
) -> str | None:
    """Say which entry between the target branch and `parent` does not pass, if any.

    An entry whose own job has left no verdict yet is gated here.
    """
    store, commit = session.store, parent
    while not contains(session.workspace.repository, target, commit):
        postings = (Posting(**found) for found in store.facts.under(POSTING).values())
        ahead = next((p for p in postings if p.commit == commit and p.is_queued and p.gate_ids), None)
        if ahead is None:
            number, base = _queued_at(session, commit) or (None, target)
            pull = replace(github.pull(number), is_fork=False) if number else None
            with session.at(commit) as checkout:
                posting = replace(entry, pull=number, commit=commit)
                ahead = gate_commit(github, checkout, materialize, posting, pull, base).posting
            ahead.keep(store)
        elif ahead.pull:
            read_reviews(github, store, github.pull(ahead.pull))
        if ahead.verdict(store) != "pass":
            return (
                f"An entry ahead in the merge queue does not pass: {ahead.source}. Remove it from the queue."
            )
        base_commit = report_of(store, ahead.gate_ids[0]).base_commit
        commit = target if base_commit == commit else base_commit
    return None


def _queued_at(session: Session, commit: str) -> tuple[int, str] | None:
    """The pull request and the parent of the entry that ends in this commit, as its branch names them."""
    listing = git(session.workspace.repository, "ls-remote", "origin", "refs/heads/gh-readonly-queue/*")
    for line in listing.splitlines():
        if line.startswith(commit) and (found := QUEUE_BRANCH.search(line)):
            return int(found[1]), found[2]
    return None
