"""Endings that come from outside: a signal, or a disk with no room."""

import errno
import os
import resource
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType

from eval_assets.core.errors import InputError
from eval_assets.core.temporary import is_full
from eval_assets.project.locations import find_store

CLEANING_TIME = 2.0  # seconds in which a repeated signal is ignored; a closing terminal sends two
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def interrupt_on_signals() -> None:
    """Make SIGTERM and SIGHUP unwind the command as Ctrl-C does, so that it cleans up."""
    ignored = {
        number for number in (signal.SIGINT, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_IGN
    }
    quiet_until = 0.0

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal quiet_until
        if number not in ignored and time.monotonic() >= quiet_until:
            quiet_until = time.monotonic() + CLEANING_TIME
            raise KeyboardInterrupt

    # Dagster gives SIGTERM the handler of SIGINT, which a shell sets to "ignore" for a background job.
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    if signal.SIGHUP not in ignored:  # as under nohup
        # Dagster and the web server have handlers of their own for SIGTERM, but none for SIGHUP.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def lack_of_space(error: BaseException) -> str | None:
    """Say what has run out and how to mend it, if lack of space lies behind a failure."""
    causes = list(_causes(error, set()))
    # Git, DuckDB and Postgres pass on only the system's words, and SQLite often not even those.
    words = " ".join(
        f"{cause} {getattr(cause, '__notes__', '')}" for cause in causes if not isinstance(cause, InputError)
    )
    refused = {code for code in NO_ROOM if os.strerror(code) in words}
    sqlite_codes = {
        getattr(cause, "sqlite_errorname", "").partition("_")[2].partition("_")[0] for cause in causes
    }
    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    if limit != resource.RLIM_INFINITY and (
        errno.EFBIG in refused
        or sqlite_codes & {"IOERR", "FULL"}
        or str(signal.strsignal(signal.SIGXFSZ)) in words
    ):
        return f"A write failed for lack of space: a file may hold only {limit:,} bytes. Raise `ulimit -f`."
    full = [str(folder) for folder in _written_folders() if is_full(folder)]
    may_be_space = sqlite_codes & {"IOERR", "CANTOPEN"} or any(isinstance(cause, OSError) for cause in causes)
    if not (refused or "FULL" in sqlite_codes or (full and may_be_space)):
        return None
    problem = "the disk quota is used up" if errno.EDQUOT in refused else "the disk is full"
    place = f" at {' and '.join(full)}" if full else ""
    return (
        f"A write failed for lack of space: {problem}{place}. Free some space, or move the store with "
        "EVAL_ASSETS_STORE or the temporary folder with TMPDIR. Then run again: what was stored is kept."
    )


def _causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    """A group's member may have that group as its context, so all levels share `seen`."""
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
            yield from _causes(member, seen)
        error = error.__cause__ or error.__context__


def _written_folders() -> Iterator[Path]:
    with suppress(InputError, OSError):
        yield find_store()
    with suppress(OSError):
        yield Path(tempfile.gettempdir())
    if home := os.environ.get("DAGSTER_HOME"):
        yield Path(home).expanduser()
