"""The partitions, the resource through which assets reach their plan, and helpers for Dagster's UI."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from typing import Any

import dagster as dg
from pydantic import Field

from eval_assets.core.errors import EvalAssetsError
from eval_assets.defs.series import FAULTS, heartbeat
from eval_assets.defs.workers import reach_workers
from eval_assets.pipeline.steps import Work, working_on_partition
from eval_assets.project.opening import open_store
from eval_assets.store.store import Store

MOST_ROWS = 20
MOST_CHARACTERS = 300

# One definition for the whole chain, since a job cannot span several.
tuples = dg.DynamicPartitionsDefinition(name="tuples")
suites = dg.DynamicPartitionsDefinition(name="suites")

OpenWork = dg.ResourceParam[Callable[[], Work]]


@dg.resource(description="The store of the project in EVAL_ASSETS_PROJECT, or else in the working directory.")
def project_store(context: dg.InitResourceContext) -> Iterator[Store]:
    """Open the store for one Dagster run, and keep that run's heartbeat fresh."""
    assert context.run and context.instance
    with explained(), open_store() as store, heartbeat(context.instance, context.run.run_id):
        yield store


class WorkConfig(dg.Config):
    """How a plan's calls are made."""

    shards: int | None = Field(None, ge=1, description="Have the workers make them, in this many shards.")
    budget: float | None = Field(None, gt=0, description="Dollars, in place of the suite's own.")


@dg.resource(
    WorkConfig.to_config_schema(),
    required_resource_keys={"store"},
    description="The stored plan that the run's partition names.",
)
def partition_work(context: dg.InitResourceContext) -> Iterator[Callable[[], Work]]:
    """Open the plan at its first use, so that a key which names none fails a step, with a message."""
    run, instance = context.run, context.instance
    assert run and instance
    store, config = context.resources.store, WorkConfig(**context.resource_config)
    with ExitStack() as cleanup:

        @cache
        def open_work() -> Work:
            with explained():
                key = run.tags.get("dagster/partition", "")
                workers = (
                    reach_workers(config.shards, dg.get_dagster_logger().warning) if config.shards else None
                )
                work = cleanup.enter_context(working_on_partition(key, store, config.budget, workers))
            instance.add_run_tags(run.run_id, work.plan.tags)
            return work

        yield open_work


def alone(job: Any, assets: Sequence[Any], **resources: dg.ResourceDefinition) -> dg.JobDefinition:
    """Build a job from only the assets that it needs, so that a command loads no other job's code."""
    definitions = dg.Definitions(
        assets, jobs=[job], resources={"store": project_store, **resources}, executor=dg.in_process_executor
    )
    return definitions.resolve_job_def(job.name)


@contextmanager
def explained() -> Iterator[None]:
    """Show our message as the step's failure, in place of a stack trace's last line."""
    try:
        yield
    except EvalAssetsError as error:
        kind = next(name for name, kind in FAULTS.items() if isinstance(error, kind))
        raise dg.Failure(str(error), {"kind": kind}, allow_retries=False) from error


@contextmanager
def in_our_words() -> Iterator[None]:
    """Raise what `explained` has wrapped."""
    try:
        yield
    except dg.Failure as failure:
        if isinstance(failure.__cause__, EvalAssetsError):
            raise failure.__cause__ from None
        raise
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None


def table(rows: Iterable[dict[str, Any]]) -> dg.MetadataValue[Any]:
    """Show rows as a table, not as Markdown, so that a model's text stays text."""
    records = [
        dg.TableRecord(
            {name: "" if cell is None else str(cell)[:MOST_CHARACTERS] for name, cell in row.items()}
        )
        for row in islice(rows, MOST_ROWS)
    ]
    return dg.MetadataValue.table(records) if records else dg.MetadataValue.text("none")


def check_specs(asset: str, *names: str, partitions: Any = tuples) -> list[dg.AssetCheckSpec]:
    """Declare checks that have a result for each partition, so that no partition's hides another's."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [dg.AssetCheckSpec(name, asset=asset, partitions_def=partitions) for name in names]


def shown_upstream(asset: str) -> dg.AssetDep:
    """Draw an edge from an asset that goes on growing, and whose growth outdates no partition downstream."""
    return dg.AssetDep(asset, partition_mapping=dg.SpecificPartitionsPartitionMapping([]))


def check(
    asset: str, name: str, passed: bool, *, warn: bool = False, **lists: Sequence[Any]
) -> dg.AssetCheckResult:
    """Give an asset check's result, with the lists that say what is wrong."""
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=passed,
        severity=dg.AssetCheckSeverity.WARN if warn else dg.AssetCheckSeverity.ERROR,
        metadata={title: dg.MetadataValue.json(list(items[:200])) for title, items in lists.items()},
    )
