"""Gating pull requests, from GitHub Actions or from Dagster."""
