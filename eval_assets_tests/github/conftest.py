import pytest

from eval_assets_tests.support.github_server import GitHubServer
from eval_assets_tests.support.hosting import Hosting


@pytest.fixture
def hosting(project, tmp_path, monkeypatch):
    with GitHubServer() as github:
        yield Hosting(project, github, tmp_path, monkeypatch)


@pytest.fixture
def home(hosting, tmp_path, monkeypatch):
    hosting.fresh_clone(hosting.github.default_head)
    (home := tmp_path / "dagster").mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    monkeypatch.setenv("EVAL_ASSETS_PROJECT", str(hosting.clone))
    monkeypatch.setenv("EVAL_ASSETS_GITHUB_REPOSITORY", hosting.github.repository)
    return home
