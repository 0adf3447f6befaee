"""The reserve cases that a gate drew. They belong to no run, so their results are kept beside its case moves."""

from dataclasses import dataclass

from eval_assets.core.cutting import cut
from eval_assets.core.secrets import Secrets
from eval_assets.gate.decision import Decision
from eval_assets.gate.findings import LONGEST_TEXT
from eval_assets.gate.reserve import ReserveDraws
from eval_assets.judge.grading import TIE
from eval_assets.runs.run import Run
from eval_assets.store import tables
from eval_assets.store.registers import Register
from eval_assets.store.store import Store


@dataclass(frozen=True)
class DrawnCase:
    """A reserve case on one metric. The scores are as the gate counted them, and the texts the first sample's."""

    case_id: str
    bucket: str
    input: str
    baseline_score: float | None
    score: float | None
    baseline_output: str | None
    output: str | None
    status: str
    reason: str

    @property
    def delta(self) -> float | None:
        if self.score is None or self.baseline_score is None:
            return None
        return round(self.score - self.baseline_score, 9)


def keep_drawn(
    store: Store, run: Run, base: Run, metric: str, decision: Decision, reserve: ReserveDraws | None
) -> None:
    """Store what one metric drew, in place of what it drew in an earlier gate of the same two runs."""
    key = {"suite": run.suite.name, "run_id": run.run_id, "base_run_id": base.run_id, "metric": metric}
    if reserve and decision.reserve_cases:
        first = len(reserve.series.cases)
        places = range(first, first + decision.reserve_cases)
        _register(store).keep([_drawn(at, decision, reserve) for at in places], **key)
    else:
        _register(store).change(None, **key)


def drawn_cases(store: Store, run_id: str, base_run_id: str, metric: str) -> list[DrawnCase]:
    """Read what one metric drew, the furthest falls first."""
    found = _register(store).find(run_id=run_id, base_run_id=base_run_id, metric=metric)
    return sorted(found or [], key=lambda case: case.delta or 0)


def _drawn(at: int, decision: Decision, reserve: ReserveDraws) -> DrawnCase:
    look, new, old = decision.look, reserve.ours.results[at][0], reserve.theirs.results[at][0]
    before, after = TIE if reserve.series.metric.is_pairwise else old.score, new.score
    if at < len(look.candidate) and look.scale.weights[at] and after is not None:
        before, after = float(look.baseline[at]), float(look.candidate[at])
    texts = Secrets().withhold([new.case.question, old.output, new.output, new.reason])
    asked, was, answer, reason = (text and cut(text, LONGEST_TEXT) for text in texts)
    return DrawnCase(new.id, new.case.bucket, asked, before, after, was, answer, new.status, reason)


def _register(store: Store) -> Register[list[DrawnCase]]:
    return Register(store.database, tables.drawn_cases, list[DrawnCase])
