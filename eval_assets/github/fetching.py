"""Getting the commits that a gate needs into a clone."""

from contextlib import suppress
from pathlib import Path

from eval_assets.git import GitError, git, resolve_commit


def fetch(repository: Path, *refspecs: str) -> None:
    """With the whole history, which the merge base and the trend need."""
    is_shallow = git(repository, "rev-parse", "--is-shallow-repository") == "true"
    git(repository, "fetch", "--quiet", "--no-tags", *["--unshallow"] * is_shallow, "origin", *refspecs)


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


def find_base(repository: Path, branch: str | None, commit: str | None, default: str | None) -> str:
    """The commit or the branch to compare with, fetched if the clone lacks it or is shallow."""
    names = [f"refs/remotes/origin/{branch}", f"refs/heads/{branch}"] if branch else []
    names += [commit] if commit else []
    is_shallow = git(repository, "rev-parse", "--is-shallow-repository") == "true"
    fault = ""
    if is_shallow or not any(has_commit(repository, name) for name in names):
        try:
            head = git(repository, "rev-parse", "HEAD")
            fetch(
                repository,
                *(branch_refspec(name) for name in {branch, default} if name),
                *[head] * is_shallow,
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
