"""Deterministic rules that an answer meets before any judge sees it."""

from eval_assets.checks.base import CheckResult, PythonCheck
from eval_assets.checks.registry import CHECK_TYPES, Check, parse_check

__all__ = ["CHECK_TYPES", "Check", "CheckResult", "PythonCheck", "parse_check"]
