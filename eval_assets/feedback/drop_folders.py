"""The files that wait in suites' drop folders."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from eval_assets.config.project import Project
from eval_assets.feedback.batches import SUFFIXES
from eval_assets.hashing import digest

QUIET_SECONDS = 5


@dataclass(frozen=True)
class Drop:
    suite: str
    file: str  # relative to the suite's folder
    key: str  # changes with the file, and with the columns that it is read by


def settled_files(project: Project, suite: str) -> Iterator[Drop]:
    """A file that was written a moment ago waits, since its last row may be half there."""
    settings = project.settings(suite).feedback
    if not settings.folder:
        return
    folder = project.workspace.root / settings.folder
    for path in sorted(folder.rglob("*")):
        file = path.relative_to(folder)
        if path.suffix.lower() not in SUFFIXES or any(part.startswith((".", "~")) for part in file.parts):
            continue
        try:
            status = path.stat()
        except OSError:  # renamed since the listing
            continue
        if path.is_file() and abs(time.time() - status.st_mtime) >= QUIET_SECONDS:
            key = digest([suite, str(file), status.st_size, status.st_mtime_ns, settings.columns])
            yield Drop(suite, str(file), key)
