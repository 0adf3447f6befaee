"""Metadata and check results for Dagster's UI."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from eval_assets.runs.case_result import CaseResult

MOST_ROWS = 20
MOST_CHARACTERS = 300


def table(rows: Iterable[dict[str, Any]]) -> dg.MetadataValue[Any]:
    """A table, not Markdown, so that a model's text stays text."""
    records = [
        dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in list(rows)[:MOST_ROWS]
    ]
    return dg.MetadataValue.table(records) if records else dg.MetadataValue.text("none")


def cases_table(results: Iterable[CaseResult]) -> dg.MetadataValue[Any]:
    return table(
        {"id": r.id, "input": r.case.question, "output": r.output, "reason": r.reason} for r in results
    )


def no_offenders(asset: str, name: str, offenders: list[str], *, warn: bool = False) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=not offenders,
        severity=dg.AssetCheckSeverity.WARN if warn else dg.AssetCheckSeverity.ERROR,
        metadata={"count": len(offenders), "offenders": dg.MetadataValue.json(offenders[:200])},
    )


def _cell(value: Any) -> str:
    return "" if value is None else str(value)[:MOST_CHARACTERS]
