"""Runs share this lock and pruning takes it alone, so that no call is removed under a run that reuses it.

It ends with the process that holds it, however that process ends.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

WORK_LOCK = 0x6576616D  # any number that other users of the database are unlikely to lock


@contextmanager
def file_lock(path: Path, alone: bool) -> Iterator[bool]:
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        yield is_held


@contextmanager
def postgres_lock(engine: sa.Engine, alone: bool) -> Iterator[bool]:
    take = sa.func.pg_try_advisory_lock if alone else sa.func.pg_advisory_lock_shared
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            yield connection.scalar(sa.select(take(WORK_LOCK))) is not False
        finally:
            connection.invalidate()  # back in the pool, it would keep the lock
