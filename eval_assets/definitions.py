"""The code location: `dagster dev -m eval_assets.definitions`."""

from importlib.util import find_spec

import dagster as dg

from eval_assets.defs import cluster_assets, feedback_sensors, github_jobs, github_sensors, jobs, shard_jobs

# Dagster refuses a module that holds a second Definitions, even an imported one.
defs = dg.Definitions.merge(
    jobs.asset_definitions,
    dg.Definitions(
        assets=[cluster_assets.candidate_clusters],
        jobs=[
            jobs.run_working_tree,
            cluster_assets.cluster_feedback,
            feedback_sensors.add_feedback_file,
            github_jobs.gate_pull_request,
            github_jobs.extend_trend,
            *([shard_jobs.fan_out] if find_spec("dagster_celery") else []),
        ],
        sensors=[github_sensors.pull_requests, github_sensors.default_branch, feedback_sensors.feedback_drop],
        schedules=[github_sensors.nightly_sample],
    ),
)
