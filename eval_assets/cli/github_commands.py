"""Commands for GitHub Actions."""

from typing import Annotated

import typer

from eval_assets.cli.gate_commands import Html, Junit, Markdown, report_gates
from eval_assets.cli.shared import AsJson, add_commands, new_group, show

DataBranchName = Annotated[
    str, typer.Option("--data-branch", help='Where the trend, reviews and spending are kept. "" keeps none.')
]
DATA_BRANCH = "eval-assets-data"


def gate(
    data_branch: DataBranchName = DATA_BRANCH,
    markdown: Markdown = None,
    junit: Junit = None,
    html: Html = None,
    as_json: AsJson = False,
) -> int:
    """Handle the job's event: gate a change, extend the trend, or take a review from a comment."""
    from eval_assets.cli.sessions import materialize_all, open_session
    from eval_assets.github.actions import Job
    from eval_assets.github.events import Event

    event, files = Event.of_this_job(), {"markdown": markdown, "junit": junit, "html": html}
    with open_session(
        reports=[path for path in files.values() if path], default_branch=event.default_branch
    ) as session:
        outcomes = Job(event, session, materialize_all, data_branch).run()
    return report_gates(outcomes, files, as_json)


def abort(data_branch: DataBranchName = DATA_BRANCH) -> None:
    """Turn a status that this job left pending into an error, and keep what the job has spent."""
    from eval_assets.cli.sessions import materialize_all, open_session
    from eval_assets.github.actions import Job
    from eval_assets.github.events import Event

    with open_session() as session:
        Job(Event.of_this_job(), session, materialize_all, data_branch).abort()


def sync(data_branch: DataBranchName = DATA_BRANCH) -> None:
    """Take in CI's trend, gates and reviews, and send it this store's pins and spending."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.github.data_branch import DataBranch

    with open_session() as session:
        branch = DataBranch(session.engine, session.workspace.repository, data_branch)
        branch.push()
    show(
        f"In step with {data_branch}."
        if branch.is_used
        else "There is no `origin`, or the ledger is shared already."
    )


github = new_group("Gate pull requests in GitHub Actions.")
add_commands(github, gate, abort, sync)
