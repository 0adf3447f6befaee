"""Checkouts in which both sides of a gate run alike, and the ignored files that they get."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eval_assets.core.workspace import Workspace
from eval_assets.git.commands import checkout
from eval_assets.usercode.listing import (
    DOTENV,
    MOST_HASHED,
    list_files,
    stamp,
    tracked_names,
    untracked_names,
    walk,
)
from eval_assets.usercode.processes import in_checkout
from eval_assets.usercode.versions import expand


@contextmanager
def checkout_of_commit(workspace: Workspace, commit: str) -> Iterator[Workspace]:
    """Check out a commit, with no link that leads back into the working tree."""
    with checkout(workspace, commit) as made:
        _redirect_links(made, tracked_names(made.repository))
        yield made


@contextmanager
def snapshot(workspace: Workspace, our_files: Collection[Path]) -> Iterator[Workspace]:
    """Check out what committing the whole working tree would give. A checkout stands for itself."""
    if workspace.origin:
        yield workspace
        return
    ours = _names(workspace, our_files)
    with checkout(workspace, "HEAD") as made:
        wanted, present = (
            list_files(each.repository, lambda name: not f"{name}/".startswith(ours))
            for each in (workspace, made)
        )
        for name, _ in present.items() - wanted.items():
            (path := made.repository / name).unlink()
            while (path := path.parent) != made.repository and not any(path.iterdir()):
                path.rmdir()
        _redirect_links(made, wanted)
        _copy(made, [name for name, _ in wanted.items() - present.items()])
        yield made


def share(checkouts: Collection[Workspace], entries: Iterable[str], our_files: Collection[Path]) -> list[str]:
    """Copy the files that `share` names, and ignored .env files, into each checkout.

    Gives the working tree's other ignored files, which the checkouts lack.
    """
    tree = next(iter(checkouts)).working_tree
    ours = _names(tree, our_files)

    def is_theirs(name: str) -> bool:
        return not f"{name}/".startswith(ours)

    on_disk = {name for name in walk(tree.repository, is_theirs) if not name.endswith("/")}
    ignored = on_disk - list_files(tree.repository, is_theirs).keys()
    named = untracked_names(tree.repository, [name for entry in entries for name in expand(tree, entry)])
    shared = {*filter(is_theirs, named), *filter(DOTENV.search, ignored)}
    for each in checkouts:
        _copy(each, shared)
    return sorted(ignored - shared)


def lend(checkout: Workspace, names: Collection[str], may_link: bool) -> None:
    """Give a checkout more of the working tree's files: copies of the small ones, and links to the rest."""
    tree, total = checkout.working_tree.repository, 0
    for size, name in sorted((found[0], name) for name in names if (found := stamp(tree / name))):
        if (total := total + size) <= MOST_HASHED:
            _copy(checkout, [name])
        elif may_link and not os.path.lexists(link := checkout.repository / name):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(tree / name)


def _names(workspace: Workspace, paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(f"{workspace.name_of(path)}/" for path in paths)


def _copy(checkout: Workspace, names: Collection[str]) -> None:
    """Copy files from the working tree, over none that the checkout has."""
    for name in names:
        theirs, ours = checkout.working_tree.repository / name, checkout.repository / name
        if os.path.lexists(ours) or not os.path.lexists(theirs):
            continue
        ours.parent.mkdir(parents=True, exist_ok=True)
        if DOTENV.search(name) and theirs.is_file():
            ours.write_bytes(os.fsencode(in_checkout(os.fsdecode(theirs.read_bytes()), checkout)))
        elif theirs.is_dir() and not theirs.is_symlink():  # git names another repository as a whole
            shutil.copytree(theirs, ours, symlinks=True)
        else:
            shutil.copy2(theirs, ours, follow_symlinks=False)
    _redirect_links(checkout, names)


def _redirect_links(checkout: Workspace, names: Iterable[str]) -> None:
    """Make each link that leaves the checkout mean what it does in the working tree."""
    tree = checkout.working_tree.repository
    for name in names:
        if not (link := checkout.repository / name).is_symlink():
            continue
        written = os.readlink(link)
        if not Path(os.path.normpath(link.parent / written)).is_relative_to(checkout.repository):
            meant = os.path.normpath((tree / name).parent / written)
            link.unlink()
            link.symlink_to(in_checkout(meant, checkout))
