"""The gate for a function of this process, such as in a test or a notebook."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from eval_assets.config.schema import GateConfig, TargetConfig
from eval_assets.errors import InputError
from eval_assets.gate.branches import Place
from eval_assets.gate.contenders import Contender, recorded_reading, scale_of
from eval_assets.gate.decision import Evidence, decide
from eval_assets.gate.findings import explain, first_error
from eval_assets.gate.readings import Side
from eval_assets.gate.report import GateReport, GateVerdict
from eval_assets.gate.trend import Trend
from eval_assets.golden.files import golden_from_records
from eval_assets.golden.versions import GoldenSet
from eval_assets.reports.figures import counted, some_of
from eval_assets.runs.applicable import require_scorable
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.engine import Engine
from eval_assets.runs.evaluation import OnCase
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Access, Rules, Subject, Suite, Yardstick
from eval_assets.scorers import BUILT_IN
from eval_assets.store.run_records import RunRecord
from eval_assets.store.store import Store
from eval_assets.store.tables import now


@dataclass(frozen=True)
class SuiteReport:
    run_id: str
    average_score: float | None  # None while any case is in error
    passed_count: int
    total_count: int
    verdict: GateVerdict
    reasons: list[str]
    regression_delta: float | None  # this run minus the baseline; None without one
    baseline_score: float | None
    samples: tuple[CaseResult, ...]
    details: GateReport

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"


def run_suite(
    name: str,
    dataset: Iterable[Mapping[str, Any]],
    agent: Callable[..., Any],
    scorer: Callable[..., Any],
    store: Store,
    passing_score: float = 0.6,
    regression_threshold: float = 0.05,
    set_baseline: bool = False,
    on_sample: OnCase | None = None,
    *,
    version: str | None = None,
    concurrency: int = 8,
    team: str | None = None,
) -> SuiteReport:
    """Score an agent, and compare it with the pinned run or else the suite's first complete one.

    The agent's answers are reused only under a `version`.
    """
    if not (0 <= passing_score <= 1 and 0 <= regression_threshold < 1 and concurrency >= 1):
        raise InputError(
            "passing_score and regression_threshold are fractions, and concurrency is 1 or more."
        )
    target = TargetConfig.model_construct(concurrency=concurrency)
    subject = Subject({"kind": "callable", "version": version}, access=Access(target=target, function=agent))
    yardstick = _yardstick(
        golden_from_records(dataset, "dataset"), scorer, passing_score, regression_threshold
    )
    suite, baseline = Suite(name, team, subject, yardstick), _baseline(store, name)
    first_sample = iter([on_sample])
    with Engine(store, lambda _label, _total: next(first_sample, None)) as engine:
        contender = Contender(engine, suite, engine.sample_for(suite), "run", None)
        report = engine.loop.wait(_compared(contender, baseline))
        run = contender.run
        if set_baseline and run.score is not None:
            Trend(engine, None).mark(run, "pin", Place(None, now()))
    return SuiteReport(
        run.run_id, run.score, run.tally.passed, run.tally.total,
        report.verdict, report.reasons, report.delta, report.baseline_score, run.cases, report,
    )  # fmt: skip


def _yardstick(
    golden: GoldenSet, scorer: Callable[..., Any], passing_score: float, threshold: float
) -> Yardstick:
    if any(check["type"] == "python" for case in golden.cases for check in case.checks):
        raise InputError("a `python` check needs a project. Put its logic in the scorer.", file="dataset")
    built_in = next((name for name, function in BUILT_IN.items() if function is scorer), None)
    # Nothing tells whether a closure has changed, so its scores are never reused.
    name = built_in or f"callable:{getattr(scorer, '__name__', type(scorer).__name__)}"
    rules = Rules((), name, passing_score, {} if built_in else {name: uuid.uuid4().hex})
    yardstick = Yardstick(golden, rules, access=Access(function=scorer), gate=GateConfig(threshold=threshold))
    require_scorable(yardstick, "dataset")
    return yardstick


def _baseline(store: Store, suite: str) -> RunRecord | None:
    complete = [record for record in reversed(store.runs(suite, None)) if record.score is not None]
    return max(complete, key=lambda record: record.is_baseline, default=None)


async def _compared(contender: Contender, baseline: RunRecord | None) -> GateReport:
    await contender.start()
    suite, run = contender.suite, contender.run
    report = GateReport(
        suite=suite.name, base_commit="", threshold=suite.yardstick.threshold, run_id=run.run_id
    )
    if baseline:
        await _compare(report, contender, await contender.engine.replay(baseline))
    if not report.findings or (run.tally.errors and report.verdict == "pass"):
        if run.tally.errors:
            report.find("errors", "undecided", f"The run has {first_error(run)}")
        else:
            report.find("new", "pass", "This suite is new, so it has no baseline yet.")
    return report


async def _compare(report: GateReport, contender: Contender, baseline: Run) -> None:
    yardstick, cure = contender.suite.yardstick, "Accept that with set_baseline=True."
    ours = {case.id: case for case in yardstick.golden.cases}
    common = [result.case for result in baseline.cases if ours.get(result.id) == result.case]
    if gone := [result.id for result in baseline.cases if ours.get(result.id) != result.case]:
        report.find(
            "yardstick",
            "review",
            f"The dataset lacks or alters {counted(len(gone), 'baseline case')} ({some_of(gone)}). {cure}",
        )
    if not common:
        return
    # The same calls, on the cases that the baseline has too.
    shared = replace(yardstick, golden=GoldenSet.of(common))
    if len(common) < len(ours):
        contender = replace(contender, suite=replace(contender.suite, yardstick=shared), is_kept=False)
        await contender.start()
    else:
        shared = yardstick
    base = Side([recorded_reading(baseline, shared.golden.cases)])
    decision = await decide(Evidence(scale_of(shared, [baseline, contender.run]), contender.side(), base))
    explain(report, decision, [*contender.runs.values()], [baseline])
