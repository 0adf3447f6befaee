"""Adding cases to a golden file, as a small diff in the file's own format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eval_assets.core.cases import Case
from eval_assets.core.errors import InputError
from eval_assets.core.scalars import Cell
from eval_assets.datasets.golden_files import FIELDS, derived_id, parse_case
from eval_assets.files.appending import append_rows
from eval_assets.files.appending.csv_edits import cell_text
from eval_assets.files.names import quoted
from eval_assets.files.rows import read_rows

_DEFAULTS = Case("", "").to_json()


def cases_in(path: Path, name: str) -> list[Case]:
    """The cases of a file that may still be empty or missing."""
    rows = read_rows(path, name, columns=FIELDS) if path.exists() else []
    return [parse_case(row.fields, file=name, line=row.line) for row in rows]


def add_cases(path: Path, name: str, cases: Sequence[Case]) -> None:
    """Add all the cases or, with an InputError, none."""
    old = read_rows(path, name, columns=FIELDS) if path.exists() else []
    taken = {parse_case(row.fields, file=name, line=row.line).id: row.line for row in old}
    for case in cases:
        if case.id in taken:
            problem = f"the id {quoted(case.id)} is taken. Give the new case another."
            raise InputError(problem, file=name, line=taken[case.id] or None)
        taken[case.id] = 0
    spelt = {field for row in old for field in row.fields}
    renamed = (
        {"expected": "expected_output"} if "expected_output" in spelt and "expected" not in spelt else {}
    )
    is_table = path.suffix.lower() in (".csv", ".tsv")
    rows = [_shortest_row(case, name, is_table) for case in cases]
    append_rows(path, name, [{renamed.get(k, k): v for k, v in row.items()} for row in rows], columns=FIELDS)


def set_fields(case: Case) -> dict[str, Any]:
    """The case's fields, less those at their default."""
    return {
        name: value for name, value in case.to_json().items() if name == "input" or value != _DEFAULTS[name]
    }


def _shortest_row(case: Case, name: str, is_table: bool) -> dict[str, Any]:
    row = set_fields(case)
    if case.id == derived_id(case.input, case.vars) and case.question.strip():  # a blank row is skipped
        del row["id"]
    shorter = [{**row, "expected": case.expected[0]}] if len(case.expected) == 1 else []
    for candidate in (*shorter, row):
        saved = {k: Cell(cell_text(v)) for k, v in candidate.items()} if is_table else candidate
        if parse_case(saved, file=name, line=None) == case:
            return candidate
    problem = (
        f"the case {quoted(case.id)} would not read back unchanged. Save the set as JSON Lines (.jsonl)."
    )
    raise InputError(problem, file=name)
