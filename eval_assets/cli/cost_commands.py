"""The bill."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from eval_assets.cli.shared import AsJson, print_json, show

if TYPE_CHECKING:
    from eval_assets.costs.forecast import Forecast

RUNS_SHOWN = 10


def cost(
    days: Annotated[
        int | None, typer.Option(min=1, max=36500, help="Only the runs of the last days.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show dollars and tokens by team, suite and run."""
    from eval_assets.cli.sessions import open_store
    from eval_assets.costs.totals import by_activity, export_costs, grouped, run_costs
    from eval_assets.reports.cost_text import HEADINGS, cost_cells
    from eval_assets.reports.terminal import grid

    with open_store() as store:
        export_costs(store)
        runs = run_costs(store, datetime.now(UTC) - timedelta(days) if days else None)
        groups = {"team": grouped(runs, lambda run: run.team), "suite": grouped(runs, lambda run: run.suite)}
        activities = by_activity(store, runs)
    if as_json:
        listed = {
            f"{kind}s": [{kind: name, **c.to_json()} for name, c in costs.items()]
            for kind, costs in groups.items()
        }
        by_kind = [{"activity": name, "spent": found.spent} for name, found in activities.items()]
        print_json({**listed, "activities": by_kind, "runs": [run.to_json() for run in runs]})
        return
    if not runs:
        show("Nothing has been spent yet. `eval-assets run --dry-run` says what a run would cost.")
        return
    for kind, costs in {**groups, "latest runs": {run.run_id: run.cost for run in runs[:RUNS_SHOWN]}}.items():
        show(
            grid(
                [kind, *HEADINGS], [[name or "(none)", *cost_cells(c)] for name, c in costs.items()], HEADINGS
            ),
            "",
        )
    show(
        grid(
            ["spent on", "dollars"],
            [[name, cost_cells(found)[1]] for name, found in activities.items()],
            ["dollars"],
        )
    )


def report_forecasts(forecasts: list["Forecast"], as_json: bool) -> None:
    from dataclasses import asdict

    from eval_assets.reports.figures import money

    if as_json:
        print_json({"suites": [asdict(each) for each in forecasts]})
        return
    for each in forecasts:
        generation, judge = each.generation, each.judge
        show(
            f"{each.suite}: would make {generation.to_make:,} generation calls ({money(generation.cost)}) and at most "
            f"{judge.to_make:,} judge calls ({money(judge.cost)}), and reuse {generation.reused + judge.reused:,}. "
            f"Rough cost: {money(each.cost)}."
        )
