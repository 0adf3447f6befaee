"""Tables for a spreadsheet, in which no text runs as a formula."""

import csv
import io
import json
from collections.abc import Iterable, Sequence

from eval_assets.costs.totals import Cost, RunCost
from eval_assets.files.csv_files import guarded
from eval_assets.reports.case_pairs import CasePair

CASE_COLUMNS = [
    "id", "bucket", "status", "score", "input", "expected", "output", "decided_by", "reason",
    "base_status", "base_score", "base_output",
]  # fmt: skip


def cases_csv(pairs: Sequence[CasePair]) -> bytes:
    def row(pair: CasePair) -> list[object]:
        now, before, case = pair.now, pair.before, pair.now.case
        expected = list(case.expected) if len(case.expected) > 1 else "".join(case.expected)
        theirs = [before.status, before.score, before.output] if before else [None] * 3
        ours = [now.output, now.decided_by, now.reason]
        return [case.id, case.bucket, now.status, now.score, case.input, expected, *ours, *theirs]

    return _table(CASE_COLUMNS, map(row, pairs))


def costs_csv(costs: Sequence[RunCost]) -> bytes:
    """A cost that is unknown is an empty cell."""
    columns = ["run_id", "suite", "team", "time", *Cost.__dataclass_fields__]
    return _table(columns, ([row[name] for name in columns] for row in map(RunCost.to_json, costs)))


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet which splits at semicolons cannot start a cell inside a text.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows([columns, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8


def _cell(value: object) -> object:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return guarded(value) if isinstance(value, str) else value
