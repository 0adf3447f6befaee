"""Keeping a run: its record in the ledger, and its rows for DuckDB."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from eval_assets.costs.totals import export_costs
from eval_assets.hashing import digest
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.store.run_records import RunRecord
from eval_assets.store.store import Store
from eval_assets.store.tables import now


def publish(store: Store, run: Run, commit: str | None = None) -> Run:
    """Store a run. If its id stands for other scores already, it gets an id of its own."""
    suite, sample = run.suite, run.sample
    record = RunRecord(
        run.run_id, suite.name, suite.team, suite.versions, sample.number, sample.draw,
        run.score, run.summary() | {"full_cost": run.bill.full}, commit, now(),
    )  # fmt: skip
    notes = {
        "order": [result.id for result in run.cases],
        "errors": {result.id: result.reason for result in run.cases if result.status == "error"},
        "outcomes": [[result.status, result.score] for result in run.cases],
        "rival": suite.rival and suite.rival.to_json(),
        "prices": {purpose: price and price.model_dump() for purpose, price in run.prices.items()},
    }
    store.run_records.keep(record, notes)
    kept = store.run_records.named(run.run_id)
    if kept.score == run.score:
        _write_results(store, kept, run)
    elif run.score is not None:  # else another process has completed this run meanwhile
        outcomes = sorted((result.id, result.score) for result in run.cases)
        return publish(store, replace(run, run_id=digest([run.run_id, outcomes])), commit)
    return run


def revise(engine: Engine, run_ids: Iterable[str]) -> None:
    """Score runs again whose answers were replaced. If a score moves, the new run takes its place on the trend."""
    for record in map(engine.store.run_records.named, run_ids):
        run = publish(engine.store, engine.loop.wait(engine.rederive(record)), record.commit)
        if run.score != record.score:
            engine.store.trend.hand_over(record.run_id, None if run.score is None else run.run_id)


def rebuild_results(engine: Engine) -> None:
    """Write the Parquet of each run that has none here, as after a restore or with a shared ledger."""
    store = engine.store
    export_costs(store)
    for run_id in sorted(store.run_records.ids() - store.results.ids()):
        record = store.run_records.named(run_id)
        if not record.draw:
            _write_results(store, record, engine.loop.wait(engine.replay(record)))


def _write_results(store: Store, record: RunRecord, run: Run) -> None:
    fingerprint = digest([record.summary, [(r.id, r.reason) for r in run.cases if r.score is None]])
    if record.draw or store.results.holds(run.run_id, fingerprint):
        return
    low, high = run.interval or (None, None)
    headline = {
        **vars(record), **record.versions, **record.summary["counts"],
        "time": record.time.replace(tzinfo=None), "low": low, "high": high,
        "full_cost": run.bill.full,
    }  # fmt: skip
    tables = {
        "runs": [headline],
        "cases": [_case_row(record.suite, result) for result in run.cases],
        "checks": [{"case_id": r.id, **vars(check)} for r in run.cases for check in r.checks],
        "judgments": [
            {"case_id": r.id, **vars(grade), "reported_model": r.judgment.model}
            for r in run.cases
            if r.judgment
            for grade in r.judgment.grades
        ],
    }
    store.results.write(run.run_id, fingerprint, tables)


def _case_row(suite: str, result: CaseResult) -> dict[str, Any]:
    case = result.case
    row = {
        **result.to_json(),
        "suite": suite,
        "case_id": case.id,
        "case_group": case.group,
        "tags": case.tags,
        "feedback_id": str(case.metadata.get("feedback_id") or "") or None,
        "input": case.input if isinstance(case.input, str) else json.dumps(case.input, ensure_ascii=False),
        "expected": case.expected,
    }
    if result.generation is None:
        return row
    answer, call = result.generation.answer, result.generation.call
    tool_calls = [vars(tool_call) for tool_call in answer.tool_calls]
    return row | {
        "sources": [passage.source for passage in answer.context],
        "tool_calls": json.dumps(tool_calls) if tool_calls else None,
        "reported_model": call.model,
        "input_tokens": call.usage and call.usage.input,
        "output_tokens": call.usage and call.usage.output,
        "latency": call.latency,
        "cost": call.cost,
    }
