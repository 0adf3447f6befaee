"""What a gate may claim, given how far its judge can be trusted."""

from collections.abc import Sequence

import numpy as np

from eval_assets.gate.decision import Decision
from eval_assets.gate.readings import Scale
from eval_assets.gate.report import GateReport
from eval_assets.gate.reviews import standing_approvals
from eval_assets.judge.bridging import bridges_of, judging
from eval_assets.reports.judge_text import bridge_text
from eval_assets.runs.run import Run
from eval_assets.runs.suite import Suite
from eval_assets.store.store import Store


def set_ceiling(report: GateReport, decision: Decision, scale: Scale, runs: Sequence[Run]) -> None:
    """`runs` are the samples of both sides. Attenuation applies only where the judge alone decided."""
    calibration = report.calibration
    if report.delta is None or report.mde is None or calibration is None:
        return
    results = [[run.by_id[first.id] for run in runs] for first in runs[0].cases]
    judged = np.array(
        [
            {(r.decided_by, r.ceiling) for r in samples} == {("judge", samples[0].ceiling)}
            for samples in results
        ]
    )
    moves = decision.candidate - decision.baseline
    if calibration.is_chance:
        by_rules = scale.compare(np.where(judged, 0, moves), np.zeros(len(moves)))
        for finding in report.findings:
            if finding.verdict == "block" and not (by_rules and by_rules.verdict == "block"):
                finding.verdict = "review"
                finding.text += " But the judge is no better than chance, so it cannot block."
        return
    if calibration.attenuation is None:
        return
    shown = calibration.attenuation.value
    by_rules_alone = float(moves[~judged].sum()) / len(moves)
    report.true_delta = max(-1.0, min(1.0, by_rules_alone + (report.delta - by_rules_alone) / shown))
    # A regression can only touch the cases that the rules have not failed already.
    share_judged = judged.sum() / max(1, (judged | (decision.baseline > 0)).sum())
    report.true_mde = min(1.0, report.mde / (1 - share_judged * (1 - shown)))


def hold_for_swap(report: GateReport, store: Store, suite: Suite) -> None:
    """When a server swaps the judge, changes wait until a person has approved one of them, or pinned a run."""
    current = judging(suite.versions)
    swap = next((b for b in bridges_of(store.facts, suite.name) if b.new == current and b.swapped_to), None)
    if swap is None:
        return
    kind = f"judge swap {current[0]}"
    pinned = [judging(record.versions) for record in store.runs(suite.name, None) if record.is_baseline]
    accepted = any(kind in review.terms["kinds"] for review in standing_approvals(store, suite.name))
    if not accepted and current not in pinned:
        report.find(
            kind,
            "review",
            f"The server now puts {swap.swapped_to} behind the judge's name. {bridge_text(swap)}",
        )
