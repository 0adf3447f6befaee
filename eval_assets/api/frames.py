"""Cases from a DataFrame, and results as one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import Cell
from eval_assets.runs.case_results import CaseResult
from eval_assets.runs.run import Run
from eval_assets.runs.yardstick import COST, LATENCY


def records_of(frame: pd.DataFrame) -> Iterator[dict[Any, Any]]:
    """Give a frame's rows as a table file would hold them. A named index is a column, and empty rows are skipped."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f'two columns are named "{repeated}". Rename or drop one.', file="dataset")
    # pandas makes floats of whole numbers when one is missing, and `convert_dtypes` undoes that.
    for row in frame.dropna(how="all").convert_dtypes().to_dict("records"):
        values = {name: _plain(value) for name, value in row.items()}
        yield {name: Cell(value) if isinstance(value, str) else value for name, value in values.items()}


def cases_frame(run: Run | None) -> pd.DataFrame:
    """Give a row for each case, with its metrics, and with `vars.NAME` and `metadata.NAME`."""
    return pd.DataFrame([_row(run, result) for result in run.cases] if run else [])


def _row(run: Run, result: CaseResult) -> dict[str, Any]:
    case, outcome = result.case, result.to_json()
    fields = {
        "id": case.id,
        "input": case.input,
        "expected": list(case.expected),
        **{name: outcome[name] for name in ("output", "status", "reason", "bucket")},
        "group": case.group,
        "tags": list(case.tags),
    }
    scores = run.metric_scores(case.id)
    figures = {
        **{f"metrics.{name}" if name in fields else name: scores.get(name) for name in run.metrics},
        **{name: outcome[name] for name in (LATENCY, COST)},
    }
    return {
        **fields,
        **{name: np.nan if value is None else value for name, value in figures.items()},
        **{f"vars.{name}": value for name, value in case.vars.items()},
        **{f"metadata.{name}": value for name, value in case.metadata.items()},
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if pd.isna(value):
        return None
    return value if isinstance(value, int | float) else str(value)
