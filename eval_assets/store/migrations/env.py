"""Alembic's entry point. `Database` runs it inside a transaction of its own."""

from alembic import context

from eval_assets.store.database import FORMAT_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=FORMAT_TABLE)
context.run_migrations()
