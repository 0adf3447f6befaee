"""Dagster definitions. The only code that imports Dagster."""
