"""Making runs, and looking at stored ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eval_assets.cli.shared import AsJson, Budget, EverySuite, OneSuite, print_json, show
from eval_assets.errors import EvalAssetsError, ExitCode

if TYPE_CHECKING:
    from eval_assets.runs.run import Run


def run(
    suite: EverySuite = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Sample the models again.")] = False,
    set_baseline: Annotated[
        bool, typer.Option("--set-baseline", help="Pin this run as the baseline.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be called.")] = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> int:
    """Score the working tree, paying only for what changed."""
    from eval_assets.cli.sessions import materialize_all, open_session, remember_outputs

    if dry_run:
        from eval_assets.cli.cost_commands import report_forecasts

        with open_session() as session:
            report_forecasts(session.forecasts(suite, fresh), as_json)
        return ExitCode.DONE
    with open_session(budget=budget) as session:
        plans = session.plan_runs(suite, fresh)
        materialize_all(session, plans)
        runs = [session.report(plan) for plan in plans]
        for made in runs:
            if set_baseline and made.score is not None:
                session.pin(made)
        if fresh:
            runs = [session.with_movement(made) for made in runs]
    code = report_runs(runs, as_json)
    remember_outputs()
    return code


def replay(run_id: str, as_json: AsJson = False) -> int:
    """Re-derive a run from the store alone."""
    from eval_assets.cli.sessions import open_store
    from eval_assets.judge.calibration import stored_calibration
    from eval_assets.runs.engine import Engine

    with open_store() as store, Engine(store) as engine:
        record = store.run_records.named(run_id)
        derived = engine.loop.wait(engine.replay(record))
        derived = replace(derived, calibration=stored_calibration(store.facts, record.suite, record.versions))
    if record.score is not None and derived.score != record.score:
        cause = derived.worst()[0].reason
        raise EvalAssetsError(f"The run scored {record.score}, but cannot be derived again. {cause}")
    return report_runs([derived], as_json)


def history(
    suite: OneSuite = None,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to list.")] = 50,
    trend: Annotated[
        bool, typer.Option("--trend", help="Only the default branch's runs, in its order.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List a suite's runs, newest first, and mark those on the trend."""
    from eval_assets.cli.sessions import open_store, stored_suite
    from eval_assets.gate.history import history_of, trend_of
    from eval_assets.reports.figures import points
    from eval_assets.reports.terminal import grid

    with open_store() as store:
        name = stored_suite(store, suite) or ""
        entries = trend_of(store, name)[::-1][:limit] if trend else history_of(store, name, limit)
    if as_json:
        print_json({"runs": [entry.to_json() for entry in entries]})
    elif entries:
        rows = [
            (e.record.run_id, f"{e.record.time:%Y-%m-%d %H:%M}", points(e.record.score), "yes" * e.on_trend,
             "; ".join(["baseline"] * e.record.is_baseline + e.marks))
            for e in entries
        ]  # fmt: skip
        show(grid(["run", "time (UTC)", "score", "on the trend", "marks"], rows, ["score"]))
    else:
        show("No run yet. `eval-assets run` makes one.")


def sql(query: str, as_json: AsJson = False) -> None:
    """Query the results with DuckDB."""
    from eval_assets.cli.sessions import open_store
    from eval_assets.reports.terminal import grid
    from eval_assets.runs.engine import Engine
    from eval_assets.runs.publishing import rebuild_results

    with open_store() as store, Engine(store) as engine:
        rebuild_results(engine)
        columns, rows = store.results.query(query)
    if as_json:
        # A join can give two columns one name, and a JSON object would keep only the last.
        names = [
            f"{name}_{columns[:at].count(name)}" if name in columns[:at] else name
            for at, name in enumerate(columns)
        ]
        print_json({"rows": [dict(zip(names, map(_json_value, row), strict=True)) for row in rows]})
    else:
        show(grid(columns, [["NULL" if cell is None else cell for cell in row] for row in rows]))


def _json_value(value: Any) -> Any:
    match value:
        case Decimal():
            return float(value)
        case float() if not math.isfinite(value):
            return None
        case list() | tuple():
            return [_json_value(item) for item in value]
        case dict():
            return {str(key): _json_value(item) for key, item in value.items()}
    return value.isoformat() if hasattr(value, "isoformat") else value


def report_runs(runs: Sequence["Run"], as_json: bool) -> int:
    from eval_assets.reports.terminal import run_report

    if as_json:
        print_json({"suites": [made.to_json() for made in runs]})
    else:
        show(*(part for made in runs for part in (run_report(made), "")))
    return ExitCode.NO_ANSWER if any(made.score is None for made in runs) else ExitCode.DONE
