import os

import pytest
from hypothesis import settings

from eval_assets_tests.support.model_server import ModelServer
from eval_assets_tests.support.project import Project, help_desk

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

USERS_SETTINGS = ("EVAL_ASSETS_", "DAGSTER_", "GITHUB_", "OPENAI_")


@pytest.fixture(autouse=True)
def without_the_users_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(USERS_SETTINGS)]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with ModelServer(help_desk) as running:
        yield running


@pytest.fixture
def project(tmp_path, server, monkeypatch, capsys):
    """A committed repository with one judged suite of 20 cases that all pass."""
    made = Project(tmp_path / "repository", server, capsys)
    monkeypatch.chdir(made.path)
    return made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report
