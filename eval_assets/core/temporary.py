"""Temporary folders that do not outlast their command, even one that is killed.

Beside each folder stands a file that its maker keeps locked. The system drops the lock when the maker ends,
however it ends, so a folder whose file can be locked is a leftover. Processes can be tied to a folder too.
"""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "eval-assets-"
LOCK_SUFFIX = ".in-use"
NEARLY_FULL = 2**20  # bytes; a failed write is taken back, which frees a little
PROCESSES_PREFIX = f"{PREFIX}processes-"
OWNER_VARIABLE = "EVAL_ASSETS_PROCESS_OWNER"


@contextmanager
def temporary_folder(prefix: str = PREFIX, parent: Path | None = None) -> Iterator[Path]:
    """Make a private folder in `parent`, by default the system's temporary folder, and remove it at the end.

    `prefix` must start with PREFIX. Leftovers in the same place are removed first.
    """
    assert prefix.startswith(PREFIX)
    remove_leftovers(parent)
    descriptor, name = tempfile.mkstemp(LOCK_SUFFIX, prefix, parent)
    lock = Path(name).resolve()
    with open(descriptor, "wb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        try:
            lock.with_suffix("").mkdir(mode=0o700)
            yield lock.with_suffix("")
        except Exception as error:
            if is_full(lock.parent):  # git does not say why it cannot write, and the removal makes room again
                error.add_note(f"{os.strerror(errno.ENOSPC)}: {lock.parent}")
            raise
        finally:
            _remove(lock)


@contextmanager
def owned_processes() -> Iterator[dict[str, str]]:
    """Give variables to start processes with. Whichever process has inherited them is killed at the end."""
    with temporary_folder(PROCESSES_PREFIX) as folder:
        yield {OWNER_VARIABLE: folder.name}


def remove_leftovers(parent: Path | None = None) -> None:
    """Remove this user's temporary folders whose commands have ended, and kill those commands' processes."""
    with suppress(OSError):  # on a full disk there may be no usable temporary folder
        locks = (parent or Path(tempfile.gettempdir())).glob(f"{PREFIX}*{LOCK_SUFFIX}")
        # Processes go first, or they could write to a folder that has just been removed.
        for lock in sorted(locks, key=lambda lock: not lock.name.startswith(PROCESSES_PREFIX)):
            with suppress(OSError):  # it is in use, or another command has just removed it
                if lock.lstat().st_uid == os.getuid():
                    with lock.open("r+b") as held:
                        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove(lock)


def is_full(folder: Path) -> bool:
    """Tell whether the folder's disk has next to no room."""
    try:
        return shutil.disk_usage(folder).free < NEARLY_FULL
    except OSError:
        return False


def _remove(lock: Path) -> None:
    """The lock's file goes last, so that a removal that is cut short is taken up again."""
    folder = lock.with_suffix("")
    if folder.name.startswith(PROCESSES_PREFIX):
        _kill_processes_of(folder.name)
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():  # build tools leave read-only folders
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        lock.unlink(missing_ok=True)


def _kill_processes_of(owner: str) -> None:
    import psutil

    killed: set[psutil.Process] = set()
    while True:  # one may start another just before it dies
        before = len(killed)
        for process in set(psutil.process_iter()) - killed:
            with suppress(psutil.Error, OSError):
                if process.environ().get(OWNER_VARIABLE) == owner and process.pid != os.getpid():
                    process.kill()
                    killed.add(process)
        if len(killed) == before:
            return
