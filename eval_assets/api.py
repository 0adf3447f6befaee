"""The gate for a function of this process, such as in a test or a notebook."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from eval_assets.config.schema import GateConfig, TargetConfig
from eval_assets.errors import InputError
from eval_assets.gate.branches import Place
from eval_assets.gate.contenders import Contender, scale_of
from eval_assets.gate.decision import Evidence, decide
from eval_assets.gate.findings import explain, first_error, why_nothing_counts
from eval_assets.gate.judge_findings import set_ceiling
from eval_assets.gate.length_control import LengthControl
from eval_assets.gate.report import GateReport, GateVerdict
from eval_assets.gate.trend import Trend
from eval_assets.golden.files import golden_from_records
from eval_assets.golden.versions import GoldenSet
from eval_assets.judge.calibrating import calibrate
from eval_assets.judge.scorer import JudgeScorer
from eval_assets.judge.self_judging import ids_of, refuse_self_judging
from eval_assets.judge.served import again_if_swapped
from eval_assets.reports import gate_text
from eval_assets.reports.figures import counted, points, snippet, some_of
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


@dataclass(frozen=True, repr=False)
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

    def __repr__(self) -> str:
        """What `print`, a notebook and a failed `assert report.passed` show."""
        score = (
            f"{points(self.average_score)} points; {self.passed_count} of {self.total_count} cases passed."
        )
        lines = [gate_text.headline(self.details), score, *gate_text.all_lines(self.details, most_cases=3)]
        return "\n".join(snippet(line, 300) for line in lines)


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
    models: Sequence[str] = (),
    min_score: float | None = None,
) -> SuiteReport:
    """Score an agent, and compare it with the pinned run or else the suite's first complete one.

    The agent's answers are reused only under a `version`. `models` are the ids that it uses, which no
    judge may share. A score under `min_score` blocks, with or without a baseline.
    """
    fractions = (passing_score, regression_threshold, min_score or 0)
    if not (all(0 <= each <= 1 for each in fractions) and regression_threshold < 1 and concurrency >= 1):
        raise InputError(
            "passing_score, min_score and regression_threshold are fractions, and concurrency is 1 or more."
        )
    target = TargetConfig.model_construct(concurrency=concurrency)
    subject = Subject(
        {"kind": "callable", "version": version, "models": list(models)},
        access=Access(target=target, function=agent),
    )
    yardstick = _yardstick(
        golden_from_records(dataset, "dataset"), scorer, passing_score, regression_threshold
    )
    suite, baseline = Suite(name, team, subject, yardstick), _baseline(store, name)
    if yardstick.judge:
        refuse_self_judging(ids_of(yardstick.judge.model), models)
    first_sample = iter([on_sample])
    with Engine(store, lambda _label, _total: next(first_sample, None)) as engine:
        report, run = engine.loop.wait(again_if_swapped(lambda: _compared(engine, suite, baseline)))
        if set_baseline and run.score is not None:
            Trend(engine, None).mark(run, "pin", Place(None, now()))
            # Pinning is how a new dataset or scorer is accepted.
            report.findings = [finding for finding in report.findings if finding.kind != "yardstick"]
            report.find("pin", "pass", "This run is now the baseline.")
    if min_score is not None and run.score is not None and run.score < min_score - 1e-9:
        report.find(
            "floor", "block", f"The score is {points(run.score)}, under `min_score` of {points(min_score)}."
        )
    report.notes += run.notes
    return SuiteReport(
        run.run_id, run.score, run.tally.passed, run.tally.total,
        report.verdict, report.reasons, report.delta, report.baseline_score, run.cases, report,
    )  # fmt: skip


def _yardstick(
    golden: GoldenSet, scorer: Callable[..., Any], passing_score: float, threshold: float
) -> Yardstick:
    if any(check["type"] == "python" for case in golden.cases for check in case.checks):
        raise InputError("a `python` check needs a project. Put its logic in the scorer.", file="dataset")
    if isinstance(scorer, JudgeScorer):
        yardstick = replace(scorer.yardstick, golden=golden, rules=Rules(passing_score=passing_score))
    else:
        built_in = next((name for name, function in BUILT_IN.items() if function is scorer), None)
        # Nothing tells whether a closure has changed, so its scores are never reused.
        name = built_in or f"callable:{getattr(scorer, '__name__', type(scorer).__name__)}"
        rules = Rules((), name, passing_score, {} if built_in else {name: uuid.uuid4().hex})
        yardstick = Yardstick(golden, rules, access=Access(function=scorer))
    yardstick = replace(yardstick, gate=GateConfig(threshold=threshold))
    require_scorable(yardstick, "dataset")
    return yardstick


def _baseline(store: Store, suite: str) -> RunRecord | None:
    complete = [record for record in reversed(store.runs(suite, None)) if record.score is not None]
    return max(complete, key=lambda record: record.is_baseline, default=None)


async def _compared(engine: Engine, suite: Suite, baseline: RunRecord | None) -> tuple[GateReport, Run]:
    suite = replace(suite, yardstick=engine.judges.current(suite.yardstick))
    contender = Contender(engine, suite, engine.sample_for(suite), "run", None)
    await contender.start()
    run, yardstick = contender.run, suite.yardstick
    report = GateReport(suite=suite.name, base_commit="", threshold=yardstick.threshold, run_id=run.run_id)
    report.is_judged, report.calibration = bool(yardstick.judge), await calibrate(engine, suite, run.run_id)
    theirs = [await engine.rederive(baseline)] if baseline else []
    if theirs:
        await _compare(report, contender, theirs[0])
    if why := why_nothing_counts([run, *theirs]):
        report.findings = [finding for finding in report.findings if finding.verdict != "pass"]
        report.find("unmeasured", "undecided", why)
    if run.tally.errors and "undecided" not in [finding.verdict for finding in report.findings]:
        report.find("errors", "undecided", f"The run has {first_error(run)}")
    if not report.findings:
        report.find("new", "pass", "This suite is new, so it has no baseline yet.")
    return report, run


async def _compare(report: GateReport, contender: Contender, baseline: Run) -> None:
    yardstick, cure = contender.suite.yardstick, "Accept that with set_baseline=True."
    if (
        len(
            {
                (each.rules.scorer, each.versions["judge"], each.versions["rubric"])
                for each in (yardstick, baseline.suite.yardstick)
            }
        )
        > 1
    ):
        report.find(
            "yardstick", "review", f"The baseline had another scorer, so nothing was compared. {cure}"
        )
        return
    theirs = {result.id: result.case for result in baseline.cases}
    common = [case for case in yardstick.golden.cases if theirs.get(case.id) == case]
    if gone := sorted(theirs.keys() - {case.id for case in common}):
        lost = f"{counted(len(gone), 'baseline case')} ({some_of(gone)})"
        report.find("yardstick", "review", f"The dataset lacks or alters {lost}. {cure}")
    if not common:
        return
    if len(common) < len(yardstick.golden.cases):  # the same calls, on the cases that the baseline has too
        yardstick = replace(yardstick, golden=GoldenSet.of(common))
        contender = replace(contender, suite=replace(contender.suite, yardstick=yardstick), is_kept=False)
        await contender.start()
    scale = scale_of(yardstick, [baseline, contender.run])
    base = replace(contender, runs={0: baseline}, is_live=False)
    control = LengthControl(contender, base, scale) if yardstick.judge else None
    decision = await decide(Evidence(scale, contender.side(), base.side(), length_control=control))
    explain(report, decision, [*contender.runs.values()], [baseline])
    set_ceiling(report, decision, scale, [*contender.runs.values(), baseline])
