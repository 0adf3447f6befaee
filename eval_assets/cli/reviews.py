"""The review queue."""

from typing import Annotated

import typer

from eval_assets.cli.common import AsJson, By, Reason, new_group, show_result
from eval_assets.gate.reviews import waiting
from eval_assets.github.reviewing import give_review
from eval_assets.project.opening import open_store
from eval_assets.reports.terminal import grid
from eval_assets.store.gates import Decision

RunId = Annotated[str, typer.Argument(help="The id of the run, or of its gate.")]


def list_(as_json: AsJson = False) -> None:
    """List the changes that wait for a person."""
    with open_store() as store:
        gates = waiting(store)
    rows = [(gate.run_id, gate.suite, gate.source, " ".join(gate.reasons)) for gate in gates]
    text = grid(["run", "suite", "from", "why"], rows) if gates else "Nothing waits for a review."
    show_result(as_json, {"reviews": [vars(gate) for gate in gates]}, text)


def approve(run_id: RunId, by: By, reason: Reason, as_json: AsJson = False) -> None:
    """Let a change pass: one in review, a blocked one, or an undecided one."""
    _record(run_id, "approve", by, reason, as_json)


def reject(run_id: RunId, by: By, reason: Reason, as_json: AsJson = False) -> None:
    """Block a change."""
    _record(run_id, "reject", by, reason, as_json)


def reopen(run_id: RunId, by: By, reason: Reason, as_json: AsJson = False) -> None:
    """Withdraw an approval or a rejection, so that the gate's own verdict stands again."""
    _record(run_id, "reopen", by, reason, as_json)


def log(as_json: AsJson = False) -> None:
    """List every verdict that people gave, newest first."""
    with open_store() as store:
        reviews = store.reviews.log()
    names = ["time", "run_id", "suite", "source", "decision", "by", "by_author", "reason"]
    logged = (
        vars(r) | {"time": r.time.isoformat(timespec="seconds"), "source": source} for r, source in reviews
    )
    rows = [{name: each[name] for name in names} for each in logged]
    show_result(
        as_json,
        {"reviews": rows},
        grid(names, [list(row.values()) for row in rows]) if rows else "No review yet.",
    )


review = new_group("Decide on the changes that the gate holds.", list_, approve, reject, reopen, log)


def _record(run_id: str, decision: Decision, by: str, reason: str, as_json: bool) -> None:
    with open_store() as store, store.database.decision_lock():
        given = give_review(store, run_id, decision, by, reason)
    ids = {"run_id": given.gate.run_id, "gate_id": given.gate.gate_id}
    said = {"message": given.message, "comment_to_post": given.comment_to_post}
    show_result(as_json, {**ids, "decision": decision, **said}, "\n\n".join(filter(None, said.values())))
