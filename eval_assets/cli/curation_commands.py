"""Deciding on feedback."""

from typing import TYPE_CHECKING, Annotated

import typer

from eval_assets.cli.shared import AsJson, add_commands, print_json, show
from eval_assets.errors import InputError

if TYPE_CHECKING:
    from eval_assets.session import Session
    from eval_assets.store.feedback import Action, Event

EventIds = Annotated[list[str] | None, typer.Argument(metavar="[FEEDBACK_ID]...", show_default=False)]
ClusterId = Annotated[
    str | None, typer.Option("--cluster", metavar="ID", help="A whole cluster, in place of ids.")
]
InSuite = Annotated[str | None, typer.Option("--suite", help="Defaults to the one that has the event.")]
By = Annotated[str, typer.Option(metavar="NAME", help="Who decides.")]
Why = Annotated[str, typer.Option(metavar="TEXT", help="Why.")]


def promote(
    by: By,
    feedback_id: Annotated[str | None, typer.Argument(show_default=False)] = None,
    expected: Annotated[list[str] | None, typer.Option(help="A right answer. Repeat it for several.")] = None,
    check: Annotated[list[str] | None, typer.Option(help='A check, such as "{type: refusal}".')] = None,
    var: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="For the prompt.")] = None,
    case_id: Annotated[str | None, typer.Option("--id", help="The new case's id.")] = None,
    cluster: ClusterId = None,
    suite: InSuite = None,
    as_json: AsJson = False,
) -> None:
    """Add an event to the golden file. Of a cluster, the most typical is added and the rest are dismissed."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.feedback import promotion

    reference = promotion.Reference.typed(expected or [], check or [], var or [], case_id)
    with open_session() as session:
        events = _chosen(session, [feedback_id] if feedback_id else [], cluster, suite, "promote")
        done = promotion.promote(session.project, session.store, events, reference, by)
    if as_json:
        print_json({"case": done.case.to_json(), "file": done.file, "warnings": done.warnings})
    else:
        from eval_assets.reports.figures import snippet

        added = f"Added {snippet(done.case.id)} to {done.file}: {snippet(done.case.question)}"
        show(*(f"Warning: {warning}" for warning in done.warnings), added, "Commit it for review.")


def dismiss(
    by: By, ids: EventIds = None, cluster: ClusterId = None, suite: InSuite = None, reason: Why = ""
) -> None:
    """Take events out of the queue. Their texts stay out when they come again, unless as an incident."""
    _decide("dismiss", ids, cluster, suite, by, reason)


def defer(
    by: By,
    ids: EventIds = None,
    cluster: ClusterId = None,
    suite: InSuite = None,
    reason: Why = "",
    days: Annotated[int, typer.Option(min=0, max=36500, help="When they come back.")] = 30,
) -> None:
    """Take events out of the queue for a while."""
    _decide("defer", ids, cluster, suite, by, reason, days)


def reopen(by: By, ids: EventIds = None, cluster: ClusterId = None, suite: InSuite = None) -> None:
    """Put events back in the queue."""
    _decide("reopen", ids, cluster, suite, by, "")


def _decide(
    action: "Action",
    ids: list[str] | None,
    cluster: str | None,
    suite: str | None,
    by: str,
    why: str,
    days: int = 0,
) -> None:
    from eval_assets.cli.sessions import open_session
    from eval_assets.feedback.curation import decide
    from eval_assets.feedback.states import STATES
    from eval_assets.reports.figures import counted

    with open_session() as session:
        events = _chosen(session, ids or [], cluster, suite, action)
        decide(session.store, events, action, by, why, days)
    show(f"{counted(len(events), 'event')} now {STATES[action]}.")


def _chosen(
    session: "Session", ids: list[str], cluster: str | None, suite: str | None, action: "Action"
) -> list["Event"]:
    from eval_assets.feedback.curation import cluster_events, event_named

    if bool(ids) == bool(cluster):
        raise InputError("Give a feedback id or --cluster, and not both.")
    if cluster:
        return cluster_events(
            session.store, session.project.only_suite(suite), cluster, only_open=action != "reopen"
        )
    return [event_named(session.store, name, suite) for name in ids]


def register(feedback: typer.Typer, golden: typer.Typer) -> None:
    add_commands(golden, promote)
    add_commands(feedback, dismiss, defer, reopen)
