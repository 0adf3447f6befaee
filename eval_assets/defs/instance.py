"""The Dagster instance in which a project's runs are logged, and the start of a run in this process."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock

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
        return _opened(home)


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
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        (Path(scratch) / "dagster.yaml").write_text(SETTINGS)
        _opened(Path(scratch)).dispose()
        for path in sorted(Path(scratch).iterdir(), key=Path.is_dir):
            shutil.move(path, home)


def _opened(home: Path) -> dg.DagsterInstance:
    instance = dg.DagsterInstance.from_config(str(home))
    # Each of these storages is created at its first use, which must be under the lock.
    _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
    return instance
