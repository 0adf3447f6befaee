import shutil

import pytest

from eval_assets.core.errors import InputError
from eval_assets.core.settings import TargetConfig
from eval_assets.git.commands import checkout, workspace_of
from eval_assets.usercode.checkouts import checkout_of_commit, snapshot
from eval_assets.usercode.processes import find_module
from eval_assets.usercode.versions import Declarations, function_version, read_inputs
from eval_assets_tests.support.repository import Repository

COMMAND = {"command": ["sh", "run.sh"]}
PYTHON = {"python": "agent:answer"}


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "repo")
    for name in (
        "README.md",
        "bot/README.md",
        "bot/evals.yaml",
        "bot/run.sh",
        "bot/agent.py",
        "bot/rules.py",
    ):
        repo.write(name, "# one\n")
    for name in ("bot/kb/README.md", "bot/kb/deep/a.txt", "bot/golden.jsonl", "lib/util.py"):
        repo.write(name, "# one\n")
    repo.write(".gitignore", "*.log\n")
    repo.commit()
    return repo


def version_of(workspace, target=COMMAND, **settings):
    exclude = [workspace.root / name for name in (".evals", "evals.yaml", "golden.jsonl")]
    config = TargetConfig(**target, **settings)
    return read_inputs(
        workspace, config, Declarations.of(config), exclude=exclude, judged_by=["rules:ok"]
    ).marks


def version(repo, target=COMMAND, **settings):
    return version_of(workspace_of(repo.path / "bot"), target, **settings)


def counts(repo, name, target=COMMAND, **settings):
    before = version(repo, target, **settings)
    repo.write(name, "# two\n")
    return version(repo, target, **settings) != before


def assert_a_checkout_agrees(repo):
    uncommitted = version(repo)
    with snapshot(workspace_of(repo.path / "bot"), []) as change:
        assert version_of(change) == uncommitted
    with checkout_of_commit(workspace_of(repo.path / "bot"), repo.commit()) as base:
        assert version_of(base) == version(repo) == uncommitted


def test_every_file_that_git_would_add_counts(repo):
    for name in ("lib/util.py", 'bot/new \n"ü.txt', "bot/kb/README.md", "bot/readme.py", "bot/rules.py"):
        assert counts(repo, name), name
    assert_a_checkout_agrees(repo)


@pytest.mark.parametrize("in_git", [True, False])
def test_the_yardstick_the_store_and_clutter_do_not_count(repo, in_git):
    if not in_git:
        shutil.rmtree(repo.path / ".git")
    names = ["evals.yaml", "golden.jsonl", ".evals/a/b", "__pycache__/a.pyc", ".pytest_cache/v"]
    for name in (*names, "env/pyvenv.cfg", "env/lib/a.py"):
        assert not counts(repo, f"bot/{name}"), name
    for name in (
        "bot/kb/deep/a.txt",
        "bot/README.md",
        "bot/ignored.log",
        "bot/env/lib/python3/site-packages/a.py",
    ):
        assert counts(repo, name), name


def test_modes_deletions_and_links_count(repo):
    def folder_becomes_link():
        (repo.path / "bot/kb").rename(repo.path / "moved")
        (repo.path / "bot/kb").symlink_to("../moved")

    changes = [
        lambda: (repo.path / "bot/run.sh").chmod(0o755),
        lambda: (repo.path / "lib/util.py").unlink(),
        lambda: (repo.path / "link").symlink_to("nowhere"),
        lambda: ((repo.path / "bot/rules.py").unlink(), repo.write("bot/rules.py/inner", "")),
        folder_becomes_link,
    ]
    for change in changes:
        before = version(repo)
        change()
        assert version(repo) != before
        assert_a_checkout_agrees(repo)


def test_a_link_makes_its_destination_count(repo, tmp_path):
    (repo.path / "bot/kb/about.md").symlink_to("../README.md")
    (repo.path / "bot/kb/outside.md").symlink_to(repo.write("../outside.md", ""))
    assert counts(repo, "bot/README.md")
    assert counts(repo, "../outside.md", depends_on=["kb"])


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_counts(repo, flag):
    before = version(repo)
    repo.git("update-index", flag, "lib/util.py")
    assert version(repo) == before
    assert counts(repo, "lib/util.py")


