"""The code location: `dagster dev -m eval_assets.definitions`."""

import dagster as dg

from eval_assets.defs import jobs

# Dagster refuses a module that holds a second Definitions, even an imported one.
defs = dg.Definitions.merge(jobs.asset_definitions, dg.Definitions(jobs=[jobs.run_working_tree]))
