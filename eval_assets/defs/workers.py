"""Celery workers on Redis. Celery is imported only by those who use them."""

import asyncio
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import dagster as dg

from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.core.secrets import Secrets
from eval_assets.pipeline.gate_shards import Reply, fill
from eval_assets.project.opening import open_store

BROKER = "EVAL_ASSETS_BROKER_URL"
TAKEN_TASKS = "unacked_index"  # where Celery keeps the time at which each task was taken
GATE_SHARD = "eval_assets.gate_shard"
POLL = 0.1  # seconds
PATIENCE = 60  # seconds between two questions whether any worker is at work
LONGEST_SILENCE = 30  # seconds without an answer from any worker, which allows for a restart
ALL_GONE = (
    "Every worker has stopped answering. Start `eval-assets worker`, and launch the run again. "
    "The calls that had returned are kept."
)


def celery_settings() -> dict[str, str]:
    """Read the broker from the environment, since Dagster would show a password in a run's configuration."""
    if not find_spec("dagster_celery"):
        raise InputError("Workers need the `celery` extra. Install eval-assets again with it.")
    url = os.environ.get(BROKER, "").strip()
    if not url.startswith(("redis://", "rediss://")):
        raise InputError(f"Set {BROKER} to the workers' Redis, as redis://:PASSWORD@HOST:PORT/0.")
    return {"broker": url, "backend": url}


@dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
def on_workers(_: dg.InitExecutorContext) -> dg.Executor:
    """Run each step on a Celery worker."""
    # Dagster registers its one task anew for each step that it sends.
    warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
    return _WatchedExecutor(_executor())


class _WatchedExecutor(dg.Executor):
    """Dagster's Celery executor, which by itself would wait for dead workers for ever."""

    def __init__(self, celery: Any) -> None:
        self._celery = celery

    @property
    def retries(self) -> Any:
        return self._celery.retries

    def app_args(self) -> Any:
        """Celery's executor asks the run's executor for these, and not itself."""
        return self._celery.app_args()

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with _while_workers_answer():
            yield from self._celery.execute(plan_context, execution_plan)


@contextmanager
def _while_workers_answer() -> Iterator[None]:
    """Fail the tasks that the block has sent once no worker answers, which ends its wait for them."""
    from celery.signals import after_task_publish
    from kombu.exceptions import KombuError
    from redis import RedisError

    tasks: list[str] = []
    is_over, are_gone = threading.Event(), threading.Event()

    def note_task(headers: dict[str, Any], **_: object) -> None:
        tasks.append(headers["id"])

    def watch() -> None:
        with _app() as app:
            heard = time.monotonic()
            while not is_over.wait(1):
                with suppress(KombuError, RedisError):  # the executor reports a Redis that stays away
                    if app.control.ping(timeout=2, limit=1):
                        heard = time.monotonic()
                    elif time.monotonic() > heard + LONGEST_SILENCE:
                        are_gone.set()
                        for task in tasks:
                            app.backend.mark_as_failure(task, RuntimeError(ALL_GONE))

    after_task_publish.connect(note_task)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except dg.DagsterError:
        if are_gone.is_set():
            raise EvalAssetsError(ALL_GONE) from None
        raise
    finally:
        is_over.set()
        after_task_publish.disconnect(note_task)


def require_workers() -> None:
    """Fail unless a worker answers, since a run would otherwise wait in silence."""
    with _app() as app:
        from kombu.exceptions import OperationalError

        try:
            # More than once, since a worker that is still starting misses a ping.
            answers = any(app.control.ping(timeout=seconds, limit=1) for seconds in (1, 1, 4))
        except OperationalError as error:
            raise EvalAssetsError(f"The Redis in {BROKER} cannot be reached: {error}") from None
    if not answers:
        raise EvalAssetsError("No worker answers. Start `eval-assets worker` on each machine.")


async def send_shards(key: str, count: int) -> list[Reply]:
    """Have the workers fill the shards of a gate's order, and wait.

    They are plain Celery tasks, since the gate's Dagster run is under way and no other may start inside it.
    """
    from celery.exceptions import CeleryError
    from kombu.exceptions import KombuError
    from redis import RedisError

    replies: list[Reply] = []
    with _app() as app:
        waiting = []
        try:
            for number in range(count):
                waiting.append(app.send_task(GATE_SHARD, (key, number), queue="dagster").id)
            asked, was_idle = time.monotonic(), False
            while waiting and not any(reply.refusal for reply in replies):
                await asyncio.sleep(POLL)
                # Redis forgets a task whose worker dies just as it takes it, and all workers may be dead.
                if time.monotonic() > asked + PATIENCE:
                    is_idle = not any((await asyncio.to_thread(app.control.inspect().active) or {}).values())
                    if is_idle and was_idle:
                        return [*replies, Reply(problem="No worker is at work on it.")]
                    asked, was_idle = time.monotonic(), is_idle
                for task in list(waiting):
                    if (state := app.backend.get_task_meta(task))["status"] in app.backend.READY_STATES:
                        waiting.remove(task)
                        result, has_failed = state["result"], state["status"] != "SUCCESS"
                        replies.append(
                            Reply(problem=Secrets().scrub(repr(result))) if has_failed else Reply(**result)
                        )
        except (CeleryError, KombuError, RedisError) as error:
            raise EvalAssetsError(f"The Redis in {BROKER} cannot be reached: {error}") from None
    return replies


def _fill_shard(key: str, number: int) -> dict[str, Any]:
    with open_store() as store:
        return fill(store, key, number).model_dump()


def work(processes: int, lost_after: float) -> int:
    """Take shards until told to stop."""
    app = _app()
    from celery import signals
    from dagster_celery.tasks import create_task

    create_task(app)  # type: ignore[no-untyped-call]
    app.task(name=GATE_SHARD)(_fill_shard)
    # A task stays in Redis until it is done, and goes to another worker once its lease has run out.
    app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)
    app.conf.broker_transport_options = {
        "visibility_timeout": lost_after,
        "unacked_index_key": TAKEN_TASKS,
        "unacked_restore_interval": lost_after / 3,
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": lost_after,  # a worker may die while it holds the lock on restoring
    }
    worker = app.Worker(hostname=f"eval-assets-{os.getpid()}@{os.uname().nodename}", concurrency=processes)

    def on_ready(**_: object) -> None:
        worker.timer.call_repeatedly(min(1, lost_after / 6), _shard_keeper(worker.pool))
        print("Ready for shards.", file=sys.__stderr__, flush=True)

    signals.worker_ready.connect(on_ready)
    worker.start()
    return int(worker.exitcode or 0)


def _shard_keeper(pool: Any) -> Callable[[], None]:
    from celery.worker.state import active_requests, reserved_requests, revoked
    from redis import Redis

    redis = Redis.from_url(celery_settings()["broker"], socket_timeout=5)

    def keep() -> None:
        # Dagster only withdraws a cancelled run's tasks, and those that had begun would go on paying.
        for request in [request for request in active_requests if request.id in revoked]:
            request.terminate(pool)
        # Celery never renews a lease, so it would take a long shard for a lost one, and run it twice.
        if leases := {request.message.delivery_tag: time.time() for request in list(reserved_requests)}:
            redis.zadd(TAKEN_TASKS, leases, xx=True)

    return keep


def _executor() -> Any:
    settings = celery_settings()
    from dagster_celery.executor import CeleryExecutor

    return CeleryExecutor.for_cli(**settings)  # type: ignore[no-untyped-call]


def _app() -> Any:
    executor = _executor()
    from dagster_celery.make_app import make_app

    return make_app(executor.app_args())  # type: ignore[no-untyped-call]
