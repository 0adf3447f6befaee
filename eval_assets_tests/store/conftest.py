import pytest

from eval_assets.store.store import Store
from eval_assets_tests.support.servers import running_postgres


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, monkeypatch):
    """Sets the environment for a new ledger, and gives a function that moves on to another."""

    def new():
        if request.param == "postgres":
            monkeypatch.setenv("EVAL_ASSETS_DATABASE_URL", request.getfixturevalue("postgres").new_database())

    new()
    return new


@pytest.fixture
def store(ledger, tmp_path):
    opened = Store(tmp_path / "store")
    yield opened
    opened.close()
