"""A run's cases beside another run's, filtered and worst first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from eval_assets.golden.cases import message_text
from eval_assets.runs.case_result import CaseResult
from eval_assets.runs.run import Run


@dataclass(frozen=True)
class CasePair:
    now: CaseResult
    before: CaseResult | None

    @property
    def delta(self) -> float:
        if self.before is None or self.before.score is None or self.now.score is None:
            return 0.0
        return round(self.now.score - self.before.score, 9)

    def mentions(self, text: str) -> bool:
        case, results = self.now.case, filter(None, (self.now, self.before))
        texts = [case.id, *case.tags, *case.expected, *map(message_text, case.messages)]
        texts += [said for result in results for said in (result.output or "", result.reason)]
        return any(text.casefold() in each.casefold() for each in texts)


STATUSES: dict[str, Callable[[CasePair], bool]] = {
    "worse": lambda pair: pair.delta < 0,
    "better": lambda pair: pair.delta > 0,
    "changed": lambda pair: bool(pair.before and pair.before.output != pair.now.output),
    "fail": lambda pair: pair.now.status == "fail",
    "error": lambda pair: pair.now.status == "error",
    "pass": lambda pair: pair.now.status == "pass",
}


def paired(run: Run, base: Run | None) -> list[CasePair]:
    """Errors first, then the cases that fell furthest, then the lowest scores."""

    def pair(now: CaseResult) -> CasePair:
        before = base.by_id.get(now.id) if base else None
        return CasePair(now, before if before and before.case.input == now.case.input else None)

    return sorted(
        map(pair, run.cases),
        key=lambda p: (p.now.status != "error", min(p.delta, 0), p.now.score or 0, -p.delta),
    )


def filtered(pairs: Sequence[CasePair], bucket: str = "", status: str = "", text: str = "") -> list[CasePair]:
    return [
        pair
        for pair in pairs
        if bucket in ("", pair.now.case.bucket)
        and (status not in STATUSES or STATUSES[status](pair))
        and (not text.strip() or pair.mentions(text.strip()))
    ]


def status_counts(pairs: Sequence[CasePair]) -> dict[str, int]:
    return {status: sum(map(holds, pairs)) for status, holds in STATUSES.items()}
