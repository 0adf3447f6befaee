"""Labelling answers without seeing the judge's verdict, and how far the judge agrees with the labels."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from threading import Lock
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from eval_assets.core.errors import InputError
from eval_assets.core.formatting import counted
from eval_assets.core.hashing import digest
from eval_assets.defs.jobs import materialize
from eval_assets.feedback.decisions import curator
from eval_assets.golden.label_picking import LabelFile, pick_answers
from eval_assets.judge.labels import Choice, Label, identity
from eval_assets.pipeline.planning import plan_calibration
from eval_assets.pipeline.steps import Launcher
from eval_assets.project.yardsticks import read_yardstick
from eval_assets.reports.standings import calibrations_of
from eval_assets.runs.served_judges import with_served_judge
from eval_assets.runs.suite import calibration_versions
from eval_assets.runs.transcripts import lines_of
from eval_assets.web.rendering import paged
from eval_assets.web.workbench import LAUNCHING, Field, Visit, Visiting, as_problem

# By the number of answers shown.
CHOICES: dict[int, dict[str, Choice]] = {1: {"pass": "pass", "fail": "fail"}, 2: {"1": 1, "2": 2}}
WRITING = Lock()  # two opposite labels of one person would make the file unreadable
router = APIRouter()

DISAGREEMENTS_PER_PAGE = 20


@router.get("/labels")
def next_answer(visit: Visiting, skip: Annotated[int, Query(ge=0, le=10**6)] = 0) -> Response:
    """Show the next answer that has no label."""
    try:
        suite = visit.project.only_suite(visit.suite or None)
        file, rubric = LabelFile(visit.project, suite), read_yardstick(visit.project, suite).yardstick.rubric
        known, label = file.read(), next(islice(_unlabelled(visit, file), skip, None), None)
    except InputError as error:
        return visit.page("labels.html", obstacle=as_problem(error)[1])
    facts = {
        "file": file,
        "known": known,
        "rubric": rubric,
        "label": label,
        "skip": skip,
        "lines_of": lines_of,
    }
    return visit.page("labels.html", 200, obstacle=None, shown=label and _as_shown(label), **facts)


@router.post("/labels/name")
def remember_name(visit: Visiting, by: Field = "") -> Response:
    """Remember the labeller's name."""
    return visit.done("", "/labels", by=curator(by), suite=visit.suite)


@router.post("/labels")
def add(
    visit: Visiting, shown: Field, choice: Field, by: Field = "", skip: Annotated[int, Form()] = 0
) -> Response:
    """Add a label for the answer that was shown."""
    with WRITING:
        file = LabelFile(visit.project, visit.project.only_suite(visit.suite))
        same = (each for each in _unlabelled(visit, file) if shown.startswith(each.key))
        label = next((each for each in same if _as_shown(each) == shown), None)
        if label is None:
            notice = "Nothing was added: that answer has a label already, or is no longer on offer."
        elif chosen := CHOICES[len(label.answers)].get(choice):
            file.add([replace(label, label=chosen, by=curator(by), source="human")])
            notice = f"Added `{chosen}` to the end of {file.name}."
        else:
            raise InputError(f"The label is {' or '.join(CHOICES[len(label.answers)])}.")
    return visit.done(notice, "/labels", suite=visit.suite, skip=skip)


def _unlabelled(visit: Visit, file: LabelFile) -> Iterator[Label]:
    yield from file.read().pending
    yield from pick_answers(visit.store, visit.runs, visit.suite, file, sys.maxsize)


def _as_shown(label: Label) -> str:
    """With the order of a pair, which the key leaves out and the label depends on."""
    return f"{label.key}-{digest([*map(identity, label.answers)])}"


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
