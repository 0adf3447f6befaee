"""Where one version of a project lies on disk."""

from dataclasses import dataclass
from pathlib import Path

from eval_assets.errors import InputError


@dataclass(frozen=True)
class Workspace:
    root: Path  # holds evals.yaml
    repository: Path  # the top of the git work tree, or `root` outside git
    origin: Path | None = None  # for the checkout of a ref: the work tree that it stands in for

    def path(self, name: str) -> Path:
        """Resolve a path from evals.yaml, which must stay inside the repository."""
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.repository) or ".git" in path.relative_to(self.repository).parts:
            raise InputError("this path leads outside the repository's files. Move it inside.", file=name)
        return path
