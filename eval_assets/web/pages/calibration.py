"""How far the judge agrees with the labels."""

from fastapi import APIRouter, Response

from eval_assets.core.errors import InputError
from eval_assets.core.formatting import counted
from eval_assets.defs.jobs import materialize
from eval_assets.pipeline.planning import plan_calibration
from eval_assets.pipeline.steps import Launcher
from eval_assets.project.yardsticks import read_yardstick
from eval_assets.reports.standings import calibrations_of
from eval_assets.runs.served_judges import with_served_judge
from eval_assets.runs.suite import calibration_versions
from eval_assets.web.rendering import paged
from eval_assets.web.workbench import LAUNCHING, Visiting, as_problem

DISAGREEMENTS_PER_PAGE = 20
router = APIRouter()


@router.get("/calibration")
def report(visit: Visiting, page: int = 1) -> Response:
    """Show the judge's calibrations, and where it disagrees with the labels."""
    yardstick, obstacle = None, None
    try:
        read = read_yardstick(visit.project, visit.project.only_suite(visit.suite or None))
        yardstick = with_served_judge(visit.store.facts, read.yardstick)
    except InputError as error:
        obstacle = as_problem(error)[1]
    versions = calibration_versions(yardstick) if yardstick else None
    found = calibrations_of(visit.store, visit.suite, versions)
    return visit.page(
        "calibration.html",
        calibrations=found,
        disagreements=paged(found[0].disagreements if found else [], page, DISAGREEMENTS_PER_PAGE),
        versions=versions,
        yardstick=yardstick,
        obstacle=obstacle,
    )


@router.post("/calibration")
def calibrate(visit: Visiting) -> Response:
    """Measure the judge against the labels as they are now."""
    with LAUNCHING:
        found = Launcher(visit.store, materialize).calibrate(
            plan_calibration(visit.store, visit.project, visit.suite)
        )
    return visit.done(f"Calibrated on {counted(found.labels, 'label')}.", "/calibration", suite=visit.suite)
