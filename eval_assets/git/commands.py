"""Running git, and checking out a commit without writing to the user's repository."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eval_assets.core.errors import EvalAssetsError
from eval_assets.core.temporary import temporary_folder
from eval_assets.core.workspace import CHECKOUT_PREFIX, Workspace

SUBMODULE_MODE = "160000"
# Git sets these for a hook. Inherited, they would aim every command at the hook's repository and index.
HOOK_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
# These follow the user's included settings in a checkout's config, and so overrule them.
CHECKOUT_SETTINGS = f"""
[core]
bare = false
fsmonitor = false
hooksPath = {os.devnull}
sparseCheckout = false
[submodule]
recurse = false
[maintenance]
auto = false
"""


class GitError(EvalAssetsError):
    """Git failed. The message holds its own words. Some commands give an answer by their `status`."""

    def __init__(self, message: str, status: int | None = None, output: str = "") -> None:
        super().__init__(message)
        self.status, self.output = status, output


def environment_outside_hooks() -> dict[str, str]:
    """Return the environment without the variables that git sets for a hook."""
    return {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}


def git(
    cwd: Path, *args: str, stdin: str = "", index: Path | None = None, settings: Iterable[str] = ()
) -> str:
    """Run git, and return its output less the final newline. Pass a typed ref through `resolve_commit` first."""
    output = git_bytes(cwd, *args, stdin=os.fsencode(stdin), index=index, settings=settings)
    return os.fsdecode(output).removesuffix("\n")


def git_bytes(
    cwd: Path, *args: str, stdin: bytes = b"", index: Path | None = None, settings: Iterable[str] = ()
) -> bytes:
    """Run git, and return its raw output. Raises GitError if it fails."""
    environment = environment_outside_hooks()
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *args]
    try:
        done = subprocess.run(command, cwd=cwd, env=environment, input=stdin, capture_output=True)
    except OSError as error:
        raise GitError(f"git could not start: {error}") from error
    if done.returncode:
        ending = signal.strsignal(-done.returncode) if done.returncode < 0 else f"exit code {done.returncode}"
        words = done.stderr.decode(errors="replace").strip() or ending
        raise GitError(f"git {args[0]} failed: {words}", done.returncode, os.fsdecode(done.stdout))
    return done.stdout


def resolve_commit(cwd: Path, ref: str) -> str:
    """Return the id of the commit that a ref names. The ref is never read as an option."""
    try:
        return git(cwd, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except GitError as error:
        raise GitError(f"{ref!r} is no commit in {cwd}. Check its name, or fetch it. ({error})") from error


def has_commit(repository: Path, name: str) -> bool:
    """Tell whether the clone has the commit that a name stands for."""
    with suppress(GitError):
        return bool(resolve_commit(repository, name))
    return False


def is_merged(repository: Path, commit: str, *into: str) -> bool:
    """Tell whether the history of any of the other commits holds this one."""
    return not git(repository, "rev-list", "--max-count=1", commit, "--not", *into, "--")


def is_shallow(repository: Path) -> bool:
    """Tell whether the clone lacks its older history."""
    return git(repository, "rev-parse", "--is-shallow-repository") == "true"


def is_work_tree(folder: Path) -> bool:
    """Tell whether a folder is the top of a work tree, and git is installed."""
    return (folder / ".git").exists() and shutil.which("git") is not None


def workspace_of(root: Path) -> Workspace:
    """Return the working tree of the project whose evals.yaml is in `root`."""
    root = root.resolve()
    if not any(is_work_tree(folder) for folder in (root, *root.parents)):
        return Workspace(root, root)
    try:
        repository = Path(git(root, "rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        if "not a git repository" in str(error):
            return Workspace(root, root)
        raise
    # Git knows nothing of a project in a folder that it ignores.
    return Workspace(root, root if root != repository and _is_ignored(root) else repository)


def head_commit(workspace: Workspace) -> str | None:
    """Return the id of HEAD, or None outside git and before the first commit."""
    if not is_work_tree(workspace.repository):
        return None
    return git(workspace.repository, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--") or None


def commit_subjects(repository: Path, commits: Iterable[str]) -> dict[str, str]:
    """Read the first line of each commit's message, by its id. A commit that is not here is left out."""
    options = ("--no-walk", "--ignore-missing", "--format=%H %s", "--encoding=UTF-8", "--stdin")
    listing = git_bytes(repository, "rev-list", *options, stdin="".join(f"{c}\n" for c in commits).encode())
    lines = listing.decode(errors="replace").split("\n")[1::2]  # each follows a line that names the commit
    return {commit: subject for commit, _, subject in (line.partition(" ") for line in lines)}


@contextmanager
def checkout(workspace: Workspace, commit: str) -> Iterator[Workspace]:
    """Check out the project as it was at a commit, in a temporary folder."""
    with temporary_folder(CHECKOUT_PREFIX) as folder:
        repository = folder / (workspace.repository.name or "repository")
        _check_out(workspace.origin or workspace.repository, commit, repository)
        root = repository / workspace.root.relative_to(workspace.repository)
        yield Workspace(root, repository, origin=workspace.origin or workspace.repository)


def _is_ignored(folder: Path) -> bool:
    try:
        return bool(git(folder.parent, "check-ignore", "--", f"./{folder.name}"))
    except GitError:  # its exit code 1 means "not ignored"
        return False


def _check_out(source: Path, ref: str, destination: Path) -> None:
    """Fill a new repository that reads the source's objects. `git worktree` would write to the source."""
    commit = resolve_commit(source, ref)
    facts = git(source, "rev-parse", "--show-object-format", "--git-common-dir")
    object_format, common = facts.split("\n", 1)
    theirs, ours = (source / common).resolve(), destination / ".git"
    destination.mkdir(exist_ok=True)
    git(destination, "init", "--quiet", "--template=", f"--object-format={object_format}")
    (ours / "objects/info/alternates").write_bytes(os.fsencode(theirs / "objects") + b"\n")
    (ours / "info").mkdir(exist_ok=True)
    for name in ("shallow", "info/attributes", "info/exclude"):
        if (theirs / name).exists():
            shutil.copyfile(theirs / name, ours / name)
    # Line endings, filters, and the remote from which a partial clone fetches what it lacks.
    git(destination, "config", "include.path", str(theirs / "config"))
    with (ours / "config").open("a") as config:
        config.write(CHECKOUT_SETTINGS)
    git(destination, "read-tree", "--reset", "-u", commit)
    git(destination, "update-ref", "--no-deref", "HEAD", commit)

    for entry in git(destination, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith(SUBMODULE_MODE):
            details, name = entry.split("\t", 1)
            if is_work_tree(source / name):
                _check_out(source / name, details.split()[1], destination / name)
