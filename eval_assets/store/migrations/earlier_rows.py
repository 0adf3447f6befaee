"""How the rows of formats 0001 and 0002 become those of 0003. A data branch keeps its old packs for ever."""

import json
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from eval_assets.core.secrets import storable
from eval_assets.store.parquet import read_rows
from eval_assets.store.tables import compact_json

Row = dict[str, Any]

# By the first part of a fact's key: its table, and the columns for the other parts.
FACTS = {
    "abandoned": ("eval_abandoned_sources", ["source"]),
    "bridge": ("eval_bridges", ["suite", "old_judge", "old_rubric", "new_judge", "new_rubric"]),
    "calibration": ("eval_calibrations", ["suite", "judge", "rubric", "labels"]),
    "case moves": ("eval_case_moves", ["base_run_id", "compared"]),
    "closed": ("eval_closed_sources", ["source"]),
    "commit subject": ("eval_commit_subjects", ["commit"]),
    "comparison": ("eval_comparisons", ["suite", "id"]),
    "experiment": ("eval_experiments", ["run_id"]),
    "moved ledger": ("eval_moved_ledgers", ["file_hash"]),
    "pin request": ("eval_pin_requests", ["suite"]),
    "posting": ("eval_postings", ["source", "commit"]),
    "relabelled": ("eval_replaced_labels", ["suite", "label"]),
    "run label": ("eval_run_labels", ["run_id"]),
    "served": ("eval_served_judges", ["model"]),
    "swap": ("eval_mixed_models", ["mismatch"]),
    "unvouched": ("eval_unvouched", ["source"]),
    "": ("eval_settings", ["name"]),  # keys of one part
}
LATER_NOTES: Row = {"function_results": {}, "stopped": None, "retries": [], "outcomes": [], "metrics": {}}
FIRST_SAMPLE = ("run", "base", "own yardstick")  # the activities that pay for a run's own calls
FIRST_RESULTS = "results/149f2cbf"  # the Parquet of format 0001, in a store's folder

RUNS = sa.table("eval_runs", sa.column("run_id"), sa.column("summary"), sa.column("score"))
NOTES = sa.table("eval_run_notes", sa.column("run_id"), sa.column("notes"))
CHARGES = sa.table("eval_charges", sa.column("run_id"), sa.column("activity"), sa.column("cost"))


def place_of_fact(key: str) -> tuple[str, dict[str, str]]:
    """Name a fact's table, and give its key there. Only the first column can hold a slash."""
    kind, rest = key.split("/", 1) if "/" in key else ("", key)
    table, columns = FACTS[kind]
    return table, dict(zip(columns, rest.rsplit("/", len(columns) - 1), strict=True))


def upgraded(table: str, row: Row) -> tuple[str, Row]:
    """Give today's table and row for a row of an earlier pack."""
    if table == "eval_facts":
        table, key = place_of_fact(row["key"])
        return table, {**key, "value": row["value"], "time": row["time"]}
    return table, row | {"notes": LATER_NOTES | row["notes"]} if table == NOTES.name else row


def note_savings(connection: sa.Connection) -> None:
    """Format 0001 did not record who paid for a call, so a run saved what it was not charged."""
    for run_id, stored, _ in connection.execute(RUNS.select()).all():
        if "saved" not in (summary := json.loads(stored)):
            own = (CHARGES.c.run_id == run_id) & CHARGES.c.activity.in_(FIRST_SAMPLE)
            paid = sum(connection.scalars(sa.select(CHARGES.c.cost).where(own)))
            summary["saved"] = summary["full_cost"] and max(0.0, summary["full_cost"] - paid)
            connection.execute(RUNS.update().filter_by(run_id=run_id).values(summary=compact_json(summary)))


def note_outcomes(connection: sa.Connection, folder: Path) -> None:
    """Format 0001 kept the cases' scores only in the Parquet of the machine that made the run."""
    for path in (folder / FIRST_RESULTS).glob("run_id=*/cases.parquet"):
        run = {"run_id": path.parent.name.removeprefix("run_id=")}
        stored = connection.scalar(sa.select(NOTES.c.notes).filter_by(**run))
        is_complete = connection.scalar(sa.select(RUNS.c.score).filter_by(**run)) is not None
        if stored and is_complete and not (notes := json.loads(stored))["outcomes"]:
            found = {row["case_id"]: [row["status"], row["score"]] for row in read_rows(path) or []}
            notes["outcomes"] = [found.get(storable(case_id)) for case_id in notes["order"]]
            if all(notes["outcomes"]):
                connection.execute(NOTES.update().filter_by(**run).values(notes=compact_json(notes)))
