"""The demo. Each of its steps is a command that a user would type."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from eval_assets.cli.app import app
from eval_assets.cli.common import show
from eval_assets.core.errors import EvalAssetsError, ExitCode, InputError
from eval_assets.git.commands import git

MARKER = ".git/eval-assets-demo"
AUTHOR = ("user.name=eval-assets demo", "user.email=demo@example.invalid", "commit.gpgsign=false")

ENDINGS = {ExitCode.DONE: "passed", ExitCode.BLOCKED: "was blocked", ExitCode.REVIEW: "waits for a review"}


def demo_data() -> Path:
    """Return the folder of the demo's project, in a wheel or in a source tree."""
    in_wheel = Path(__file__).parent / "demo_data"
    return in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "data"


class DemoRepository:
    """The git repository in which the demo runs."""

    def __init__(self, folder: Path) -> None:
        """Start anew in the folder, which must be empty or hold a demo that nobody has changed."""
        self.root = folder.resolve()
        self._clear(folder)
        shutil.copytree(demo_data(), self.root, ignore=shutil.ignore_patterns(".evals"), dirs_exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")
        self.commit("Add the help desk")

    def git(self, *arguments: str) -> str:
        """Run git as the demo's author."""
        return git(self.root, *arguments, settings=AUTHOR)

    def commit(self, message: str) -> None:
        """Commit the whole working tree."""
        self.git("add", "--all")
        self.git("commit", "--quiet", "--no-verify", "--message", message)
        self.seal()

    def seal(self) -> None:
        """Note how the demo left the folder, which may be cleared only while it is still so."""
        (self.root / MARKER).write_text(self._state())

    def apply(self, change: str, name: str, message: str) -> None:
        """Copy a prepared change over the named file, and commit it."""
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


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to make the demo's repository.")] = Path(
        "eval-assets-demo"
    ),
) -> None:
    """Score a help desk on local models: a baseline, a harmful change and its fix."""
    if find_spec("sentence_transformers") is None:
        raise InputError("The demo runs local models. Install eval-assets with its `local` extra.")
    repository = DemoRepository(folder)
    try:
        with _only_in(repository.root):
            verdicts = _story(repository)
    finally:
        repository.seal()
    _step("Verdicts")
    show(*(f"{change} {ENDINGS[code]}." for change, code in verdicts.items()))
    show("", f"To see it all in the workbench: eval-assets -C {shlex.quote(str(folder))} ui")


def _story(repository: DemoRepository) -> dict[str, ExitCode]:
    verdicts = {}
    _step("1. The baseline: a help desk on flan-t5-small, with an entailment model as its judge")
    _command("run")

    _step("2. A harmful change: the prompt cuts the retrieved context to save tokens")
    repository.git("switch", "--quiet", "--create", "shorter-prompt")
    repository.apply("harmful.md", "prompts/support.md", "Cut the context to save tokens")
    verdicts["The harmful change"] = _command("gate")

    _step("3. The fix: the context is back")
    repository.apply("fix.md", "prompts/support.md", "Keep the whole context")
    verdicts["Its fix"] = _command("gate")
    repository.git("switch", "--quiet", "main")
    repository.git("merge", "--quiet", "--no-verify", "shorter-prompt")

    _step("4. The fix is merged, and joins the trend with no new call")
    _command("run")

    _step("5. Complaints come in, and a curator promotes one")
    _command("feedback", "add", str(repository.root / "feedback/support.jsonl"))
    _command("feedback", "cluster")
    _command("golden", "promote", "fb-1", "--expected", "within 30 days", "--expected", "yes", "--by", "demo")
    repository.commit("Add a case from an incident")
    _command("run")

    _step("6. A doubtful change: the article on sharing is cut short")
    repository.git("switch", "--quiet", "--create", "shorter-article")
    repository.apply("sharing.md", "kb/sharing.md", "Shorten the article on sharing")
    verdicts["The shorter article"] = _command("gate")
    repository.git("switch", "--quiet", "main")
    return verdicts


def _step(title: str) -> None:
    show("", Text(title, "bold underline"))


def _command(*arguments: str) -> ExitCode:
    show("", Text(f"$ eval-assets {shlex.join(arguments)}", "dim"))
    code = app(arguments, prog_name="eval-assets", standalone_mode=False)
    if code not in ENDINGS:
        raise EvalAssetsError("The demo cannot go on.")
    return ExitCode(code)


@contextmanager
def _only_in(root: Path) -> Iterator[None]:
    """The demo's runs must not land in a team's store, ledger or Dagster instance."""
    theirs = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        if name.startswith(("EVAL_ASSETS_", "DAGSTER_HOME"))
    }
    os.environ["EVAL_ASSETS_PROJECT"] = str(root)
    try:
        yield
    finally:
        del os.environ["EVAL_ASSETS_PROJECT"]
        os.environ.update(theirs)
