"""What every asset works through."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from eval_assets.config.locations import find_root
from eval_assets.errors import EvalAssetsError
from eval_assets.session import Session

GROUP = "evaluation"
# One definition for the whole chain, since a job cannot span several.
tuples = dg.DynamicPartitionsDefinition(name="tuples")


@dg.resource(description="The project in EVAL_ASSETS_PROJECT, or else in the working directory.")
def project_session(_: dg.InitResourceContext) -> Iterator[Session]:
    with explained(), Session(find_root()) as session:
        yield session


@contextmanager
def explained() -> Iterator[None]:
    """Show our message as the step's failure, in place of a stack trace's last line."""
    try:
        yield
    except EvalAssetsError as error:
        raise dg.Failure(str(error), allow_retries=False) from error


@contextmanager
def in_our_words() -> Iterator[None]:
    """Around a job in this process: raise what `explained` has wrapped."""
    try:
        yield
    except dg.Failure as failure:
        if isinstance(failure.__cause__, EvalAssetsError):
            raise failure.__cause__ from None
        raise
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
