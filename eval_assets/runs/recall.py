"""Keeping the results of a complete run, so that the same run again need not score every case again.

They follow from the run's id, the recorded calls that it used and this program, so they hold while those do.
A Python check or scorer may read anything else, and a failed tool is called again, so such runs are never kept.
"""

from msgspec.structs import astuple

from eval_assets.calls.cache import CallCache, Uses
from eval_assets.core.cases import Case
from eval_assets.core.compact import Compact
from eval_assets.runs.case_results import CaseResult
from eval_assets.runs.evaluation import run_from
from eval_assets.runs.requests import SampleRequest
from eval_assets.runs.run import Run
from eval_assets.store.store import Store


class _Packed(CaseResult, frozen=True):
    """A result without its case, which the suite has."""

    case: None  # type: ignore[assignment]
    repeats: tuple["_Packed", ...] = ()


class _Scored(Compact, frozen=True):
    results: dict[str, dict[str, _Packed]]  # by metric and case
    uses: Uses
    call_keys: set[str]
    calls: str  # their fingerprint


def remember(store: Store, run: Run, calls: CallCache) -> None:
    """Keep a run's results, if it has no error. `calls` is the cache that scored it."""
    may_differ = run.suite.yardstick.has_functions or calls.tool_failures
    if run.score is not None and not run.stopped and not may_differ:
        results = {name: {r.id: _packed(r) for r in metric.cases} for name, metric in run.scorings.items()}
        scored = _Scored(results, calls.uses(), calls.keys, store.calls.fingerprint(calls.keys))
        store.cache.keep(run.run_id, scored)


def recall(store: Store, request: SampleRequest, calls: CallCache) -> Run | None:
    """Give a run as it was kept, and have `calls` count its calls as reused."""
    scored = store.cache.find(request.run_id, _Scored) if request.is_whole else None
    if scored is None or scored.calls != store.calls.fingerprint(scored.call_keys):
        return None
    calls.count_as_used(scored.uses)
    calls.keys |= scored.call_keys
    results = {
        name: tuple(_unpacked(kept.pop(case.id), case) for case in request.cases(name))
        for name, kept in scored.results.items()
    }
    return run_from(request, calls, results)


def _packed(result: CaseResult) -> _Packed:
    is_whole = result.generation and result.for_judge is result.generation.answer
    repeats = tuple(map(_packed, result.repeats))
    return _Packed(None, *astuple(result)[1:]).but(
        for_judge=None if is_whole else result.for_judge, repeats=repeats
    )


def _unpacked(packed: _Packed, case: Case) -> CaseResult:
    assert packed.generation
    repeats = tuple([_unpacked(each, case) for each in packed.repeats])
    result = CaseResult(case, *astuple(packed)[1:])
    return result.but(for_judge=packed.for_judge or packed.generation.answer, repeats=repeats)
