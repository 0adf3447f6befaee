"""Adding the files of each suite's drop folder."""

import json

import dagster as dg

from eval_assets.config.locations import find_root
from eval_assets.defs.resources import explained
from eval_assets.errors import InputError
from eval_assets.session import Session


class DroppedFile(dg.Config):
    suite: str
    file: str


@dg.op
def add_dropped_file(context: dg.OpExecutionContext, config: DroppedFile) -> None:
    from eval_assets.feedback.intake import add_file

    with explained(), Session(find_root()) as session:
        settings = session.project.settings(session.project.only_suite(config.suite)).feedback
        path = session.workspace.root / (settings.folder or "") / config.file
        intake = add_file(session.store, config.suite, path, config.file, settings.columns)
    context.add_output_metadata(
        {"added": intake.added, "already_known": intake.already_known, "set_aside": intake.set_aside}
    )


@dg.job(executor_def=dg.in_process_executor, resource_defs={"io_manager": dg.mem_io_manager})
def add_feedback_file() -> None:
    """Add one file of a drop folder to its suite's queue."""
    add_dropped_file()


@dg.sensor(job=add_feedback_file, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def feedback_drop(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Give each new or changed file a run of its own, so that a bad file stops no other."""
    from eval_assets.feedback.drop_folders import settled_files

    try:
        with Session(find_root()) as session:
            project = session.project
            suites = [name for name in project.suite_names(None) if project.settings(name).feedback.folder]
            drops = [drop for suite in suites for drop in settled_files(project, suite)]
    except InputError as error:
        return dg.SensorResult(skip_reason=str(error))
    if not suites:
        return dg.SensorResult(skip_reason="No suite has a `feedback.folder`.")
    seen = set(json.loads(context.cursor or "[]"))
    requests = [
        dg.RunRequest(
            drop.key,
            {"ops": {"add_dropped_file": {"config": {"suite": drop.suite, "file": drop.file}}}},
            {"suite": drop.suite},
        )
        for drop in drops
        if drop.key not in seen
    ]
    return dg.SensorResult(
        run_requests=requests,
        skip_reason=None if requests else "Nothing new.",
        cursor=json.dumps([drop.key for drop in drops]),
    )