def test_line_endings_are_read_as_git_reads_them(repo):
    repo.write("kept.txt", "a\r\n")
    repo.commit()
    repo.git("config", "core.autocrlf", "true")
    repo.write("kept.txt", "b\r\n")
    repo.write("converted.txt", "a\r\n")
    assert_a_checkout_agrees(repo)


def test_the_files_of_a_submodule_count(repo, tmp_path):
    library = Repository(tmp_path / "library")
    library.write("a.py", "")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "vendor")
    assert_a_checkout_agrees(repo)
    assert counts(repo, "vendor/a.py")


def test_versioning_writes_nothing_to_the_repository(repo):
    repo.write("lib/util.py", "edited")
    repo.write("bot/agent.py", "# one\n")
    before = {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}
    version(repo, PYTHON)
    assert {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("import json", False),
        ("def answer(q):\n    import rules", True),
        ("import importlib\ndef answer(q):\n    importlib.import_module(q)", True),
    ],
)
def test_a_check_counts_only_if_the_target_may_import_it(repo, agent, expected):
    repo.write("bot/agent.py", agent)
    assert counts(repo, "bot/rules.py", PYTHON) is expected


@pytest.mark.parametrize("entry", ["kb", "./kb/", "kb/**/*.txt", "k*", "**/a.txt", "../bot/kb/deep/a.txt"])
def test_depends_on_narrows_the_version(repo, entry):
    assert counts(repo, "bot/kb/deep/a.txt", depends_on=[entry])
    assert not counts(repo, "lib/util.py", depends_on=[entry])


@pytest.mark.parametrize(
    ("target", "file"),
    [
        (PYTHON, "agent.py"),
        (COMMAND, "run.sh"),
        ({"command": ["python", "-m", "agent"]}, "agent.py"),
        ({"command": ["sh", "-c", "python agent.py --fast"]}, "agent.py"),
    ],
)
def test_the_targets_own_file_always_counts(repo, target, file):
    assert counts(repo, f"bot/{file}", target, depends_on=["kb"])


@pytest.mark.parametrize("name", ["README.md", "golden.jsonl", "ignored.log"])
def test_a_file_that_depends_on_names_always_counts(repo, name):
    repo.write(f"bot/{name}", "")
    assert counts(repo, f"bot/{name}", depends_on=[name])


@pytest.mark.parametrize(("entry", "cause"), [("*.rs", "matches no file"), ("../..", "outside")])
def test_a_wrong_depends_on_is_refused(repo, entry, cause):
    with pytest.raises(InputError, match=cause):
        version(repo, depends_on=["kb", entry])


def test_a_function_is_versioned_by_what_it_imports_without_running_it(repo):
    sources = {
        "pkg/__init__.py": "raise SystemExit",
        "pkg/checks.py": "import json\nfrom . import near\ndef ok():\n    from space.inner.far import x",
        "pkg/near.py": "from .checks import ok\nfrom .all import *\n__import__('late')",
        "pkg/all/__init__.py": "__all__ = ['one']",
        "pkg/all/one.py": "",
        "space/inner/far.py": "def broken(",
        "late.py": "",
    }
    paths = [repo.write(f"bot/src/{name}", source) for name, source in sources.items()]
    workspace = workspace_of(repo.path / "bot")
    before = function_version(workspace, "pkg.checks:ok")
    repo.write("bot/src/pkg/unused.py", "")
    assert find_module(workspace, "pkg.checks:ok").project_files == set(paths)
    with checkout(workspace, repo.commit()) as base:
        assert function_version(base, "pkg.checks:ok") == before
    repo.write("bot/src/space/inner/far.py", "x = 2")
    assert function_version(workspace, "pkg.checks:ok") != before


def test_an_installed_function_is_versioned_by_its_file(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    workspace = workspace_of(repo.path)
    with pytest.raises(InputError, match="pip install"):
        function_version(workspace, "theirs:ok")
    repo.write("../installed/theirs.py", "a = 1")
    before = function_version(workspace, "theirs:ok")
    repo.write("../installed/theirs.py", "a = 2")
    assert function_version(workspace, "theirs:ok") != before
