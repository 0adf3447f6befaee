"""The columns of the Parquet files behind the DuckDB views. `run_id` comes from the folder's name."""

# Types are spelled as pyarrow's aliases.
RESULT_TABLES: dict[str, dict[str, str]] = {
    "runs": {
        "suite": "string",
        "team": "string",
        "time": "timestamp[us]",
        "commit": "string",
        "score": "double",
        "low": "double",
        "high": "double",
        "total": "int64",
        "passed": "int64",
        "failed": "int64",
        "errors": "int64",
        "prompt": "string",
        "model": "string",
        "retrieval": "string",
        "golden": "string",
        "judge": "string",
        "rubric": "string",
        "checks": "string",
        "sample": "int64",
        "full_cost": "double",
    },
    "cases": {
        "suite": "string",
        "case_id": "string",
        "bucket": "string",
        "case_group": "string",
        "tags": "list",
        "feedback_id": "string",
        "status": "string",
        "score": "double",
        "decided_by": "string",
        "reason": "string",
        "input": "string",
        "expected": "list",
        "output": "string",
        "sources": "list",
        "tool_calls": "string",
        "reported_model": "string",
        "input_tokens": "int64",
        "output_tokens": "int64",
        "latency": "double",
        "cost": "double",
    },
    "checks": {"case_id": "string", "name": "string", "passed": "bool", "reason": "string"},
    "judgments": {
        "case_id": "string",
        "criterion": "string",
        "weight": "double",
        "score": "double",
        "reason": "string",
        "reported_model": "string",
    },
}

# These are one file each, since work that leaves no run is paid for too.
_RUN = {"run_id": "string", "suite": "string", "team": "string", "time": "timestamp[us]"}
LEDGER_TABLES: dict[str, dict[str, str]] = {
    "costs": {
        **_RUN,
        "runs": "int64",
        **dict.fromkeys(["spent", "generation_spent", "judge_spent", "known_spent", "saved"], "double"),
        **dict.fromkeys(["generation_tokens", "judge_tokens", "cached_tokens", "reasoning_tokens"], "int64"),
        **dict.fromkeys(["unpriced_calls", "judgeable_cases", "kept_from_judge"], "int64"),
    },
    "spending": {
        **_RUN,
        **dict.fromkeys(["purpose", "activity", "model"], "string"),
        **dict.fromkeys(
            ["calls", "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"], "int64"
        ),
        "cost": "double",
        "unpriced_calls": "int64",
    },
}
