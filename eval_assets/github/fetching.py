"""Getting the commits that a gate needs into a clone."""

from pathlib import Path

from eval_assets.core.secrets import storable
from eval_assets.git.branches import branch_name
from eval_assets.git.commands import GitError, git, has_commit, is_merged, is_shallow, resolve_commit

AUTHOR = ("user.name=eval-assets", "user.email=eval-assets@example.invalid", "commit.gpgsign=false")
DEEPEN = "Check out with `fetch-depth: 0`, or run `git fetch --unshallow origin` first."


def fetch(repository: Path, *refspecs: str) -> None:
    """Fetch from origin with the whole history, which the merge base and the trend need."""
    deepen = ["--unshallow"] if is_shallow(repository) else []
    git(repository, "fetch", "--quiet", "--no-tags", *deepen, "origin", *refspecs)


def branch_refspec(name: str) -> str:
    """Write the refspec that updates origin's copy of a branch."""
    return f"+refs/heads/{name}:refs/remotes/origin/{name}"


def fetch_pull(repository: Path, number: int, commit: str, *branches: str) -> None:
    """Fetch a pull request's commit, and the given branches."""
    head = f"+refs/pull/{number}/head:refs/eval-assets/pull/{number}"
    fetch(repository, head, *map(branch_refspec, set(branches)))
    if not has_commit(repository, commit):  # a force-push has replaced it, or the ref lags
        fetch(repository, commit)


def merge_with_base(repository: Path, head: str, base: str) -> str:
    """Make the commit that merging would give. It touches no branch and no file of the clone."""
    name, base = branch_name(base), resolve_commit(repository, base)
    if is_merged(repository, base, head):
        return head
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    try:
        tree = git(repository, "merge-tree", *options, base, head).rstrip("\0")
    except GitError as error:
        if error.status == 1 and error.output:  # a tree, and then the files in conflict
            files = ", ".join(error.output.rstrip("\0").split("\0")[1:])
            problem = f"This change conflicts with {name}. Merge or rebase, and resolve: {files}"
        else:
            cure = DEEPEN if is_shallow(repository) else "It needs git 2.38 or later, and a common history."
            problem = f"The merge with {name} failed. {cure} ({error})"
        raise GitError(storable(problem)) from None
    return git(repository, "commit-tree", tree, "-p", base, "-p", head, "-m", "Merge", settings=AUTHOR)


def find_base(repository: Path, branch: str | None, commit: str | None, default: str | None) -> str:
    """Find the commit or the branch to compare with, and fetch it if the clone lacks it or is shallow."""
    names = [f"refs/remotes/origin/{branch}", f"refs/heads/{branch}"] if branch else []
    names += [commit] if commit else []
    fault = ""
    if is_shallow(repository) or not any(has_commit(repository, name) for name in names):
        try:
            refspecs = [branch_refspec(name) for name in {branch, default} if name]
            if is_shallow(repository):
                refspecs.append(git(repository, "rev-parse", "HEAD"))
            fetch(repository, *refspecs)
        except GitError as error:
            fault = f" ({error})"
    if found := next((name for name in names if has_commit(repository, name)), None):
        return found
    raise GitError(
        f"The base, {branch or commit}, is not in this clone and could not be fetched. {DEEPEN}{fault}"
    )
