"""Every suite at a glance, one suite over time, and one run beside another."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response

from eval_assets.core.errors import InputError
from eval_assets.gate.trend import history_of, metric_names, trend_of
from eval_assets.judge.calibration import stored_calibration
from eval_assets.reports.exports import cases_csv
from eval_assets.reports.run_view import RunView, filter_cases, pair_cases, status_counts, view_of
from eval_assets.reports.standings import COST_DAYS, metric_series, standings
from eval_assets.runs.suite import SCORE
from eval_assets.web.rendering import paged
from eval_assets.web.workbench import Visiting, download

GATES_SHOWN = 10
POINTS_PER_PAGE = 25
router = APIRouter()

RUNS_PER_PAGE = 50
CASES_PER_PAGE = 25
RUNS_SUGGESTED = 50


@router.get("/")
def overview(visit: Visiting) -> Response:
    """Show where each suite stands, and the latest gates."""
    found = standings(visit.store, visit.suites)
    gates = sorted((gate for each in found for gate in each.gates), key=lambda gate: gate.time, reverse=True)
    return visit.page("overview.html", standings=found, gates=gates[:GATES_SHOWN], cost_days=COST_DAYS)


@router.get("/trend")
def trend(
    visit: Visiting, last: Annotated[int, Query(ge=0)] = 50, page: int = 1, metric: str = SCORE
) -> Response:
    """Chart one of a suite's metrics over time."""
    entries = (
        trend_of(visit.store, visit.suite)
        or history_of(visit.store, visit.suite, None, experiments=False)[::-1]
    )
    names = metric_names(entries)
    metric = metric if metric in names else SCORE  # another suite may have been chosen since
    return visit.page(
        "trend.html",
        series=metric_series(entries, last, metric),
        metric=metric,
        metrics=names,
        last=last,
        entries=paged(entries[::-1], page, POINTS_PER_PAGE),
    )


def _view(visit: Visiting, run_id: str, gate: str = "", against: str = "") -> RunView:
    try:
        return view_of(visit.store, visit.runs, run_id, gate, against)
    except InputError as error:
        raise HTTPException(404, str(error)) from None


Viewed = Annotated[RunView, Depends(_view)]


@router.get("/runs")
def runs(visit: Visiting, page: int = 1) -> Response:
    """List a suite's runs."""
    return visit.page(
        "runs.html",
        entries=paged(history_of(visit.store, visit.suite, None), page, RUNS_PER_PAGE),
        gates={gate.run_id: gate for gate in reversed(visit.store.gates.of(visit.suite))},
    )


@router.get("/runs/{run_id}")
def run(
    visit: Visiting, view: Viewed, bucket: str = "", status: str = "", q: str = "", page: int = 1
) -> Response:
    """Show a run's cases beside those of its base."""
    pairs = filter_cases(pair_cases(view.run, view.base), bucket, text=q) if view.run else []
    return visit.page(
        "run.html",
        view=view,
        suite=view.suite,
        counts={"": len(pairs), **status_counts(pairs)},
        pairs=paged(filter_cases(pairs, status=status), page, CASES_PER_PAGE),
        others=[r for r in visit.store.runs(view.suite, RUNS_SUGGESTED) if r.run_id != view.run_id],
        calibration=view.record and stored_calibration(visit.store.facts, view.suite, view.record.versions),
    )


@router.get("/runs/{run_id}/cases.csv")
def cases(view: Viewed, bucket: str = "", status: str = "", q: str = "") -> Response:
    """Download the filtered cases as CSV."""
    if view.run is None:
        raise HTTPException(404, "This store has no cases of this run.")
    pairs = filter_cases(pair_cases(view.run, view.base), bucket, status, q)
    return download(f"cases-{view.run_id}", cases_csv(pairs, view.run, view.base))
