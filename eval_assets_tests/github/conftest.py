import pytest

from eval_assets_tests.support.github_server import GitHubServer
from eval_assets_tests.support.hosting import Hosting


@pytest.fixture
def hosting(project, tmp_path, monkeypatch):
    with GitHubServer() as github:
        yield Hosting(project, github, tmp_path, monkeypatch)
