"""The demo's git repository."""

import shutil
from pathlib import Path

from eval_assets.errors import InputError
from eval_assets.git import git

MARKER = ".git/eval-assets-demo"
AUTHOR = ("user.name=eval-assets demo", "user.email=demo@example.invalid", "commit.gpgsign=false")


def demo_data() -> Path:
    in_wheel = Path(__file__).parent / "data"
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "data"


class DemoRepository:
    def __init__(self, folder: Path) -> None:
        """Start anew in the folder, which must be empty or hold a demo that nobody has changed."""
        self.root = folder.resolve()
        self._clear(folder)
        shutil.copytree(demo_data(), self.root, ignore=shutil.ignore_patterns(".evals"), dirs_exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")
        self.commit("Add the help desk")

    def git(self, *arguments: str) -> str:
        return git(self.root, *arguments, settings=AUTHOR)

    def commit(self, message: str) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--no-verify", "--message", message)
        self.seal()

    def seal(self) -> None:
        """Note how the demo left the folder, which may be cleared only while it is still so."""
        (self.root / MARKER).write_text(self._state())

    def apply(self, change: str, name: str, message: str) -> None:
        shutil.copyfile(self.root / "changes" / change, self.root / name)
        self.commit(message)

    def _state(self) -> str:
        return self.git("show-ref") + self.git("status", "--porcelain")

    def _clear(self, folder: Path) -> None:
        if not self.root.exists() or not any(self.root.iterdir()):
            return
        marker = self.root / MARKER
        if not marker.exists() or marker.read_text() != self._state():
            raise InputError("this folder holds other work. Name an empty one.", file=str(folder))
        shutil.rmtree(self.root)
