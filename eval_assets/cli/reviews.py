"""The review queue."""

from typing import Annotated

import typer

from eval_assets.cli.common import AsJson, By, Reason, new_group, print_json, show, show_result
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


def log(as_json: AsJson = False) -> None:
    """List every verdict that people gave, newest first."""
    with open_store() as store:
        reviews = store.reviews.of()[::-1]
    names = ["time", "run_id", "suite", "decision", "by", "by_author", "reason"]
    rows = [
        {**{name: getattr(r, name) for name in names}, "time": r.time.isoformat(timespec="seconds")}
        for r in reviews
    ]
    show_result(
        as_json,
        {"reviews": rows},
        grid(names, [list(row.values()) for row in rows]) if rows else "No review yet.",
    )


review = new_group("Decide on the changes that the gate holds.", list_, approve, reject, log)


def _record(run_id: str, decision: Decision, by: str, reason: str, as_json: bool) -> None:

    with open_store() as store:
        given = give_review(store, run_id, decision, by, reason)
    if as_json:
        ids = {"run_id": given.gate.run_id, "gate_id": given.gate.gate_id}
        print_json({**ids, "decision": decision, "comment_to_post": given.comment_to_post})
    else:
        show("\n\n".join(filter(None, [given.message, given.comment_to_post])))
