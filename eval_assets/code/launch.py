"""The environment and the arguments with which one version of a user's code starts."""

import os
import re
import sys
from itertools import takewhile
from pathlib import Path

from eval_assets.code.startup import sitecustomize
from eval_assets.code.startup.sitecustomize import ProjectFinder, is_project_path
from eval_assets.code.workspace import Workspace
from eval_assets.errors import InputError
from eval_assets.git import environment_outside_hooks

STARTUP = str(Path(sitecustomize.__file__).parent)


def environment_for(workspace: Workspace) -> dict[str, str]:
    """The variables for user code, in which a path into the working tree leads into this version."""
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
    """The command for one of our scripts in `child/`. Its last two arguments are folders to import from."""
    path = Path(__file__).parent / "child" / script
    return [sys.executable, "-P", "-u", str(path), *args, str(workspace.root), str(workspace.root / "src")]


def command_for(workspace: Workspace, command: list[str]) -> list[str]:
    """A user's command, such that in a checkout it runs that checkout's code with the user's tools."""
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


def _refuse_isolated_python(command: list[str]) -> None:
    if re.fullmatch(r"python[\d.]*", os.path.basename(command[0])):
        for option in takewhile(lambda word: word.startswith("-") and word not in ("-m", "-c"), command[1:]):
            if re.match(r"-[bBdiOPqsSuv]*[IE]", option):
                raise InputError(
                    f"with `{option}`, Python could import the working tree's code in place of the base's. "
                    "Remove that option.",
                    file="evals.yaml",
                )
