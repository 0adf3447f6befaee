"""A series: a run that has planned partitions, and the runs of the asset jobs that a sensor launches on them.

Dagster fixes a run's partition before the run starts, so no run can materialize a partition that it has planned.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg

from eval_assets.core.errors import EvalAssetsError, InputError, MissingKey, NotFound
from eval_assets.core.settings import Frozen
from eval_assets.pipeline.partitions import NoResult
from eval_assets.store.store import Store

STAGE = "eval-assets/stage"  # on the first run
UNDER_WAY, ENDED = "under way", "ended"
PLANNED_BY = "eval-assets/planned_by"  # on the others
# Dagster's default launcher cannot tell that a run's process is gone, so each run keeps this tag fresh.
HEARTBEAT = "eval-assets/heartbeat"
HEARTBEAT_SECONDS = 15
LONGEST_SILENCE = 90  # seconds without a heartbeat

FAULTS = {kind.__name__: kind for kind in (NoResult, MissingKey, NotFound, InputError, EvalAssetsError)}
FAILED = "The run failed with no verdict. Dagster's log says why."
CANCELLED = "The run was cancelled, or a newer push superseded it."


class Launch(Frozen):
    """One run that is still to be launched."""

    job: str
    partition: str
    tags: dict[str, str] = {}
    config: dict[str, Any] = {}


def hand_over(
    context: dg.OpExecutionContext | dg.AssetExecutionContext, store: Store, launches: Sequence[Launch]
) -> None:
    """Have the sensor `planned_partitions` launch these runs once this one has ended."""
    if launches:
        store.plans.keep(_key(context.run), {"launches": [each.model_dump() for each in launches]})
        # A command's run has had no heartbeat so far.
        context.instance.add_run_tags(
            context.run.run_id, {STAGE: UNDER_WAY, HEARTBEAT: str(int(time.time()))}
        )


class Series:
    """The state of a series, as Dagster and the store have it now."""

    def __init__(self, instance: dg.DagsterInstance, store: Store, first: dg.DagsterRun) -> None:
        self._instance, self.first = instance, first
        kept = store.plans.read(_key(first)) or {"launches": []}
        self.launches = [Launch(**each) for each in kept["launches"]]
        later = runs_with(instance, {PLANNED_BY: first.run_id})
        self._runs = {run.tags["dagster/partition"]: run for run in later}
        self._active = [run for run in (first, *later) if not run.is_finished]

    @property
    def has_ended(self) -> bool:
        """Whether no run is at work, and none is to come."""
        return not self._active and self.first.tags.get(STAGE) != UNDER_WAY

    def advance(self) -> list[dg.RunRequest]:
        """Request the next runs, or note that none is left."""
        if self._active:
            return []
        waiting = [each for each in self.launches if each.partition not in self._runs]
        if not waiting:
            self.mark(ENDED)
        # Runs that make calls take turns, so that they keep to one `concurrency` and pay for no call twice.
        free = [each for each in waiting[1:] if each.job == "verdict"]
        return [
            dg.RunRequest(
                run_key=f"{self.first.run_id}/{each.partition}",
                run_config=each.config,
                tags=each.tags | {PLANNED_BY: self.first.run_id},
                job_name=each.job,
                partition_key=each.partition,
            )
            for each in waiting[:1] + free
        ]

    def cancel(self) -> None:
        """Stop the runs that are at work, and launch no more."""
        if self.first.tags.get(STAGE) == UNDER_WAY:
            self.mark(ENDED)
        for run in self._active:
            if run.status in (dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTED):
                self._instance.run_coordinator.cancel_run(run.run_id)

    def mark(self, stage: str) -> None:
        """Note how far the series has come."""
        self._instance.add_run_tags(self.first.run_id, {STAGE: stage})

    def faults(self) -> dict[str, EvalAssetsError | None]:
        """Give each partition of a series that has ended, with the reason why its run did not succeed."""
        return {each.partition: self.fault_of(self._runs.get(each.partition)) for each in self.launches}

    def fault_of(self, run: dg.DagsterRun | None) -> EvalAssetsError | None:
        """Read back the error that `explained` has logged for a run that has ended."""
        if run is None or run.status == dg.DagsterRunStatus.CANCELED:
            return EvalAssetsError(CANCELLED)
        if run.is_success:
            return None
        failures = self._instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
        for record in failures.records:
            failure = record.event_log_entry.get_dagster_event().step_failure_data.user_failure_data
            if failure and "kind" in failure.metadata:
                return FAULTS[str(failure.metadata["kind"].value)](failure.description or FAILED)
        return EvalAssetsError(FAILED)


def runs_with(
    instance: dg.DagsterInstance, tags: dict[str, Any], job: str | None = None
) -> list[dg.DagsterRun]:
    """List the runs with these tags, oldest first. One whose process is gone is failed, which the next look sees."""
    records = instance.get_run_records(dg.RunsFilter(job_name=job, tags=tags), ascending=True)
    for record in records:
        run = record.dagster_run
        last = max(float(run.tags.get(HEARTBEAT, 0)), record.start_time or 0)
        is_running = run.status in (dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING)
        if is_running and time.time() - (last or record.update_timestamp.timestamp()) > LONGEST_SILENCE:
            instance.report_run_failed(run, "The run's process is gone. Its host may have restarted.")
    return [record.dagster_run for record in records]


@contextmanager
def heartbeat(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Show that the run is alive for as long as the block lasts."""
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            try:
                instance.add_run_tags(run_id, {HEARTBEAT: str(int(time.time()))})
            except Exception as error:  # whatever its storage raises, the next beat may get through
                dg.get_dagster_logger().warning("The heartbeat was not recorded: %s", error)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _key(run: dg.DagsterRun) -> str:
    return f"series/{run.run_id}"
