"""What Dagster says of its partitions, and the daemon's launching of planned ones, done in this process."""

from hashlib import sha256

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from eval_assets.definitions import defs
from eval_assets.defs.planning_jobs import planned_partitions


def execute(instance, job, request):
    tags = {**request.tags, "dagster/run_key": request.run_key}
    return defs.resolve_job_def(job).execute_in_process(
        request.run_config, instance, request.partition_key, raise_on_error=False, tags=tags
    )


def launch_planned(instance):
    """Give the results of the runs that the sensor asks for, until it asks for none."""
    results = []
    while True:
        with dg.build_sensor_context(instance_ref=instance.get_ref(), definitions=defs) as context:
            requests = planned_partitions.evaluate_tick(context).run_requests
        if not requests:
            return results
        results += [execute(instance, request.job_name, request) for request in requests]


def latest_results(instance):
    """The latest record of each asset and partition."""
    return {
        (key.to_user_string(), record.partition_key): record
        for key in instance.get_asset_keys()
        for record in instance.fetch_materializations(key, limit=1000, ascending=True).records
    }


def out_of_sync(instance):
    """The partitions that Dagster's UI marks "Unsynced", each with its causes."""
    resolver = CachingStaleStatusResolver(
        instance, defs.resolve_asset_graph(), LoadingContextForTest(instance)
    )
    causes = {(a, p): resolver.get_stale_causes(dg.AssetKey(a), p) for a, p in latest_results(instance)}
    return {result: [cause.reason for cause in found] for result, found in causes.items() if found}


def without_lineage(instance):
    """The results that fail to name an input, or that name another version than their own partition's."""
    graph, results = defs.resolve_asset_graph(), latest_results(instance)
    tags = {result: record.asset_materialization.tags for result, record in results.items()}

    def names(asset, partition, parent):
        named = tags[asset, partition].get(f"dagster/input_data_version/{parent}")
        if (parent, partition) not in tags:
            return bool(named)
        return named == sha256(tags[parent, partition]["dagster/data_version"].encode()).hexdigest()

    return [
        (asset, partition, parent)
        for asset, partition in results
        for parent in graph.get(dg.AssetKey(asset)).parent_keys
        if not names(asset, partition, parent.to_user_string())
    ]


def checks_of(instance, record):
    """The outcome of each check that Dagster holds for this very result."""
    logged = instance.all_logs(record.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    return {
        check.check_name: check.passed
        for check in (entry.dagster_event.event_specific_data for entry in logged)
        if (check.target_materialization_data.storage_id, check.partition)
        == (record.storage_id, record.partition_key)
    }
