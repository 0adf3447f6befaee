"""A review from the command line or the workbench, carried on to its pull request."""

from eval_assets.config.locations import find_root
from eval_assets.errors import EvalAssetsError
from eval_assets.gate.reviews import gate_named, record_review
from eval_assets.git import workspace_of
from eval_assets.github.data_branch import DataBranch, branch_in_use
from eval_assets.github.posting import announce, postings_of
from eval_assets.runs.engine import Engine
from eval_assets.store.gates import Decision, Review
from eval_assets.store.store import Store


def give_review(store: Store, typed: str, decision: Decision, by: str, reason: str) -> tuple[Review, str]:
    """The review, and a line for the reviewer."""
    gate = gate_named(store, typed)
    review = record_review(store, gate, decision, by, reason)
    line = f"Recorded. The gate now {'passes' if decision == 'approve' else 'blocks'} this change."
    try:
        # First, so that the status takes in what others have decided meanwhile.
        if postings_of(store, gate.source) and (name := branch_in_use(store)):
            with Engine(store) as engine:
                DataBranch(engine, workspace_of(find_root()).repository, name).push()
        news = announce(store, gate)
    except EvalAssetsError as error:
        raise EvalAssetsError(
            f"The review is recorded here, but GitHub does not have it yet. {error}"
        ) from None
    return review, f"{line} {news}" if news else line
