"""The command that shows what was spent."""

from typing import Annotated

import typer

from eval_assets.cli.common import AsJson, print_json, show
from eval_assets.project.opening import open_store
from eval_assets.reports.exports import (
    CHANGE_HEADINGS,
    HEADINGS,
    change_cells,
    cost_cells,
    name_text,
    spent_text,
)
from eval_assets.reports.terminal import grid
from eval_assets.store.spending import KINDS, Cost, Statement, statement_of

RUNS_SHOWN = 10


def cost(
    days: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=36500,
            metavar="N",
            help="Only the last N days in UTC, today included, compared with the N before.",
        ),
    ] = None,
    team: Annotated[str | None, typer.Option(help="Only what was billed to this team.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show dollars and tokens by team, suite, model, activity and run."""
    with open_store() as store:
        found = statement_of(store.database, days, team)
    if as_json:
        print_json(found.to_json())
        return
    if found.entries:
        latest: dict[str | None, Cost] = {run.run_id: run.cost for run in found.whole_runs()[:RUNS_SHOWN]}
        for kind, costs in {
            "team": found.by("team"),
            "suite": found.by("suite"),
            "latest runs": latest,
        }.items():
            rows = [[name_text(kind, name), *cost_cells(each)] for name, each in costs.items()]
            show(grid([kind, *HEADINGS], rows, HEADINGS), "")
    else:
        when = f"Nothing was spent since {found.first_day}" if days else "Nothing has been spent yet"
        show(f"{when}. `eval-assets run --dry-run` says what a run would cost.")
    _show_breakdowns(found)


def _show_breakdowns(found: Statement) -> None:
    in_tokens = found.is_told_in_tokens
    if found.before and (found.entries or found.before.entries):
        unit = "Tokens" if in_tokens else "Dollars"
        show(f"{unit} since {found.first_day} (UTC), against the period from {found.before.first_day}:", "")
        for kind in KINDS:
            changes = found.changes(kind, in_tokens)
            rows = [[name_text(kind, each.name), *change_cells(each, in_tokens)] for each in changes]
            show(grid([kind, *CHANGE_HEADINGS], rows, CHANGE_HEADINGS), "")
    elif found.entries:
        for kind in ("model", "activity"):
            rows = [
                [name_text(kind, c.name), spent_text(c.now), f"{c.tokens:,}"] for c in found.changes(kind)
            ]
            show(grid([kind, "spent", "tokens"], rows, ["spent", "tokens"]), "")
