"""How far the judge agrees with the labels."""

from fastapi import APIRouter, Response

from eval_assets.cli.sessions import materialize_all
from eval_assets.config.yardsticks import read_yardstick
from eval_assets.errors import InputError
from eval_assets.judge.calibration import calibration_versions
from eval_assets.reports.figures import counted
from eval_assets.reports.standings import calibrations_of
from eval_assets.web.rendering import paged
from eval_assets.web.workbench import LAUNCHING, Visiting, explained

DISAGREEMENTS_PER_PAGE = 20
router = APIRouter()


@router.get("/calibration")
def report(visit: Visiting, page: int = 1) -> Response:
    yardstick, obstacle = None, None
    try:
        with visit.session() as session:
            read = read_yardstick(session.project, session.project.only_suite(visit.suite or None))
        yardstick = visit.engine.judges.current(read.yardstick)
    except InputError as error:
        obstacle = explained(error)[1]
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
    with LAUNCHING, visit.session() as session:
        plan = session.plan_calibration(visit.suite)
        materialize_all(session, [plan])
        found = session.calibration(plan)
    assert found
    return visit.done(f"Calibrated on {counted(found.labels, 'label')}.", "/calibration", suite=visit.suite)
