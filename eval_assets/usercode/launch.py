"""The environment and arguments with which one version of a user's code starts, and the modules that it finds."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.core.secrets import Secrets
from eval_assets.core.workspace import Workspace
from eval_assets.git.commands import environment_outside_hooks
from eval_assets.usercode.startup import sitecustomize
from eval_assets.usercode.startup.sitecustomize import ProjectFinder, is_project_path

STARTUP = str(Path(sitecustomize.__file__).parent)


@dataclass(frozen=True)
class Module:
    """A user's Python module, and what importing it can load."""

    file: Path | None  # None for one that is built in, or a folder with no __init__.py
    project_files: frozenset[Path]  # the repository's files that importing it can run
    complete: bool  # false if it may import more than its source names
    libraries: list[str]  # the top-level modules that those files import from elsewhere
    texts: list[str]  # their string literals
    import_path: list[str]


def environment_for(workspace: Workspace) -> dict[str, str]:
    """Return the variables for user code, in which a path into the working tree leads into this version."""
    environment = {name: in_checkout(value, workspace) for name, value in environment_outside_hooks().items()}
    inherited = [os.path.abspath(entry) for entry in os.getenv("PYTHONPATH", "").split(os.pathsep) if entry]
    return environment | {
        "PWD": str(workspace.root),
        "PYTHONIOENCODING": "utf-8",
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([STARTUP, *inherited])),
        sitecustomize.REPOSITORY_VARIABLE: str(workspace.repository),
        sitecustomize.ORIGIN_VARIABLE: str(workspace.origin or ""),
    }


def in_checkout(text: str, workspace: Workspace) -> str:
    """Point each path in a text at the checkout, in place of the working tree."""
    return relocated(text, workspace.origin, str(workspace.repository)) if workspace.origin else text


def relocated(text: str, origin: Path, destination: str) -> str:
    """Move each absolute path in a text from one repository to another. Installed packages stay."""
    finder = ProjectFinder(destination, str(origin))
    path = re.compile(rf"(?<![\w.~-])(?:{re.escape(str(origin))}|/(?!/))[^\s:;,'\"?]*")
    return path.sub(lambda found: finder.moved(found[0]), text)


def child_script(workspace: Workspace, script: str, *args: str) -> list[str]:
    """Return the command for one of our scripts in `child/`. Its last two arguments are folders to import from."""
    path = Path(__file__).parent / "child" / script
    return [sys.executable, "-P", "-u", str(path), *args, str(workspace.root), str(workspace.root / "src")]


def command_for(workspace: Workspace, command: list[str]) -> list[str]:
    """Return a user's command, such that in a checkout it runs that checkout's code with the user's tools."""
    if workspace.origin is None:
        return command
    _refuse_isolated_python(command)
    program, *args = (in_checkout(word, workspace) for word in command)
    if os.sep in program and not (workspace.root / program).exists():
        theirs = os.path.normpath(workspace.working_tree.root / program)
        # Only an installed tool is borrowed: a program built from the working tree is that tree's code.
        if os.path.exists(theirs) and not is_project_path(os.path.realpath(theirs), str(workspace.origin)):
            program = theirs
    return [program, *args]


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
    """Build the error for a function whose module is missing."""
    return InputError(
        f"the module of `{function}` was not found. Put it beside evals.yaml or under src/, "
        "or install its package with `pip install -e` where eval-assets is installed.",
        file="evals.yaml",
    )


def _refuse_isolated_python(command: list[str]) -> None:
    if re.fullmatch(r"python[\d.]*", os.path.basename(command[0])):
        for option in takewhile(lambda word: word.startswith("-") and word not in ("-m", "-c"), command[1:]):
            if re.match(r"-[bBdiOPqsSuv]*[IE]", option):
                raise InputError(
                    f"with `{option}`, Python could import the working tree's code in place of the base's. "
                    "Remove that option.",
                    file="evals.yaml",
                )
