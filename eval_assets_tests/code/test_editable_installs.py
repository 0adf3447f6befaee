"""The base of a gate must run its own code, though the environment points at the working tree."""

import json
import subprocess
import sys
import venv
import zipfile

import pytest

from eval_assets.core.errors import CallFailed, InputError
from eval_assets.git.commands import checkout, workspace_of
from eval_assets.usercode.processes import find_module
from eval_assets_tests.support.code_targets import complete
from eval_assets_tests.support.repository import Repository

# Setuptools installs these as a .pth path, as an import finder, and as a tree of links. The last two are no
# editable installs.
LAYOUTS = {
    "path": ("src/", None),
    "finder": ("", None),
    "links": ("src/", {"editable_mode": "strict"}),
    "copy": ("src/", None),
    "wheel": ("src/", None),
}
AGENT = """
import importlib, installed
from bot.words import WORD
def answer(q): return WORD if q == "hello" else importlib.import_module(q).WORD
def main(): print(answer(input()))
"""
TARGETS = [
    {"python": "bot.agent:answer"},
    {"command": ["../.venv/bin/python", "-c", "from bot.agent import main; main()"]},
    {"command": ["../.venv/bin/bot"]},
]


def site_packages(repo):
    return next(repo.path.glob(".venv/lib/*/site-packages"))


def new_repository(path):
    repo = Repository(path)
    repo.write(".gitignore", ".venv/\nbuild/\n*.egg-info/\n")
    venv.create(repo.path / ".venv", symlinks=True)
    return repo


@pytest.fixture(scope="module", params=LAYOUTS)
def project(request, tmp_path_factory):
    folder, settings = LAYOUTS[request.param]
    repo = new_repository(tmp_path_factory.mktemp("repo"))
    package = f"services/bot/{folder}bot"
    repo.write("evals/evals.yaml", "")
    repo.write("services/bot/pyproject.toml", '[project]\nname = "bot"\nversion = "1"\n')
    for name, source in {
        "__init__": "",
        "agent": AGENT,
        "words": "WORD = 'base'",
        "gone": "WORD = 'kept'",
    }.items():
        repo.write(f"{package}/{name}.py", source)
    repo.commit()
    repo.write(f"{package}/words.py", "WORD = 'candidate'")
    repo.write(f"{package}/added.py", "WORD = 'added'")
    (repo.path / package / "gone.py").unlink()

    wheels = tmp_path_factory.mktemp("wheels")
    hook = "build_wheel" if request.param in ("copy", "wheel") else "build_editable"
    build = f"from setuptools.build_meta import {hook}; {hook}({str(wheels)!r}, {settings})"
    subprocess.run([sys.executable, "-c", build], cwd=repo.path / "services/bot", check=True)
    with zipfile.ZipFile(next(wheels.glob("*.whl"))) as wheel:
        wheel.extractall(site_packages(repo))
    origin = {"url": (repo.path / "services/bot").as_uri(), "dir_info": {"editable": hook != "build_wheel"}}
    if request.param == "wheel":
        origin = {
            "url": (repo.path / "services/bot/dist/bot-1-py3-none-any.whl").as_uri(),
            "archive_info": {},
        }
    (site_packages(repo) / "bot-1.dist-info/direct_url.json").write_text(json.dumps(origin))  # as pip does
    (site_packages(repo) / "installed.py").write_text("")
    python = repo.path / ".venv/bin/python"
    repo.write(".venv/bin/bot", f"#!{python}\nfrom bot.agent import main\nmain()\n").chmod(0o755)

    workspace = workspace_of(repo.path / "evals")
    with pytest.MonkeyPatch.context() as patch, checkout(workspace, "HEAD") as base:
        patch.setattr(sys, "executable", str(python))
        yield workspace, base


@pytest.mark.parametrize("target", TARGETS, ids=["function", "interpreter", "console script"])
def test_each_side_runs_its_own_code(project, target):
    candidate, base = project
    assert complete(candidate, **target).answer.text == "candidate"
    assert complete(base, **target).answer.text == "base"
    assert complete(base, "bot.gone", **target).answer.text == "kept"
    assert complete(candidate, "bot.added", **target).answer.text == "added"
    with pytest.raises(CallFailed, match=r"No module named 'bot\.added'"):
        complete(base, "bot.added", **target)


def test_each_side_is_versioned_by_its_own_files(project):
    for workspace in project:
        files = sorted(find_module(workspace, "bot.agent:answer").project_files)
        assert [file.name for file in files] == ["__init__.py", "agent.py", "words.py"]
        assert all(file.is_relative_to(workspace.repository) for file in files)


@pytest.fixture
def repo(tmp_path):
    repo = new_repository(tmp_path / "repo")
    repo.write("lib/space/words.py", "print('base')")
    repo.commit()
    repo.write("lib/space/words.py", "print('candidate')")
    return repo


PRINT_WORDS = [".venv/bin/python", "-c", "import space.words"]


def test_pythonpath_and_the_users_sitecustomize_follow_the_checkout(repo, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{repo.path}/lib:{repo.path.parent}/site")
    repo.write("../site/sitecustomize.py", "print('theirs')")
    with checkout(workspace_of(repo.path), "HEAD") as base:
        assert complete(base, command=PRINT_WORDS).answer.text == "theirs\nbase"


def test_an_install_from_the_checkout_does_not_lend_the_base_to_the_candidate(repo):
    candidate = workspace_of(repo.path)
    with checkout(candidate, "HEAD") as base:
        setup = f'echo "$PWD/lib" > {site_packages(repo)}/editable.pth'
        assert complete(base, command=PRINT_WORDS, setup=setup).answer.text == "base"
        assert complete(candidate, command=PRINT_WORDS).answer.text == "candidate"


@pytest.mark.parametrize(
    ("command", "cure"), [(["build/agent"], "`setup`"), ([".venv/bin/python", "-I", "-c", ""], "Remove")]
)
def test_a_command_that_would_run_the_candidate_as_the_base_is_refused(repo, command, cure):
    repo.write("build/agent", "#!/bin/sh\necho candidate\n").chmod(0o755)
    with checkout(workspace_of(repo.path), "HEAD") as base, pytest.raises(InputError, match=cure):
        complete(base, command=command)
