"""Seeing which of some files user code opens."""

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from eval_assets.core.hashing import digest
from eval_assets.core.workspace import Workspace
from eval_assets.usercode.startup.sitecustomize import READS_VARIABLE


@dataclass(frozen=True)
class ReadLog:
    """A file in which Python processes note the watched files that they open."""

    path: Path

    def watching(self, workspace: Workspace, marks: Mapping[str, str]) -> dict[str, str]:
        """Give the variables that make a process watch these files. `marks` has their fingerprints by name."""
        if not marks:
            return {}
        # In a file, since a variable has no room for the names of a thousand pictures.
        listing = self.path.with_name(f"{digest(marks)}.watched")
        listing.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=listing.parent, delete=False) as draft:
            json.dump(marks, draft)
        os.replace(draft.name, listing)
        repositories = sorted({str(workspace.repository), str(workspace.working_tree.repository)})
        return {READS_VARIABLE: json.dumps([str(self.path), str(listing), repositories])}

    def opened(self) -> dict[str, str]:
        """Give the fingerprint that each file had when it was first opened, by name."""
        lines = self.path.read_text(encoding="utf-8").splitlines() if self.path.exists() else []
        return dict(map(json.loads, reversed(lines)))


def clear_access_time(path: Path) -> None:
    """Let the file system tell whether a program in any language reads a file from now on."""
    os.utime(path, ns=(0, path.stat().st_mtime_ns))


def was_accessed(path: Path) -> bool:
    """Tell whether a file was read or removed since its access time was cleared. Some file systems never say."""
    return not path.exists() or path.stat().st_atime_ns > 0
