"""The runs that the GitHub sensors and the nightly schedule ask for."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import dagster as dg

from eval_assets.defs.jobs import materialize
from eval_assets.defs.resources import explained
from eval_assets.errors import EvalAssetsError, InputError
from eval_assets.runs.plans import Plan
from eval_assets.session import Session

# Not GITHUB_REPOSITORY, which is set in places where nobody meant to start gating.
REPOSITORY = "EVAL_ASSETS_GITHUB_REPOSITORY"
NOT_SET = f"{REPOSITORY} is not set. Set it to OWNER/NAME to follow a repository."
# Dagster's default launcher cannot tell that a run's process is gone, so each run keeps this tag fresh.
HEARTBEAT = "eval-assets/heartbeat"
HEARTBEAT_SECONDS = 15


def followed_repository() -> str:
    if not (name := os.environ.get(REPOSITORY)):
        raise InputError(NOT_SET)
    return name


class PullConfig(dg.Config):
    pull: int
    commit: str


class BranchConfig(dg.Config):
    commit: str | None = None  # without one, a fresh sample of the head


@dg.op
def gate_head(context: dg.OpExecutionContext, config: PullConfig, session: dg.ResourceParam[Session]) -> None:
    from eval_assets.github.posting import connect
    from eval_assets.github.serving import gate_pull

    with explained(), _heartbeat(context):
        github = connect(followed_repository())
        for outcome in gate_pull(github, session, _materializer(context), config.pull, config.commit):
            context.log.info("%s: %s", outcome.report.suite, outcome.report.verdict)


@dg.op
def run_head(
    context: dg.OpExecutionContext, config: BranchConfig, session: dg.ResourceParam[Session]
) -> None:
    from eval_assets.github.posting import connect
    from eval_assets.github.serving import run_default_branch

    with explained(), _heartbeat(context):
        outcomes = run_default_branch(
            connect(followed_repository()), session, _materializer(context), config.commit
        )
        if failed := [outcome.report for outcome in outcomes if outcome.report.verdict != "pass"]:
            raise EvalAssetsError(" ".join(f"{report.suite}: {report.reasons[0]}" for report in failed))


@dg.job(executor_def=dg.in_process_executor)
def gate_pull_request() -> None:
    """Gate one head commit of a pull request, and tell GitHub."""
    gate_head()


@dg.job(executor_def=dg.in_process_executor)
def extend_trend() -> None:
    """Run the default branch."""
    run_head()


@contextmanager
def _heartbeat(context: dg.OpExecutionContext) -> Iterator[None]:
    instance, run_id, ended = context.instance, context.run.run_id, threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            try:
                instance.add_run_tags(run_id, {HEARTBEAT: str(int(time.time()))})
            except Exception as error:  # whatever its storage raises, the next beat may get through
                context.log.warning("The heartbeat was not recorded: %s", error)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _materializer(context: dg.OpExecutionContext) -> Callable[[Session, Sequence[Plan]], None]:
    tags = {name: value for name, value in context.run.tags.items() if name in ("pull_request", "commit")}

    def materialize_all(session: Session, plans: Sequence[Plan]) -> None:
        for plan in plans:
            materialize(context.instance, session, plan, {**tags, "launched_by": context.run.run_id})

    return materialize_all
