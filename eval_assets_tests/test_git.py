import shutil

import pytest

from eval_assets.core.workspace import Workspace
from eval_assets.git.commands import GitError, checkout, git, head_commit, workspace_of
from eval_assets_tests.support.repository import Repository


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "repo")
    for text in ("oldest", "old", "new"):
        repo.write("apps/bot/agent.py", text)
        repo.commit()
    return repo


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_project_may_stand_in_a_subfolder(repo):
    workspace = workspace_of(repo.path / "apps/bot")
    assert workspace == Workspace(repo.path / "apps/bot", repo.path)
    assert head_commit(workspace) == repo.git("rev-parse", "HEAD")


def test_a_project_that_git_does_not_know_stands_alone(repo, tmp_path, monkeypatch):
    repo.write(".gitignore", "scratch/")
    ignored = repo.write("scratch/bot/agent.py", "").parent
    assert workspace_of(ignored) == Workspace(ignored, ignored)
    assert head_commit(workspace_of(ignored)) is None
    assert head_commit(workspace_of(tmp_path)) is None
    assert head_commit(workspace_of(Repository(tmp_path / "empty").path)) is None
    monkeypatch.setenv("PATH", "")
    assert workspace_of(repo.path / "apps").repository == repo.path / "apps"


def test_a_failure_carries_the_words_of_git(repo):
    with pytest.raises(GitError, match="unknown revision"):
        git(repo.path, "log", "nowhere")


def test_a_ref_is_never_an_option(repo):
    with pytest.raises(GitError, match="is no commit"), checkout(workspace_of(repo.path), "--all"):
        pass


def test_a_checkout_from_a_hook_touches_nothing_and_is_removed(repo, monkeypatch):
    repo.write("apps/bot/agent.py", "unsaved")
    repo.write(".git/hooks/post-checkout", "#!/bin/sh\nexit 1\n").chmod(0o755)
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.path / ".git/index"))
    before = everything_in(repo.path)
    with checkout(workspace_of(repo.path / "apps/bot"), "HEAD~1") as base:
        assert (base.root / "agent.py").read_text() == "old"
        assert base.origin == repo.path
        assert head_commit(base) == repo.git("rev-parse", "HEAD~1")
    assert not base.repository.exists()
    assert everything_in(repo.path) == before


@pytest.mark.parametrize("option", ["--depth=2", "--filter=blob:none", "--filter=tree:0", "--sparse"])
def test_a_checkout_is_whole_from_a_thin_clone(repo, tmp_path, monkeypatch, option):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "clone"
    repo.git("clone", option, repo.path.as_uri(), str(clone))
    before = everything_in(clone)
    with checkout(workspace_of(clone), "HEAD~1") as base:
        assert (base.root / "apps/bot/agent.py").read_text() == "old"
    assert everything_in(clone) == before


def test_a_file_that_cannot_be_fetched_fails_the_checkout(repo, tmp_path):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", repo.path.as_uri(), str(tmp_path / "clone"))
    shutil.rmtree(repo.path)
    with pytest.raises(GitError, match="read-tree"), checkout(workspace_of(tmp_path / "clone"), "HEAD~1"):
        pass


def test_a_checkout_works_from_a_linked_worktree(repo, tmp_path):
    repo.git("worktree", "add", "--detach", str(tmp_path / "linked"), "HEAD~1")
    with checkout(workspace_of(tmp_path / "linked"), "HEAD~1") as base:
        assert (base.root / "apps/bot/agent.py").read_text() == "oldest"


def test_a_checkout_holds_each_submodule_as_it_was(repo, tmp_path):
    outer = Repository(tmp_path / "outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", str(repo.path), "lib")
    first = outer.commit()
    outer.git("-C", "lib", "checkout", "HEAD~1")
    outer.commit()
    with checkout(workspace_of(outer.path), first) as base:
        assert (base.root / "lib/apps/bot/agent.py").read_text() == "new"
    assert outer.read("lib/apps/bot/agent.py") == "old"
