"""What the demo does, step by step."""

from importlib.util import find_spec
from pathlib import Path

from rich.text import Text

from eval_assets.cli.sessions import materialize_all, open_session
from eval_assets.cli.shared import show
from eval_assets.demo.repository import DemoRepository
from eval_assets.errors import EvalAssetsError, InputError
from eval_assets.reports.gate_terminal import gate_report
from eval_assets.reports.terminal import run_report


def tell_story(folder: Path) -> None:
    if find_spec("sentence_transformers") is None:
        raise InputError("The demo runs local models. Install eval-assets with its `local` extra.")
    repository = DemoRepository(folder)
    _step("1. The baseline: a help desk on flan-t5-small, with an entailment model as its judge")
    _run(repository)
    _step("2. A harmful change: the prompt cuts the retrieved context to save tokens")
    repository.git("switch", "--quiet", "--create", "shorter-prompt")
    repository.use_prompt("harmful.md", "Cut the context to save tokens")
    _gate(repository)
    _step("3. The fix: the context is back")
    repository.use_prompt("fix.md", "Keep the whole context")
    _gate(repository)
    show("", f"The project is in {folder}. There, try `eval-assets history` and `eval-assets dagster`.")


def _step(title: str) -> None:
    show("", Text(title, "bold underline"), "")


def _run(repository: DemoRepository) -> None:
    with open_session(repository.root) as session:
        [plan] = session.plan_runs(None)
        materialize_all(session, [plan])
        run = session.report(plan)
    show(run_report(run))
    if run.score is None:
        raise EvalAssetsError("The demo cannot go on while cases are in error.")


def _gate(repository: DemoRepository) -> None:
    with open_session(repository.root) as session:
        [plan] = session.plan_gates(None, "main")
        materialize_all(session, [plan])
        report = session.outcome(plan).report
    show(gate_report(report))
