"""All that the store has on one run: its gate, its cases, and the run that it is held against."""

from dataclasses import dataclass

from eval_assets.gate.report import GateReport
from eval_assets.gate.reviews import report_of, unsettled
from eval_assets.reports.differences import Line, part_edits
from eval_assets.runs.engine import Engine
from eval_assets.runs.run import Run
from eval_assets.store.database import StoreError
from eval_assets.store.gates import GateRecord
from eval_assets.store.run_records import SHORTEST_PREFIX, RunRecord
from eval_assets.store.store import Store


@dataclass(frozen=True)
class RunView:
    run_id: str
    suite: str
    record: RunRecord | None  # None for a gate that measured nothing
    run: Run | None  # None where this store lacks the answers
    gates: list[GateRecord]  # the one that is shown comes first
    report: GateReport | None
    base_record: RunRecord | None
    base: Run | None
    edits: dict[str, list[Line]]


def view_of(engine: Engine, typed: str, gate_id: str = "", against: str = "") -> RunView:
    """By the id of a run or a gate. Raises InputError for an unknown one."""
    store, typed = engine.store, typed.strip().lower()
    gates = store.gates.starting_with(typed) if len(typed) >= SHORTEST_PREFIX else []
    if len({gate.run_id for gate in gates}) == 1:
        held = unsettled(store) if len(gates) > 1 else []
        gates.sort(key=lambda gate: (gate.gate_id != gate_id, gate not in held))
        run_id, suite, report = gates[0].run_id, gates[0].suite, report_of(store, gates[0].gate_id)
        record = store.run_records.find(run_id)
    else:
        record = store.run_records.named(typed)
        run_id, suite, report, gates = record.run_id, record.suite, None, []
    base = store.run_records.named(against) if against.strip() else _usual_base(store, record, report)
    edits = part_edits(store.snapshots, base.versions, record.versions) if base and record else {}
    return RunView(
        run_id, suite, record, _answers(engine, record), gates, report, base, _answers(engine, base), edits
    )


def _usual_base(store: Store, record: RunRecord | None, report: GateReport | None) -> RunRecord | None:
    """The gate's base, or else the run before this one on the trend."""
    if report and report.base_run_id:
        return store.run_records.find(report.base_run_id)
    if record is None:
        return None
    points = store.trend.of(record.suite)
    ids = [point.run_id for point in points]
    if record.run_id in ids:
        earlier = ids[: ids.index(record.run_id)]
    else:
        earlier = [point.run_id for point in points if point.time <= record.time]
    return store.run_records.find(earlier[-1]) if earlier else None


def _answers(engine: Engine, record: RunRecord | None) -> Run | None:
    if record is None or not engine.store.run_records.notes(record.run_id):
        return None
    try:
        run = engine.loop.wait(engine.replay(record))
    except StoreError:
        return None
    # Calls that this store never got would read as errors that the run never had.
    return run if run.tally.errors <= record.summary["counts"]["errors"] else None
