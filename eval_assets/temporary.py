"""Temporary folders that do not outlast their command, even one that is killed.

Beside each folder stands a file that its maker keeps locked. The system drops the lock when the maker ends,
however it ends, so a folder whose file can be locked is a leftover.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "eval-assets-"
LOCK_SUFFIX = ".in-use"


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
        finally:
            _remove(lock)


def remove_leftovers(parent: Path | None = None) -> None:
    """Remove this user's temporary folders whose commands have ended."""
    with suppress(OSError):  # on a full disk there may be no usable temporary folder
        for lock in (parent or Path(tempfile.gettempdir())).glob(f"{PREFIX}*{LOCK_SUFFIX}"):
            with suppress(OSError):  # it is in use, or another command has just removed it
                if lock.lstat().st_uid == os.getuid():
                    with lock.open("r+b") as held:
                        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove(lock)


def _remove(lock: Path) -> None:
    """The lock's file goes last, so that a removal that is cut short is taken up again."""
    folder = lock.with_suffix("")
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
