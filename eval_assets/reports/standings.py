"""Where each suite and each judge stands today."""

from dataclasses import dataclass
from datetime import timedelta

from eval_assets.gate.history import trend_of
from eval_assets.gate.reviews import report_of, waiting
from eval_assets.judge.calibration import Calibration, stored_calibration
from eval_assets.runs.spending import Cost, grouped, run_costs
from eval_assets.runs.suite import ABSENT
from eval_assets.store.gates import GateRecord
from eval_assets.store.runs import RunRecord
from eval_assets.store.store import Store
from eval_assets.store.tables import now

COST_DAYS = 30
RECENT = 30


@dataclass(frozen=True)
class Standing:
    """One suite's row in the overview."""

    suite: str
    latest: RunRecord | None  # of the trend, if there is one
    scores: list[float]  # of the trend, oldest first
    gates: list[GateRecord]  # newest first
    mde: float | None  # of the latest gate that measured one
    is_judged: bool
    calibration: Calibration | None
    waiting: int
    cost: Cost


def standings(store: Store, suites: list[str]) -> list[Standing]:
    """Gather each suite's recent scores, gates, calibration and cost."""
    costs = grouped(run_costs(store, now() - timedelta(COST_DAYS)), lambda run: run.suite)
    held = [gate.suite for gate in waiting(store)]

    def standing(suite: str) -> Standing:
        trend = [entry.record for entry in trend_of(store, suite)[-RECENT:]]
        latest = next(iter(trend[::-1] or store.runs(suite, 1)), None)
        gates = store.gates.of(suite, RECENT)
        reports = (report_of(store, gate.gate_id) for gate in gates)
        return Standing(
            suite,
            latest,
            [record.score for record in trend if record.score is not None],
            gates,
            next((report.mde for report in reports if report.mde is not None), None),
            bool(latest and latest.versions["judge"] != ABSENT),
            stored_calibration(store.facts, suite, latest.versions) if latest else None,
            held.count(suite),
            costs.get(suite) or Cost.summed([]),
        )

    return [standing(suite) for suite in suites]


def calibrations_of(store: Store, suite: str, versions: dict[str, str] | None) -> list[Calibration]:
    """List a suite's calibrations, newest first, but led by the one nearest to `versions`."""
    found = [Calibration(**each) for each in store.facts.under(f"calibration/{suite}/").values()]
    wanted = versions or {}

    def distance(calibration: Calibration) -> tuple[bool, bool]:
        unlike = {part for part in wanted if calibration.versions[part] != wanted[part]}
        return bool(unlike - {"labels"}), bool(unlike)

    return sorted((each for each in found if each.suite == suite), key=distance)
