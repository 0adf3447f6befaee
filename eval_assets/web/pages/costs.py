"""The bill."""

from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from eval_assets.reports.exports import costs_csv
from eval_assets.reports.standings import NO_TEAM, run_series, team_series
from eval_assets.runs.spending import Cost, RunCost, by_activity, grouped, run_costs
from eval_assets.store.tables import now
from eval_assets.web.rendering import paged
from eval_assets.web.workbench import Visiting, download

RUNS_PER_PAGE = 20
router = APIRouter()


def _costs(visit: Visiting, days: Annotated[int, Query(ge=0, le=36500)] = 0) -> list[RunCost]:
    return run_costs(visit.store, now() - timedelta(days) if days else None)


Costs = Annotated[list[RunCost], Depends(_costs)]


@router.get("/costs")
def dashboard(
    visit: Visiting, costs: Costs, unit: Literal["dollars", "tokens"] | None = None, page: int = 1
) -> Response:
    """Show spending by team, suite, activity and run."""
    teams = grouped(costs, lambda run: run.team or NO_TEAM)
    total = Cost.summed(teams.values())
    in_tokens = unit == "tokens" if unit else not total.known_spent
    return visit.page(
        "costs.html",
        total=total,
        in_tokens=in_tokens,
        groups={"team": teams, "suite": grouped(costs, lambda run: run.suite)},
        activities=by_activity(visit.store, costs),
        runs=paged(costs, page, RUNS_PER_PAGE),
        by_team=costs and team_series(costs, in_tokens),
        by_run=run_series(costs, in_tokens),
    )


@router.get("/costs.csv")
def export(costs: Costs) -> Response:
    """Download the costs of runs as CSV."""
    return download("costs", costs_csv(costs))
