import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from eval_assets.core.errors import InputError
from eval_assets.store import tables
from eval_assets.store.calls import Account, Call, Charge
from eval_assets.store.database import FORMAT_TABLE
from eval_assets.store.store import Store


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


def test_processes_that_open_a_new_ledger_at_once_all_write_to_it(ledger, tmp_path, request):
    script = """
import sys, alembic.command
from eval_assets.store.calls import Account, Call, Charge
from eval_assets.store.store import Store
print(flush=True), input()
call = Call(sys.argv[2], cost=1)
paid = [Charge(Account("run", "suite", None), "generation", call)]
standing = Store(sys.argv[1]).calls.record({str(n): call for n in range(200)}, paid)
print(sorted((key, each.result) for key, each in standing.items()))
"""
    # On Postgres each has a folder of its own, so that no file's lock orders them.
    folders = [tmp_path / f"store{n * ('postgres' in request.node.name)}" for n in range(3)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = [
        subprocess.Popen([sys.executable, "-c", script, f, str(n)], **pipes) for n, f in enumerate(folders)
    ]
    for process in started:
        process.stdout.readline()
    for process in started:
        print(file=process.stdin, flush=True)
    seen = {process.communicate()[0] for process in started}
    assert [process.returncode for process in started] == [0, 0, 0] and len(seen) == 1
    store = Store(folders[0])
    assert sum(charge.cost for charge in store.calls.spending()) == 3
    store.close()
