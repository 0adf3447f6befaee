"""What is asked of the evaluator. A request can be stored, so that a worker can take it up."""

from collections.abc import Iterable
from typing import Any, Self

from eval_assets.calls.cache import Sample
from eval_assets.core.cases import Case
from eval_assets.core.hashing import digest
from eval_assets.core.settings import Frozen
from eval_assets.runs.suite import StoredSuite, Suite
from eval_assets.store.calls import Account


class Opponent(Frozen):
    """The recorded answers that a pairwise judge sees beside a subject's."""

    suite: StoredSuite  # only its subject counts
    sample_number: int
    is_redrawn: bool  # for each extra sample of the subject

    def to_json(self) -> dict[str, Any]:
        """Give it as a run's id and its notes hold it."""
        versions = self.suite.subject.versions
        return {"subject": versions, "sample_number": self.sample_number, "is_redrawn": self.is_redrawn}


class SampleRequest(Frozen):
    """One sample of a suite: which cases, by which scorings, and who pays."""

    suite: StoredSuite
    sample: Sample = Sample()
    case_ids: frozenset[str] | None = None  # None for all
    scorings: tuple[str, ...] | None = None  # likewise
    opponent: Opponent | None = None
    activity: str = "run"  # the reason for its calls
    billed_to: str | None = None  # a run's id; by default that of the sample's first draw
    generates: bool = True  # or else only recorded answers are scored

    def on(self, cases: Iterable[Case]) -> Self:
        """Ask for these cases alone."""
        return self.but(case_ids=frozenset(case.id for case in cases))

    @property
    def is_whole(self) -> bool:
        return self.case_ids is None and self.scorings is None

    @property
    def names(self) -> tuple[str, ...]:
        """The scorings that it asks for."""
        return self.scorings or tuple(self.suite.yardstick.scorings)

    def cases(self, scoring: str | None = None) -> tuple[Case, ...]:
        """List the cases that it asks one scoring for, or else those of the golden set."""
        yardstick, ids = self.suite.yardstick, self.case_ids
        cases = yardstick.cases_of(scoring) if scoring else yardstick.golden.cases
        return cases if ids is None else tuple(case for case in cases if case.id in ids)

    @property
    def run_id(self) -> str:
        return run_id_of(self.suite, self.sample, self.opponent)

    @property
    def account(self) -> Account:
        run_id = self.billed_to or run_id_of(self.suite, Sample(self.sample.number), self.opponent)
        return Account(run_id, self.suite.name, self.suite.team, self.activity)


def run_id_of(suite: Suite, sample: Sample, opponent: Opponent | None = None) -> str:
    """Hash a suite's name, its tuple and a sample into the run's id."""
    against = [opponent.to_json()] if opponent else []
    return digest(["run", 1, suite.name, suite.versions, sample.number, sample.draw, *against])
