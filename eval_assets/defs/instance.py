"""The Dagster instance in which a project's runs are logged, and the start of a run in this process."""

import os
import shutil
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from filelock import FileLock

from eval_assets.core.temporary import temporary_folder
from eval_assets.defs.resources import in_our_words
from eval_assets.store.store import Store

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""


def dagster_home(store: Path) -> Path:
    """DAGSTER_HOME if the user has an instance, and else one inside the store."""
    if home := os.environ.get("DAGSTER_HOME"):
        return Path(home).expanduser().resolve()
    return store / "dagster"


def open_instance(store: Path) -> dg.DagsterInstance:
    """Open the project's Dagster instance, and create it if need be."""
    home = dagster_home(store)
    home.mkdir(parents=True, exist_ok=True)
    # Two processes that create one SQLite instance together can corrupt it.
    with FileLock(home / "eval-assets.lock"):
        if not any(path.name != "eval-assets.lock" for path in home.iterdir()):
            _create(home)
        return dg.DagsterInstance.from_ref(_with_our_storage(InstanceRef.from_dir(str(home))))


def run_in_process(
    job: dg.JobDefinition,
    key: str,
    tags: dict[str, str],
    store: Store,
    config: dict[str, Any] | None = None,
    **resources: object,
) -> dg.ExecuteInProcessResult:
    """Run a job on one partition. This is the one place that starts a Dagster run in this process."""
    with open_instance(store.path) as instance, in_our_words():
        if isinstance(job.partitions_def, dg.DynamicPartitionsDefinition):
            instance.add_dynamic_partitions(job.partitions_def.name or "", [key])
        return job.execute_in_process(
            run_config=QUIET | (config or {}),
            instance=instance,
            partition_key=key,
            resources={"store": store, **resources},
            tags=tags,
        )


def _create(home: Path) -> None:
    with temporary_folder(parent=home.parent) as scratch:  # half a file would turn telemetry on
        (scratch / "dagster.yaml").write_text(SETTINGS)
        shutil.move(scratch / "dagster.yaml", home)


def _with_our_storage(instance: InstanceRef) -> InstanceRef:
    storage = instance.storage_data
    if not storage or storage.class_name != "DagsterSqliteStorage":
        return instance
    ours = storage._replace(module_name="eval_assets.defs.sqlite_storage", class_name="SqliteStorage")
    return instance._replace(storage_data=ours)
