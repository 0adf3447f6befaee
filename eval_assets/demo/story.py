"""What the demo does. Each step is a command that a user would type."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from rich.text import Text

from eval_assets.cli.app import app
from eval_assets.cli.shared import show
from eval_assets.demo.repository import DemoRepository
from eval_assets.errors import EvalAssetsError, ExitCode, InputError

ENDINGS = {ExitCode.DONE: "passed", ExitCode.BLOCKED: "was blocked", ExitCode.REVIEW: "waits for a review"}


def tell_story(folder: Path) -> None:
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
