"""Choosing some of a suite's cases for a partial run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from eval_assets.core.cases import Case
from eval_assets.core.concurrency import run_async
from eval_assets.core.errors import InputError
from eval_assets.core.formatting import counted, some_of
from eval_assets.core.hashing import digest
from eval_assets.runs.run import Run
from eval_assets.runs.stored import replay
from eval_assets.runs.suite import Suite
from eval_assets.store.runs import Experiment
from eval_assets.store.store import Store

NOTHING_FAILED = "Nothing to run: none of these cases failed in the last full run."
LAST_FULL_RUN = "/last full run"  # after a suite's name


@dataclass(frozen=True)
class Choice:
    """A suite on the cases that were chosen. `experiment` is None if those are all of them."""

    suite: Suite
    experiment: Experiment | None


@dataclass(frozen=True)
class Subset:
    """Which cases to run. A case must meet each condition that is given, by any one of its names."""

    ids: Sequence[str] = ()
    tags: Sequence[str] = ()
    buckets: Sequence[str] = ()
    limit: int | None = None
    failing: bool = False

    @property
    def is_everything(self) -> bool:
        """Whether no condition is given."""
        return not (self.ids or self.tags or self.buckets or self.failing) and self.limit is None

    def choose(self, store: Store, suites: Sequence[Suite]) -> list[Choice]:
        """Narrow each suite, and leave out those with no case left. The list is empty only if nothing failed."""
        if self.is_everything:
            return [Choice(suite, None) for suite in suites]
        if self.limit is not None and self.limit < 1:
            raise InputError("The limit is a number of cases, so give 1 or more.")
        every = [case for suite in suites for case in suite.yardstick.golden.cases]
        for noun, wanted, names_of in self._conditions:
            _require_known(noun, wanted, {name for case in every for name in names_of(case)})
        if not any(map(self._matches, every)):
            nouns = " and ".join(f"the {noun}" for noun, _, _ in self._conditions)
            raise InputError(f"No case has {nouns} that you gave. A case must match each, so leave one out.")
        choices = []
        for suite in suites:
            whole = suite.yardstick.golden.cases
            cases = list(filter(self._matches, whole))
            if self.failing and cases:
                failed = _failed_last_time(store, suite.name)
                cases = [case for case in cases if case.id in failed]
            # Files are often sorted by topic. A hash shuffles, and a larger limit keeps a smaller one's cases.
            kept = set(sorted((case.id for case in cases), key=digest)[: self.limit])
            if len(kept) == len(whole):
                choices.append(Choice(suite, None))
            elif kept:
                partial = Experiment("partial", f"{len(kept):,} of {counted(len(whole), 'case')}")
                choices.append(Choice(suite.on_cases(case for case in cases if case.id in kept), partial))
        return choices

    @property
    def _conditions(self) -> list[tuple[str, set[str], Callable[[Case], Iterable[str]]]]:
        conditions: list[tuple[str, set[str], Callable[[Case], Iterable[str]]]] = [
            ("id", set(self.ids), lambda case: [case.id]),
            ("tag", set(self.tags), lambda case: case.tags),
            ("bucket", {name.lower() for name in self.buckets}, lambda case: [case.bucket]),
        ]
        return [condition for condition in conditions if condition[1]]

    def _matches(self, case: Case) -> bool:
        return all(wanted.intersection(names_of(case)) for _, wanted, names_of in self._conditions)


def note_full_run(store: Store, run: Run) -> None:
    """Remember a run as its suite's last. Its time cannot tell, because a run that is made again keeps its first."""
    store.plans.keep(run.suite.name + LAST_FULL_RUN, {"run_id": run.run_id})


def _failed_last_time(store: Store, suite: str) -> set[str]:
    """The cases that did not pass on some metric in the last full run."""
    noted = store.plans.read(suite + LAST_FULL_RUN)
    record = (noted and store.run_records.find(noted["run_id"])) or next(iter(store.runs(suite, 1)), None)
    if record is None:
        raise InputError(
            f'The suite "{suite}" has no full run to take failing cases from. `eval-assets run` makes one.'
        )
    run = run_async(replay(store, record))
    return {result.id for scored in run.scorings.values() for result in scored.worst()}


def _require_known(noun: str, wanted: set[str], known: set[str]) -> None:
    for name in sorted(wanted - known):
        close = get_close_matches(name, known, 1)
        listed = f"The {noun}s are {some_of(sorted(known))}." if known else f"No case has any {noun}."
        cure = f'Did you mean "{close[0]}"?' if close else listed
        raise InputError(f'No case has the {noun} "{name}". {cure}')
