"""Celery workers on Redis. Celery is imported only by those who use them."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.core.secrets import Secrets
from eval_assets.pipeline.sharded_evaluator import Workers, WorkersGone
from eval_assets.pipeline.shards import Reply, fill
from eval_assets.project.opening import open_store

BROKER = "EVAL_ASSETS_BROKER_URL"
TAKEN_TASKS = "unacked_index"  # where Celery keeps the time at which each task was taken
FILL = "eval_assets.fill"
POLL = 0.1  # seconds
ROLL_CALL = 5  # seconds between two questions whether any worker is at work
LONGEST_SILENCE = 30  # seconds without an answer from any worker, which allows for a restart
LONGEST_IDLENESS = 120  # and with none at work, which allows for a dead worker's shard to be taken over
ALL_GONE = "Every worker has stopped answering. Start `eval-assets worker` again. The calls that had returned are kept."


def reach_workers(shards: int, tell: Callable[[str], None]) -> Workers:
    """Fail unless a worker answers, since a run would otherwise wait in silence."""
    with _connected() as app:
        # More than once, since a worker that is still starting misses a ping.
        if not any(app.control.ping(timeout=seconds, limit=1) for seconds in (1, 1, 4)):
            raise EvalAssetsError("No worker answers. Start `eval-assets worker` on each machine.")
    return Workers(shards, send_shards, tell)


async def send_shards(key: str, count: int) -> list[Reply]:
    """Have the workers fill the shards of an order, and wait until all have ended or one is refused."""
    replies: list[Reply] = []
    with _connected() as app:
        waiting = [app.send_task(FILL, (key, shard, count)).id for shard in range(count)]
        asked = heard = busy = time.monotonic()
        while waiting and not any(reply.refusal for reply in replies):
            await asyncio.sleep(POLL)
            if time.monotonic() > asked + ROLL_CALL:
                at_work = await asyncio.to_thread(app.control.inspect().active) or {}
                asked = time.monotonic()
                heard = asked if at_work else heard
                busy = asked if any(at_work.values()) else busy
                if asked > heard + LONGEST_SILENCE:
                    raise WorkersGone(ALL_GONE)
                if asked > busy + LONGEST_IDLENESS:  # Redis forgets a task whose worker dies as it takes it
                    return [*replies, Reply(problem="No worker is at work on it.")]
            for task in list(waiting):
                if (state := app.backend.get_task_meta(task))["status"] in app.backend.READY_STATES:
                    waiting.remove(task)
                    result, has_failed = state["result"], state["status"] != "SUCCESS"
                    replies.append(
                        Reply(problem=Secrets().scrub(repr(result))) if has_failed else Reply(**result)
                    )
    return replies


def _fill_shard(key: str, shard: int, of: int) -> dict[str, Any]:
    with open_store() as store:
        return fill(store, key, shard, of).model_dump()


def work(processes: int, lost_after: float) -> int:
    """Take shards until told to stop."""
    app = _app()
    from celery import signals
    from celery.worker.state import reserved_requests
    from redis import Redis

    app.task(name=FILL)(_fill_shard)
    # A task stays in Redis until it is done, and goes to another worker once its lease has run out.
    app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True, worker_prefetch_multiplier=1)
    app.conf.broker_transport_options = {
        "visibility_timeout": lost_after,
        "unacked_index_key": TAKEN_TASKS,
        "unacked_restore_interval": lost_after / 3,
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": lost_after,  # a worker may die while it holds the lock on restoring
    }
    worker = app.Worker(hostname=f"eval-assets-{os.getpid()}@{os.uname().nodename}", concurrency=processes)
    redis = Redis.from_url(app.conf.broker_url, socket_timeout=5)

    def renew_leases() -> None:
        """Celery never does, so it would take a long shard for a lost one, and run it twice."""
        if leases := {request.message.delivery_tag: time.time() for request in list(reserved_requests)}:
            redis.zadd(TAKEN_TASKS, leases, xx=True)

    def on_ready(**_: object) -> None:
        worker.timer.call_repeatedly(min(1, lost_after / 6), renew_leases)
        print("Ready for shards.", file=sys.__stderr__, flush=True)

    signals.worker_ready.connect(on_ready)
    worker.start()
    return int(worker.exitcode or 0)


@contextmanager
def _connected() -> Iterator[Any]:
    with _app() as app:
        from celery.exceptions import CeleryError
        from kombu.exceptions import KombuError
        from redis import RedisError

        try:
            yield app
        except (CeleryError, KombuError, RedisError) as error:
            raise EvalAssetsError(f"The Redis in {BROKER} cannot be reached: {error}") from None


def _app() -> Any:
    """The broker comes from the environment, since Dagster would show a password in a run's configuration."""
    if not find_spec("celery"):
        raise InputError("Workers need the `celery` extra. Install eval-assets again with it.")
    url = os.environ.get(BROKER, "").strip()
    if not url.startswith(("redis://", "rediss://")):
        raise InputError(f"Set {BROKER} to the workers' Redis, as redis://:PASSWORD@HOST:PORT/0.")
    from celery import Celery

    app = Celery("eval-assets", broker=url, backend=url)
    app.conf.broker_transport_options = {"max_retries": 3, "interval_start": 0, "interval_step": 0.2}
    return app
