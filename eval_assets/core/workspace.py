"""Where one version of a project lies on disk."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from eval_assets.core.errors import InputError

CHECKOUT_PREFIX = "eval-assets-checkout-"  # sitecustomize.py knows a checkout by this too


@dataclass(frozen=True)
class Workspace:
    """A project's folder, in the working tree or in a checkout."""

    root: Path  # holds evals.yaml
    repository: Path  # the top of the git work tree, or `root` outside git
    origin: Path | None = None  # for the checkout of a ref: the work tree that it stands in for

    @property
    def working_tree(self) -> "Workspace":
        """The user's own folder, which this is or stands in for."""
        if self.origin is None:
            return self
        return Workspace(self.origin / self.root.relative_to(self.repository), self.origin)

    def name_of(self, path: Path) -> str:
        """Name a path as git does, from the top of the repository."""
        return os.path.relpath(path, self.repository)

    def counterparts(self, paths: Iterable[Path], source: "Workspace") -> list[Path]:
        """Map another workspace's paths into this one."""
        inside = (path for path in paths if path.is_relative_to(source.repository))
        return [self.repository / path.relative_to(source.repository) for path in inside]

    def path(self, name: str) -> Path:
        """Resolve a path from evals.yaml, which must stay inside the repository."""
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.repository) or ".git" in path.relative_to(self.repository).parts:
            raise InputError("this path leads outside the repository's files. Move it inside.", file=name)
        return path
