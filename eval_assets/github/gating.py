"""Gating one commit and telling GitHub. Actions and the sensors both come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from eval_assets.errors import MissingKey
from eval_assets.gate.findings import first_error
from eval_assets.gate.report import GateReport, Outcome
from eval_assets.gate.reviews import report_of
from eval_assets.github.client import GitHub, Pull
from eval_assets.github.comment_commands import PREFIX, read_reviews
from eval_assets.github.posting import Posting
from eval_assets.reports.figures import points, signed_points
from eval_assets.runs.plans import Plan
from eval_assets.session import Session

Materialize = Callable[[Session, Sequence[Plan]], None]


@dataclass(frozen=True)
class Gated:
    outcomes: list[Outcome]
    posting: Posting
    remarks: list[str]


def gate_commit(
    github: GitHub, session: Session, materialize: Materialize, posting: Posting, pull: Pull | None, base: str
) -> Gated:
    """Gate the session's content, and apply the reviews in the pull request's comments."""
    store, posting = session.store, replace(posting, author=pull.author if pull else "")
    posting.keep(store)  # from here on, only the reviews that GitHub vouches for count
    plans = session.plan_gates(None, base, posting.source)
    if pull:
        read_reviews(github, store, pull)
    outcomes = []
    for plan in plans:
        try:
            materialize(session, [plan])
            outcomes.append(session.outcome(plan))
        except MissingKey as error:
            outcomes.append(session.gate(plan).undecided(why_no_key(error, pull)))
    # Again, since a store that was empty knows only now which change a comment means.
    remarks = read_reviews(github, store, pull) if pull else []
    outcomes = [replace(outcome, report=report_of(store, outcome.report.gate_id)) for outcome in outcomes]
    return Gated(
        outcomes, replace(posting, gate_ids=[outcome.report.gate_id for outcome in outcomes]), remarks
    )


def why_no_key(error: MissingKey, pull: Pull | None) -> str:
    if pull and pull.is_fork:
        return f"A fork's job gets no secrets. {error} {how_to_allow(pull)}"
    return f"{error} A job has only the secrets that its workflow names, and Dependabot's has only its own."


def how_to_allow(pull: Pull) -> str:
    return (
        f"After reading this commit, a maintainer can have it run by the comment: {PREFIX} allow {pull.head}"
    )


def extend_trend(session: Session, materialize: Materialize, commit: str, fresh: bool) -> list[Outcome]:
    """Run a commit of the default branch."""
    plans = session.plan_runs(None, fresh)
    materialize(session, plans)
    outcomes = []
    for run in map(session.report, plans):
        name = run.suite.name
        report = GateReport(
            suite=name, base_commit=commit, threshold=run.suite.yardstick.threshold, run_id=run.run_id,
            bill=run.bill, calibration=run.calibration, is_judged=run.suite.yardstick.judge is not None,
        )  # fmt: skip
        if run.run_id in session.store.run_records.on_trend(name):
            report.find("trend", "pass", f"Run {run.run_id} is on the trend, at {points(run.score)} points.")
        else:
            unbridged = "Its judge is not bridged yet, or the files differ from the commit's."
            cause = run.stopped or (f"It has {first_error(run)}" if run.score is None else unbridged)
            report.find("trend", "undecided", f"Run {run.run_id} did not join the trend. {cause}")
        if fresh and (moved := session.with_movement(run).moved):
            report.notes.append(f"Against the previous sample: {signed_points(moved.delta)} points.")
        outcomes.append(Outcome(report, run.suite.versions, run))
    return outcomes
