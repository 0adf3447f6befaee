"""Labelling answers without seeing the judge's verdict, and how far the judge agrees with the labels."""

from functools import partial
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from eval_assets.core.errors import InputError
from eval_assets.core.formatting import counted
from eval_assets.feedback.decisions import curator
from eval_assets.golden.labelling import Labelling
from eval_assets.judge.calibration import of_judge
from eval_assets.pipeline.planning import plan_calibration, source_of_metric
from eval_assets.pipeline.steps import Launcher
from eval_assets.project.yardsticks import read_yardstick
from eval_assets.reports.standings import calibrations_of
from eval_assets.runs.served_judges import with_served_judge
from eval_assets.runs.transcripts import lines_of
from eval_assets.runs.yardstick import SCORE, Scoring
from eval_assets.stats.intervals import rate
from eval_assets.web.rendering import link, paged
from eval_assets.web.workbench import LAUNCHING, Field, Visit, Visiting, as_problem

router = APIRouter()

DISAGREEMENTS_PER_PAGE = 20
RECENT_LABELS = 10
Count = Annotated[int, Query(ge=0, le=10**6)]


class _Judge:
    """The judge that an address names: a metric's own, or else the suite's first."""

    def __init__(self, visit: Visit, metric: str) -> None:
        self._visit, self.metric = visit, metric or SCORE
        self.metrics: list[str] = []  # those that have a judge
        self.scoring: Scoring | None = None
        self.obstacle: str | None = None
        try:
            whole = read_yardstick(visit.project, visit.project.only_suite(visit.suite or None)).yardstick
            scorings = with_served_judge(visit.store, whole).scorings
            self.metrics = [name for name, scoring in scorings.items() if scoring.judge]
            self.metric = source_of_metric(whole, metric or next(iter(self.metrics), SCORE))
            self.scoring = scorings[self.metric]
        except InputError as error:
            self.obstacle = as_problem(error)[1]
        self.query: dict[str, Any] = {
            "suite": visit.suite,
            "metric": None if self.metric == SCORE else self.metric,
        }

    def labelling(self, by: str) -> Labelling:
        """Open its label file for a labeller."""
        if self.obstacle:
            raise InputError(self.obstacle)
        visit = self._visit
        return Labelling(visit.store, visit.runs, visit.project, visit.suite, self.metric, by)

    def page(self, template: str, **facts: Any) -> Response:
        """Render a page whose links stay with this judge."""
        return self._visit.page(template, judge=self, at=partial(link, **self.query), **facts)


@router.get("/labels")
def show_answer(
    visit: Visiting, metric: str = "", answer: str = "", skip: Count = 0, rename: str = ""
) -> Response:
    """Show an answer to label. Each has an address of its own, so that Back returns to the same one."""
    judge = _Judge(visit, metric)
    try:
        work = judge.labelling(visit.name)
        label = work.find(answer) if answer else next(islice(work.offered(), skip, None), None)
    except InputError as error:
        return judge.page("labels.html", obstacle=as_problem(error)[1])
    if label and work.by and not (answer or rename or visit.sent.fields):
        return RedirectResponse(link("/labels", **judge.query, answer=label.shown_id, skip=skip or None), 303)
    return judge.page(
        "labels.html",
        obstacle=None,
        work=work,
        label=label,
        skip=skip,
        recent=work.recent(RECENT_LABELS),
        latest=next(iter(work.recent(1, only_own=True)), None),
        ceiling=rate(shared := work.known.agreement_of_people()),
        shared=len(shared),
        lines_of=lines_of,
    )


@router.post("/labels/name")
def remember_name(visit: Visiting, metric: str = "", by: Field = "") -> Response:
    """Remember the labeller's name."""
    return visit.done("", "/labels", by=curator(visit.by(by)), suite=visit.suite, metric=metric or None)


@router.post("/labels")
def label_answer(
    visit: Visiting,
    answer: str,
    choice: Field,
    metric: str = "",
    skip: Count = 0,
    page: Count = 0,
    by: Field = "",
    why: Field = "",
) -> Response:
    """Give, change or undo the visitor's label. With `page`, return to that page of the calibration."""
    judge = _Judge(visit, metric)
    work, is_undo = judge.labelling(visit.by(by)), choice == "undo"
    # A label replaces only its giver's own, so one from a page that Back restored is a correction.
    with visit.writing(lambda: work.seen(answer) if is_undo else answer):
        notice = work.undo(answer) if is_undo else work.give(answer, choice, why)
    if page:
        return visit.done(notice, "/calibration", by=work.by, **judge.query, page=page)
    place = {"answer": answer if is_undo else None, "skip": skip or None}
    return visit.done(notice, "/labels", by=work.by, **judge.query, **place)


@router.get("/calibration")
def report(visit: Visiting, metric: str = "", page: int = 1) -> Response:
    """Show the judge's calibrations, and where it disagrees with the labels."""
    judge = _Judge(visit, metric)
    scoring = judge.scoring
    versions = scoring.calibration_versions if scoring else None
    found = of_judge(calibrations_of(visit.store, visit.suite, versions), judge.metric, versions)
    return judge.page(
        "calibration.html",
        calibrations=found,
        disagreements=paged(found[0].disagreements if found else [], page, DISAGREEMENTS_PER_PAGE),
        versions=versions,
        work=judge.labelling(visit.name) if scoring and scoring.labels is not None else None,
    )


@router.post("/calibration")
def calibrate(visit: Visiting, metric: str = "") -> Response:
    """Measure the judge against the labels as they are now."""
    from eval_assets.defs.jobs import materialize  # no page needs Dagster, which is slow to load

    with LAUNCHING:
        plan = plan_calibration(visit.store, visit.project, visit.suite, metric or SCORE)
        found = Launcher(visit.store, materialize).calibrate(plan)
    notice = f"Calibrated on {counted(found.labels, 'label')}."
    return visit.done(notice, "/calibration", suite=visit.suite, metric=metric or None)
