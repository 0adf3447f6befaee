"""The bill."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from eval_assets.reports.exports import costs_csv
from eval_assets.reports.standings import run_series, team_series
from eval_assets.store.spending import KINDS, Change, Statement, statement_of
from eval_assets.web.rendering import paged
from eval_assets.web.workbench import Visiting, download

RUNS_PER_PAGE = 20
router = APIRouter()


def _statement(visit: Visiting, days: Annotated[int, Query(ge=0, le=36500)] = 0, team: str = "") -> Statement:
    return statement_of(visit.store.database, days, team)


Chosen = Annotated[Statement, Depends(_statement)]


@router.get("/costs")
def dashboard(
    visit: Visiting, found: Chosen, unit: Literal["dollars", "tokens"] | None = None, page: int = 1
) -> Response:
    """Show spending by team, suite, model, activity and run, against the period before."""
    in_tokens = unit == "tokens" if unit else found.is_told_in_tokens
    whole_runs = found.whole_runs()
    return visit.page(
        "costs.html",
        found=found,
        in_tokens=in_tokens,
        overall=found.before and Change(None, found.total, found.before.total),
        changes={kind: found.changes(kind, in_tokens) for kind in KINDS},
        runs=paged(found.runs, page, RUNS_PER_PAGE),
        stored=visit.store.run_records.ids(),
        by_team=found.runs and team_series(found.runs, in_tokens),
        by_run=run_series(whole_runs, in_tokens),
    )


@router.get("/costs.csv")
def export(found: Chosen) -> Response:
    """Download the chosen period's costs as CSV."""
    return download("costs", costs_csv(found.runs))
