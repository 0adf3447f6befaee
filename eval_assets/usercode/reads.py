"""Seeing which of some files user code opens."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from eval_assets.core.workspace import Workspace
from eval_assets.usercode.startup.sitecustomize import READS_VARIABLE


@dataclass(frozen=True)
class ReadLog:
    """A file in which Python processes note the watched files that they open."""

    path: Path

    def watching(self, workspace: Workspace, marks: Mapping[str, str]) -> dict[str, str]:
        """Give the variables that make a process watch these files. `marks` has their fingerprints by name."""
        notes = {
            os.path.realpath(repository / name): json.dumps([name, mark])
            for repository in (workspace.repository, workspace.working_tree.repository)
            for name, mark in marks.items()
        }
        return {READS_VARIABLE: json.dumps([str(self.path), notes])} if notes else {}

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
