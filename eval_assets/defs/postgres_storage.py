"""The storage that dagster-postgres.yaml names."""

from typing import Any

from dagster_postgres import DagsterPostgresStorage

from eval_assets.store.database import postgres_address


class PostgresStorage(DagsterPostgresStorage):
    """Dagster hands its address straight to SQLAlchemy, which would look for a driver that is not installed."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Any:
        address = postgres_address(config_value["postgres_url"]).render_as_string(hide_password=False)
        return super().from_config_value(inst_data, config_value | {"postgres_url": address})
