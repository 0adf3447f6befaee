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
    environment = environment_outside_hooks()
    finder = _finder(workspace)
    inherited = [os.path.abspath(entry) for entry in os.getenv("PYTHONPATH", "").split(os.pathsep) if entry]
    return environment | {
        "PATH": os.pathsep.join(finder.moved(entry) for entry in os.get_exec_path()),
        "PWD": str(workspace.root),
        "PYTHONIOENCODING": "utf-8",
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([STARTUP, *inherited])),
        sitecustomize.REPOSITORY_VARIABLE: str(workspace.repository),
        sitecustomize.ORIGIN_VARIABLE: str(workspace.origin or ""),
    }


def child_script(workspace: Workspace, script: str, *args: str) -> list[str]:
    """The command for one of our scripts in `child/`. Its last two arguments are folders to import from."""
    path = Path(__file__).parent / "child" / script
    return [sys.executable, "-P", "-u", str(path), *args, str(workspace.root), str(workspace.root / "src")]


def command_for(workspace: Workspace, command: list[str]) -> list[str]:
    """A user's command, such that in a checkout it runs that checkout's code with the user's tools."""
    if workspace.origin is None:
        return command
    _refuse_isolated_python(command)
    program, *args = (_finder(workspace).moved(word) if os.path.isabs(word) else word for word in command)
    if os.sep in program and not (workspace.root / program).exists():
        root = workspace.origin / workspace.root.relative_to(workspace.repository)
        theirs = os.path.normpath(root / program)
        # Only an installed tool is borrowed: a program built from the working tree is that tree's code.
        if os.path.exists(theirs) and not is_project_path(os.path.realpath(theirs), str(workspace.origin)):
            program = theirs
    return [program, *args]


def _finder(workspace: Workspace) -> ProjectFinder:
    return ProjectFinder(str(workspace.repository), str(workspace.origin) if workspace.origin else None)


def _refuse_isolated_python(command: list[str]) -> None:
    if re.fullmatch(r"python[\d.]*", os.path.basename(command[0])):
        for option in takewhile(lambda word: word.startswith("-") and word not in ("-m", "-c"), command[1:]):
            if re.match(r"-[bBdiOPqsSuv]*[IE]", option):
                raise InputError(
                    f"with `{option}`, Python could import the working tree's code in place of the base's. "
                    "Remove that option.",
                    file="evals.yaml",
                )
