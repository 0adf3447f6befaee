import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from eval_assets.errors import InputError
from eval_assets.store import tables
from eval_assets.store.calls import Account, Call, Charge
from eval_assets.store.database import FORMAT_TABLE
from eval_assets.store.store import Store


@pytest.fixture
def store(tmp_path):
    opened = Store(tmp_path / "store")
    yield opened
    opened.close()


def test_the_migrations_give_the_tables_that_the_code_uses(store):
    with store.database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": FORMAT_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_the_first_record_wins_and_both_are_paid_for(store):
    account = Account("run", "suite", None)
    for text in ("first", "second"):
        call = Call(text, cost=0.5)
        assert (
            store.calls.record({"key": call}, [Charge(account, "generation", call)])["key"].result == "first"
        )
    assert sum(charge.cost for charge in store.calls.spending()) == 1


def test_any_text_survives_the_ledger(store):
    call = Call({"text": "\0 退货 \U0001f600 '; --"})
    store.calls.record({"key": call}, [])
    assert store.calls.find(["key", "other"]) == {"key": call}


def test_a_store_of_a_later_release_is_refused(store):
    with store.database.transaction() as connection:
        connection.execute(sa.text(f"update {FORMAT_TABLE} set version_num = '9999'"))
    with pytest.raises(InputError, match="Upgrade eval-assets"):
        Store(store.path)
