"""Which files a Python module consists of."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from eval_assets.code.launch import child_script, environment_for
from eval_assets.code.workspace import Workspace
from eval_assets.config.environment import Secrets
from eval_assets.errors import EvalAssetsError, InputError


@dataclass(frozen=True)
class Module:
    file: Path | None  # None for one that is built in, or a folder with no __init__.py
    project_files: frozenset[Path]  # the repository's files that importing it can run
    complete: bool  # false if it may import more than its source names
    libraries: list[str]  # the top-level modules that those files import from elsewhere
    texts: list[str]  # their string literals
    import_path: list[str]


def find_module(workspace: Workspace, name: str) -> Module | None:
    """Look up `pkg.module`, or the module of `pkg.module:function`."""
    module = name.partition(":")[0]
    done = subprocess.run(
        child_script(workspace, "find_modules.py", module),
        cwd=workspace.root,
        env=environment_for(workspace),
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        cause = Secrets().scrub(done.stderr.decode(errors="replace"))
        raise EvalAssetsError(f"Python failed while it looked for the module {module}:\n{cause}")
    report = json.loads(done.stdout.splitlines()[-1])
    if not report["found"]:
        return None
    file = Path(report["file"]) if report["file"] else None
    files = frozenset(map(Path, report["project_files"]))
    return Module(file, files, *(report[key] for key in ("complete", "libraries", "texts", "import_path")))


def module_not_found(function: str) -> InputError:
    return InputError(
        f"the module of `{function}` was not found. Put it beside evals.yaml or under src/, "
        "or install its package with `pip install -e` where eval-assets is installed.",
        file="evals.yaml",
    )
