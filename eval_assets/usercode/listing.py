"""The files of a repository, each with a fingerprint of its mode and content."""

import hashlib
import io
import os
import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import Path

from dotenv import dotenv_values

from eval_assets.core.secrets import without_secrets
from eval_assets.core.temporary import temporary_folder
from eval_assets.git.commands import SUBMODULE_MODE, GitError, git, is_work_tree
from eval_assets.usercode.startup.sitecustomize import is_environment

LINK_MODE = "120000"
# What tools keep for themselves. The manual lists these, since no target is versioned by them.
CACHE = re.compile(
    r"(^|/)(\.git|\.hg|\.evals|__pycache__|\.cache|\.(mypy|pytest|ruff)_cache|\.[tn]ox|\.hypothesis|\.coverage"
    r"|\.idea|\.vscode|\.DS_Store|\.[^/]+\.sw[op]|[^/]+\.egg-info|\.tmp_dagster_home[^/]*)(/|$)"
)
DOTENV = re.compile(r"(^|/)\.env(\.[^/]+)?$")
# Whatever the user set for speed, every edit must show, and our scratch index must stand alone.
EXACT = ("core.checkStat=default", "core.fsmonitor=false", "core.trustctime=true", "core.ignoreStat=false")
SCRATCH = ("core.safecrlf=false", "core.sparseCheckout=false", "core.splitIndex=false")
MOST_HASHED = 256 * 2**20  # bytes

Wanted = Callable[[str], bool]
Stamp = tuple[int, int, int, int] | None


def list_files(repository: Path, wanted: Wanted) -> dict[str, str]:
    """Fingerprint the files that git tracks or would add. A file that is not wanted is never read."""
    return _list_work_tree(repository, wanted) if is_work_tree(repository) else {}


def tracked_names(repository: Path) -> set[str]:
    """List the files in git's index, and in those of its submodules."""
    return set(_ls_files(repository, "--recurse-submodules")) if is_work_tree(repository) else set()


def untracked_names(repository: Path, paths: Collection[str]) -> list[str]:
    """List what git does not track at or under these paths, whether it ignores them or not."""
    return _ls_files(repository, "--others", "--", *(f":(literal){path}" for path in paths)) if paths else []


def mentions(repository: Path, words: Collection[str]) -> list[tuple[str, str]]:
    """Search the text files that git tracks or would add. Gives each file with each word that it holds."""
    if not (words and is_work_tree(repository)):
        return []
    options = ("-IFowz", "--untracked", "--no-color", "--no-line-number", "--no-column", "-f", "-")
    try:
        found = git(
            repository, "grep", *options, stdin="\n".join(words), settings=["submodule.recurse=false"]
        )
    except GitError as error:
        if error.status != 1:  # which means that nothing was found
            raise
        return []
    return re.findall(r"([^\0]*)\0(.*)\n?", found)


def walk(folder: Path, wanted: Wanted = lambda _: True, prefix: str = "") -> Iterator[str]:
    """Name every file and link, but for caches. A folder of installed packages is one name, with a slash."""
    try:
        entries = list(os.scandir(folder))
    except (PermissionError, FileNotFoundError):  # the target cannot read it either
        return
    for entry in entries:
        if CACHE.search(entry.name) or not wanted(name := prefix + entry.name):
            continue
        if entry.is_dir() and is_environment(entry.path):
            yield f"{name}/"
        elif entry.is_symlink() or entry.is_file():
            yield name
        elif entry.is_dir():
            yield from walk(Path(entry.path), wanted, f"{name}/")


def stamp(path: Path) -> Stamp:
    """Return what every write to a file changes, even one that restores its content. None if it is gone."""
    try:
        found = path.lstat()
    except OSError:
        return None
    return found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns


def fingerprint(path: Path) -> str:
    """Fingerprint a file that git does not know."""
    return _fingerprint(path, stamp(path))


def fingerprints(folder: Path, names: Collection[str], limit: float = MOST_HASHED) -> dict[str, str]:
    """Fingerprint files, smallest first. Past `limit` bytes, a file's stamp stands for its content."""
    stamps = {name: found for name in names if (found := stamp(folder / name))}
    marks, size = {}, 0
    for name in sorted(stamps, key=lambda name: (stamps[name][0], name)):
        size += stamps[name][0]
        marks[name] = _fingerprint(folder / name, stamps[name]) if size <= limit else str(stamps[name])
    return marks


def dotenv_settings(path: Path) -> dict[str, str]:
    """Read the variables of a .env file, with their secrets blanked."""
    found = dotenv_values(stream=io.StringIO(os.fsdecode(path.read_bytes())), interpolate=False)
    return {name: without_secrets(name, value or "") for name, value in found.items()}


@lru_cache(maxsize=100_000)
def _fingerprint(path: Path, stamped: Stamp) -> str:
    if path.is_symlink():
        return f"{LINK_MODE} {os.readlink(path)}"
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{'100755' if path.stat().st_mode & 0o100 else '100644'} {content}"
    except (PermissionError, FileNotFoundError):
        return str(stamped)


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
    """Less the caches and environments that nobody told git to ignore."""
    names = {name.rstrip("/") for name in _ls_files(repository, "--others", "--exclude-standard")}
    folders = {parent for folder in set(map(os.path.dirname, names)) for parent in Path(folder, "_").parents}
    environments = tuple(
        f"{each}/" for each in folders if each.name and is_environment(str(repository / each))
    )
    return {name for name in names if not name.startswith(environments) and not CACHE.search(name)}


def _as_git_would_add(repository: Path, names: list[str], staged: dict[str, str]) -> dict[str, str]:
    """Stage files in a scratch index, storing no object, so that git's rules for line endings apply."""
    if not names:
        return {}
    with temporary_folder() as folder:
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
