"""Every suite at a glance, and one suite over time."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from eval_assets.gate.history import history_of, trend_of
from eval_assets.reports.series import score_series
from eval_assets.reports.standings import COST_DAYS, standings
from eval_assets.web.rendering import paged
from eval_assets.web.workbench import Visiting

GATES_SHOWN = 10
RUNS_PER_PAGE = 25
router = APIRouter()


@router.get("/")
def overview(visit: Visiting) -> Response:
    """Show where each suite stands, and the latest gates."""
    found = standings(visit.store, visit.suites)
    gates = sorted((gate for each in found for gate in each.gates), key=lambda gate: gate.time, reverse=True)
    return visit.page("overview.html", standings=found, gates=gates[:GATES_SHOWN], cost_days=COST_DAYS)


@router.get("/trend")
def trend(visit: Visiting, last: Annotated[int, Query(ge=0)] = 50, page: int = 1) -> Response:
    """Chart a suite's scores over time."""
    entries = trend_of(visit.store, visit.suite) or history_of(visit.store, visit.suite, None)[::-1]
    return visit.page(
        "trend.html",
        series=score_series(entries, last),
        last=last,
        entries=paged(entries[::-1], page, RUNS_PER_PAGE),
    )
