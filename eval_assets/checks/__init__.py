"""Deterministic rules that an answer meets before any judge sees it."""

from eval_assets.checks.base import CheckResult
from eval_assets.checks.parsing import CHECK_TYPES, Check, parse_check
from eval_assets.checks.python import PythonCheck

__all__ = ["CHECK_TYPES", "Check", "CheckResult", "PythonCheck", "parse_check"]
