"""The files of a repository, each with a fingerprint of its mode and content."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from eval_assets.code.startup.sitecustomize import is_environment
from eval_assets.git import SUBMODULE_MODE, git, is_work_tree

LINK_MODE = "120000"
TOOL_FOLDERS = {".git", ".hg", ".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox", "__pycache__"}
# Whatever the user set for speed, every edit must show, and our scratch index must stand alone.
EXACT = ("core.checkStat=default", "core.fsmonitor=false", "core.trustctime=true", "core.ignoreStat=false")
SCRATCH = ("core.safecrlf=false", "core.sparseCheckout=false", "core.splitIndex=false")
REPORT_SUFFIXES = {".html", ".json", ".log", ".md", ".out", ".txt", ".xml"}
REPORT_START = re.compile(
    rb'{\n  "suites": \[\n    {\n      "suite": |{\n  "error": |<testsuites [^>]*name="eval-assets"'
    rb"|(### )?\S+: (passed|blocked|waits for review|undecided)\n|\S+: (no score:|[\d.]+ points \(95%)"
    rb"|(?s:<!doctype html>.*<title>Gate report)",
    re.I,
)

Wanted = Callable[[str], bool]


def list_files(repository: Path, wanted: Wanted) -> dict[str, str]:
    """Fingerprints by relative path. A file that is not wanted is never read."""
    if not is_work_tree(repository):
        names = (path.relative_to(repository).as_posix() for path in files_under(repository))
        return {name: fingerprint(repository / name) for name in names if wanted(name)}
    return _list_work_tree(repository, wanted)


def files_under(folder: Path) -> Iterator[Path]:
    """Every file and link, but for those of environments and of tools' caches."""
    for entry in os.scandir(folder):
        if entry.name in TOOL_FOLDERS or entry.name == ".DS_Store":
            continue
        if entry.is_symlink() or entry.is_file():
            yield Path(entry.path)
        elif entry.is_dir() and not is_environment(entry.path):
            yield from files_under(Path(entry.path))


def fingerprint(path: Path) -> str:
    """For a file that git does not know."""
    if path.is_symlink():
        return f"{LINK_MODE} {os.readlink(path)}"
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{'100755' if path.stat().st_mode & 0o100 else '100644'} {content}"


def _list_work_tree(repository: Path, wanted: Wanted) -> dict[str, str]:
    files, unsure = {}, set(_ls_files(repository, "--modified"))
    for entry in _ls_files(repository, "--stage", "-v"):
        details, name = entry.split("\t", 1)
        tag, mode, blob, _ = details.split()
        files[name] = f"{mode} {blob}"
        # Git does not look at files marked assume-unchanged or skip-worktree. One that a sparse
        # checkout left out keeps its blob.
        if tag != "H" and (tag not in "Ss" or os.path.lexists(repository / name)):
            unsure.add(name)
    new = _untracked(repository)
    # Where a folder became a link, `--modified` looks through the link and sees no change.
    links = tuple(f"{name}/" for name in new if os.path.islink(repository / name))
    unsure |= {name for name in files if name.startswith(links)}
    submodules = {name for name, mark in files.items() if mark.startswith(SUBMODULE_MODE)}
    nested = {name for name in submodules | new if is_work_tree(repository / name)}

    def counts(name: str) -> bool:
        return "__pycache__/" not in name and name not in nested and wanted(name)

    unsure = set(filter(counts, (unsure | new) - submodules))
    listed = {name: mark for name, mark in files.items() if name not in unsure and counts(name)}
    listed |= _as_git_would_add(repository, [name for name in unsure if _is_file(repository / name)], files)
    for folder in nested:
        listed |= _list_nested(repository, folder, wanted)
    return listed


def _list_nested(repository: Path, folder: str, wanted: Wanted) -> dict[str, str]:
    files = _list_work_tree(repository / folder, lambda name: wanted(f"{folder}/{name}"))
    return {f"{folder}/{name}": mark for name, mark in files.items()}


def _untracked(repository: Path) -> set[str]:
    """Less the environments and our own reports, which nobody told git to ignore."""
    names = {name.rstrip("/") for name in _ls_files(repository, "--others", "--exclude-standard")}
    folders = {parent for folder in set(map(os.path.dirname, names)) for parent in Path(folder, "_").parents}
    environments = tuple(
        f"{each}/" for each in folders if each.name and is_environment(str(repository / each))
    )
    return {name for name in names if not name.startswith(environments) and not _is_report(repository / name)}


def _is_report(path: Path) -> bool:
    """After `gate > report.json`, or while the shell holds that file empty, the code is still the same."""
    if path.suffix.lower() not in REPORT_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return not start or REPORT_START.match(start) is not None


def _as_git_would_add(repository: Path, names: list[str], staged: dict[str, str]) -> dict[str, str]:
    """Stage files in a scratch index, storing no object, so that git's rules for line endings apply."""
    if not names:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")

        def run(*args: str, stdin: str = "") -> str:
            return git(repository, *args, stdin=stdin, index=index, settings=EXACT + SCRATCH)

        # How a file is converted depends on what is staged for it now.
        known = "".join(f"{staged[name]}\t{name}\0" for name in names if name in staged)
        run("update-index", "-z", "--index-info", stdin=known)
        paths = "".join(f"{name}\0" for name in names)
        run("update-index", "--add", "--remove", "--info-only", "-z", "--stdin", stdin=paths)
        entries = [entry.split("\t", 1) for entry in run("ls-files", "--stage", "-z").split("\0") if entry]
    return {name: details.rpartition(" ")[0] for details, name in entries}


def _ls_files(repository: Path, *options: str) -> list[str]:
    return git(repository, "ls-files", "-z", *options, settings=EXACT).split("\0")[:-1]


def _is_file(path: Path) -> bool:
    """False too where a folder above it has become a link."""
    return (path.is_symlink() or path.is_file()) and os.path.realpath(path.parent) == str(path.parent)
