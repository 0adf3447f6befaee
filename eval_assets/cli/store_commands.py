"""A store that a team shares: runs on workers, and pruning."""

import sys
from datetime import timedelta
from typing import Annotated

import typer

from eval_assets.cli.run_commands import report_runs
from eval_assets.cli.shared import AsJson, Budget, EverySuite, print_json, show
from eval_assets.errors import ExitCode


def fan_out(
    suite: EverySuite = None,
    shards: Annotated[int, typer.Option(min=1, help="As many as there are worker processes.")] = 2,
    fresh: Annotated[bool, typer.Option("--fresh", help="Sample the models again.")] = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> int:
    """Score the working tree as `run` does, in shards on the workers."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.defs.instance import open_instance
    from eval_assets.defs.shard_jobs import run_on_workers
    from eval_assets.defs.workers import require_workers

    require_workers()
    with open_session() as session:
        plans = session.plan_runs(suite, fresh)
        with open_instance(session.store.path) as instance:
            runs = [run_on_workers(instance, session, plan, shards, budget) for plan in plans]
    return report_runs(runs, as_json)


def worker(
    processes: Annotated[int, typer.Option(min=1, help="Shards to work on at once.")] = 1,
    lost_after: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="When to take over a silent worker's shard.")
    ] = 60,
) -> int:
    """Work on the shards of `fan-out`, with this checkout."""
    from eval_assets.config.locations import find_root
    from eval_assets.defs.workers import work

    find_root()  # outside a project, it would take shards only to fail them
    return ExitCode.NO_ANSWER if work(processes, lost_after) else ExitCode.DONE


def prune(
    older_than: Annotated[int, typer.Option(min=0, max=36500, metavar="DAYS", help="Keep what is newer.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove old runs that are off the trend, and what only they need."""
    from eval_assets.cli.sessions import open_store
    from eval_assets.reports.figures import counted
    from eval_assets.runs.engine import Engine
    from eval_assets.runs.pruning import Pruning
    from eval_assets.store.tables import now

    with open_store() as store, Engine(store) as engine:
        pruning = Pruning(engine, now() - timedelta(days=older_than))
        if dry_run:
            removal = pruning.removal()
        else:
            removal = pruning.carry_out(lambda: print("Waiting for runs in progress.", file=sys.stderr))
    runs, calls, snapshots = list(removal.runs), len(removal.calls), len(removal.snapshots)
    if as_json:
        print_json({"dry_run": dry_run, "runs": runs, "calls": calls, "snapshots": snapshots})
    else:
        parts = f"{counted(len(runs), 'run')}, {counted(calls, 'call')} and {counted(snapshots, 'snapshot')}"
        show(f"{'Would remove' if dry_run else 'Removed'} {parts}.")
