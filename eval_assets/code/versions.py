"""Versions of user code. When in doubt a file counts: a stale score is worse than a slow one."""

import glob
import hashlib
import os
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from eval_assets.code.listing import LINK_MODE, files_under, fingerprint, list_files
from eval_assets.code.modules import Module, find_module, module_not_found
from eval_assets.code.startup.sitecustomize import is_project_path
from eval_assets.code.workspace import Workspace
from eval_assets.config.schema import TargetConfig
from eval_assets.errors import InputError
from eval_assets.hashing import digest

README = re.compile(r"readme(\.(md|markdown|rst|txt|adoc))?", re.I)


def code_files(
    workspace: Workspace, target: TargetConfig, *, exclude: Collection[Path], judged_by: Collection[str]
) -> dict[str, str]:
    """The files that version a target's code, each with its fingerprint."""
    module = find_module(workspace, target.python) if target.python else None
    own = [module.file] if module and module.file else list(_scripts(workspace, target.command or []))
    left_out = {_name(workspace, (workspace.root / path).resolve()) for path in exclude}
    if module and module.complete:
        checks = [find_module(workspace, name) for name in {name.partition(":")[0] for name in judged_by}]
        only_judging = {check.file for check in checks if check and check.file} - module.project_files
        left_out |= {_name(workspace, path) for path in only_judging}
    # Only folders are left unread, such as the store. A single file may yet be named or linked to.
    unread = tuple(f"{name}/" for name in left_out)
    listed = list_files(workspace.repository, lambda name: not name.startswith(unread))

    readmes = {
        _name(workspace, folder / entry)
        for folder in (workspace.repository, workspace.root)
        for entry in os.listdir(folder)
        if README.fullmatch(entry)
    }
    if target.depends_on is None:
        skipped = left_out | readmes
        files = {name: mark for name, mark in listed.items() if name not in skipped}
    else:
        files = {}
        for pattern in target.depends_on:
            literal = _name(workspace, workspace.path(pattern))
            for name, mark in _matches(workspace, pattern, listed).items():
                if name == literal or not (name in left_out or name.startswith(unread)):
                    files[name] = mark
    for path in own:
        name = _name(workspace, path)
        files[name if name in listed else path.name] = listed.get(name) or fingerprint(path)
    _follow_links(workspace, files, listed)
    return files


def function_version(workspace: Workspace, name: str) -> str:
    """The version of a Python check or scorer: its module, and the repository's modules that it imports."""
    module = _module_of(workspace, name)
    sources = {_name(workspace, path): _source_hash(path) for path in module.project_files}
    return digest([name, module.file and _source_hash(module.file), sources])


def _module_of(workspace: Workspace, function: str) -> Module:
    module = find_module(workspace, function)
    if module is None:
        raise module_not_found(function)
    return module


def _source_hash(path: Path) -> str:
    # Python reads both line endings alike, and git may give a checkout the other one.
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _name(workspace: Workspace, path: Path) -> str:
    return os.path.relpath(path, workspace.repository)


def _scripts(workspace: Workspace, command: list[str]) -> Iterator[Path]:
    """The project's files that a command names, also inside `sh -c` or after `-m`."""
    words = [word for argument in command for word in argument.split()]
    paths = [Path(os.path.realpath(workspace.root / word)) for word in {*command, *words}]
    for option, name in pairwise(words):
        if option == "-m" and re.fullmatch(r"\w[\w.]*", name):
            module = find_module(workspace, f"{name}.__main__") or find_module(workspace, name)
            paths += [module.file] if module and module.file else []
    for path in sorted(paths):
        if os.path.isfile(path) and is_project_path(str(path), str(workspace.repository)):
            yield path


def _matches(workspace: Workspace, pattern: str, listed: dict[str, str]) -> dict[str, str]:
    """The files that one entry of `depends_on` names. A folder stands for all that is in it."""
    path = workspace.path(pattern)
    name = _name(workspace, path)
    found = _under(name, listed)
    if not found:
        parts = name.split("/")
        found = {file: mark for file, mark in listed.items() if _glob_matches(parts, file.split("/"))}
    if not found:  # git ignores it, yet the user says that it matters
        hits = [path] if path.exists() else _glob(workspace.root, pattern)
        on_disk = [file for hit in hits for file in (files_under(hit) if hit.is_dir() else [hit])]
        found = {_name(workspace, file): fingerprint(file) for file in on_disk}
    if found:
        return found
    # A checkout has no ignored files until its `setup` has run.
    if workspace.origin and _glob(workspace.origin / _name(workspace, workspace.root), pattern):
        return {}
    raise InputError(
        f"`depends_on` lists {pattern!r}, which matches no file. Correct it: paths start at evals.yaml.",
        file="evals.yaml",
    )


def _under(name: str, listed: dict[str, str]) -> dict[str, str]:
    folder = "" if name == "." else f"{name}/"
    return {file: mark for file, mark in listed.items() if file == name or file.startswith(folder)}


def _glob(root: Path, pattern: str) -> list[Path]:
    return [root / hit for hit in glob.glob(pattern, root_dir=root, recursive=True)]


def _glob_matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether a glob matches a path, or a folder above it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_glob_matches(pattern[1:], parts[skipped:]) for skipped in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _glob_matches(pattern[1:], parts[1:])


def _follow_links(workspace: Workspace, files: dict[str, str], listed: dict[str, str]) -> None:
    """Add what each link leads to, since a link's own content is only a path."""
    links = [name for name, mark in files.items() if mark.startswith(LINK_MODE)]
    while links:
        link = links.pop()
        destination = Path(os.path.realpath(workspace.repository / link))
        if destination.is_relative_to(workspace.repository):
            for name, mark in _under(_name(workspace, destination), listed).items():
                if name not in files and mark.startswith(LINK_MODE):
                    links.append(name)
                files[name] = mark
        elif os.path.isfile(destination):
            files[link] += f" {fingerprint(destination)}"
