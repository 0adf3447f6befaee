"""The code location: `dagster dev -m eval_assets.definitions`."""

import dagster as dg

from eval_assets.defs import github_jobs, github_sensors, jobs

# Dagster refuses a module that holds a second Definitions, even an imported one.
defs = dg.Definitions.merge(
    jobs.asset_definitions,
    dg.Definitions(
        jobs=[jobs.run_working_tree, github_jobs.gate_pull_request, github_jobs.extend_trend],
        sensors=[github_sensors.pull_requests, github_sensors.default_branch],
        schedules=[github_sensors.nightly_sample],
    ),
)
