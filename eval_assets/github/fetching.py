"""Getting the commits that a gate needs into a clone."""

from contextlib import suppress
from pathlib import Path

from eval_assets.git import GitError, git, is_shallow, resolve_commit


def fetch(repository: Path, *refspecs: str) -> None:
    """With the whole history, which the merge base and the trend need."""
    git(
        repository,
        "fetch",
        "--quiet",
        "--no-tags",
        *["--unshallow"] * is_shallow(repository),
        "origin",
        *refspecs,
    )


def branch_refspec(name: str) -> str:
    return f"+refs/heads/{name}:refs/remotes/origin/{name}"


def fetch_pull(repository: Path, number: int, commit: str, *branches: str) -> None:
    fetch(
        repository,
        f"+refs/pull/{number}/head:refs/eval-assets/pull/{number}",
        *map(branch_refspec, set(branches)),
    )
    if not has_commit(repository, commit):  # a force-push has replaced it, or the ref lags
        fetch(repository, commit)


def fetch_merge(repository: Path, number: int, head: str) -> str:
    """What a pull_request job checks out: the head merged into its base. Where there is none, the head."""
    merge = f"refs/eval-assets/merge/{number}"
    with suppress(GitError):
        fetch(repository, f"+refs/pull/{number}/merge:{merge}")
        if resolve_commit(repository, f"{merge}^2") == head:
            return resolve_commit(repository, merge)
    return head


def find_base(repository: Path, branch: str | None, commit: str | None, default: str | None) -> str:
    """The commit or the branch to compare with, fetched if the clone lacks it or is shallow."""
    names = [f"refs/remotes/origin/{branch}", f"refs/heads/{branch}"] if branch else []
    names += [commit] if commit else []
    fault = ""
    if is_shallow(repository) or not any(has_commit(repository, name) for name in names):
        try:
            head = git(repository, "rev-parse", "HEAD")
            fetch(
                repository,
                *(branch_refspec(name) for name in {branch, default} if name),
                *[head] * is_shallow(repository),
            )
        except GitError as error:
            fault = f" ({error})"
    if found := next((name for name in names if has_commit(repository, name)), None):
        return found
    cure = "Check out with `fetch-depth: 0`, or run `git fetch --unshallow origin` first."
    raise GitError(
        f"The base, {branch or commit}, is not in this clone and could not be fetched. {cure}{fault}"
    )


def has_commit(repository: Path, name: str) -> bool:
    with suppress(GitError):
        return bool(resolve_commit(repository, name))
    return False
