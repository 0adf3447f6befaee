"""The code location: `dagster dev -m eval_assets.definitions`."""

import dagster as dg

from eval_assets.defs.jobs import asset_definitions, run_working_tree

defs = dg.Definitions.merge(asset_definitions, dg.Definitions(jobs=[run_working_tree]))
