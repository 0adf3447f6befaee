"""LLM evaluation on Dagster assets."""
