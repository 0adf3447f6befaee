"""What a run would call, and roughly at what cost, with no paid call made."""

import json
from dataclasses import dataclass
from typing import Any

from eval_assets.answers import Usage
from eval_assets.costs.prices import total
from eval_assets.judge.calibrating import MOST_PADDED
from eval_assets.judge.calibration import calibration_versions, stored_calibration
from eval_assets.runs.engine import Engine
from eval_assets.runs.suite import Sample, Suite
from eval_assets.store.calls import Purpose

CHARACTERS_PER_TOKEN = 4
USUAL_OUTPUT = {"generation": 200, "judge": 60}  # tokens, for a suite that has never run
JUDGE_PROMPT = 250
NEVER_SAMPLED = Sample(-1)


@dataclass(frozen=True)
class Calls:
    to_make: int
    reused: int
    cost: float | None


@dataclass(frozen=True)
class Forecast:
    suite: str
    generation: Calls
    judge: Calls  # at most: an answer that is not made yet may fail the rules, or be one already judged
    cost: float | None


async def forecast(engine: Engine, suite: Suite, fresh: bool) -> Forecast:
    sample = NEVER_SAMPLED if fresh or not suite.subject.is_versioned else engine.sample_for(suite)
    run, tab = await engine.rehearse(suite, sample)
    unanswered = sum(result.generation is None for result in run.cases) if tab.wanted["generation"] else 0
    is_asked = suite.yardstick.judge is not None and not suite.yardstick.is_pairwise
    verdicts = len(tab.wanted["judge"]) + unanswered * is_asked + _calibration_calls(engine, suite)
    asked = _usual(engine, suite, "generation") or _guess(list(tab.wanted["generation"].values()))
    judged = _usual(engine, suite, "judge") or Usage(
        JUDGE_PROMPT + asked.input + asked.output, USUAL_OUTPUT["judge"]
    )

    def calls(purpose: Purpose, count: int, usage: Usage) -> Calls:
        each = tab.tariffs[purpose].dollars(usage)
        return Calls(
            count, run.bill.calls[purpose].reused, 0.0 if not count else each and round(count * each, 10)
        )

    generation, judge = (
        calls("generation", len(tab.wanted["generation"]), asked),
        calls("judge", verdicts, judged),
    )
    return Forecast(suite.name, generation, judge, total([generation.cost, judge.cost]))


def _usual(engine: Engine, suite: Suite, purpose: Purpose) -> Usage | None:
    """The mean of the suite's latest calls."""
    charges = [c for c in engine.store.calls.spending() if (c.suite, c.purpose) == (suite.name, purpose)][-5:]
    if not (count := sum(charge.calls for charge in charges if charge.input_tokens)):
        return None
    return Usage(
        *(
            round(sum(getattr(c, f"{kind}_tokens") for c in charges) / count)
            for kind in ("input", "output", "cached")
        )
    )


def _guess(requests: list[Any]) -> Usage:
    characters = sum(len(json.dumps(request[1:], ensure_ascii=False)) for request in requests)
    return Usage(round(characters / CHARACTERS_PER_TOKEN / max(1, len(requests))), USUAL_OUTPUT["generation"])


def _calibration_calls(engine: Engine, suite: Suite) -> int:
    labels = len(suite.yardstick.labels.labels) if suite.yardstick.labels else 0
    if stored := stored_calibration(engine.store.facts, suite.name, suite.versions):
        labels = (
            0 if stored.versions == calibration_versions(suite.yardstick) else max(1, labels - stored.labels)
        )
    return (labels + min(labels, MOST_PADDED)) * (1 + suite.yardstick.is_pairwise)
