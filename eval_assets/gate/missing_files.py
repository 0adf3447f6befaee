"""Whether the base fails cases only because its checkout lacks a file that git ignores."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from eval_assets.errors import InputError, RunStopped
from eval_assets.gate.contenders import Contender
from eval_assets.golden.cases import Case
from eval_assets.golden.versions import GoldenSet
from eval_assets.hashing import digest
from eval_assets.runs.suite import Sample, Subject

MOST_TRIED = 20
DRAWS = 5  # a case that passes by chance half the time gets through once in 500
CLEAR_GAIN = 0.25


async def cases_that_need(with_ignored_files: Callable[[], Subject], base: Contender) -> list[str]:
    """Try the base's worst cases with the ignored files, and name those that do better every time."""
    imperfect = [
        r for r in base.run.cases if r.score is not None and (not r.passed or r.score < 1 - CLEAR_GAIN)
    ]
    if base.suite.yardstick.is_pairwise:
        imperfect = [result for result in imperfect if not result.passed]
    cases = [r.case for r in sorted(imperfect, key=lambda r: (r.score, digest(r.id)))[:MOST_TRIED]]
    if not cases or base.stopped:
        return []

    async def scores(subject: Subject, cases: list[Case], draw: int) -> list[float | None]:
        yardstick = replace(base.suite.yardstick, golden=GoldenSet.of(cases))
        suite = replace(base.suite, subject=subject, yardstick=yardstick)
        run = await base.engine.evaluate(suite, Sample(base.sample.number, draw), "missing files")
        if run.stopped:
            raise RunStopped(run.stopped)
        return [float(r.passed) if yardstick.is_pairwise else r.score for r in run.cases]

    try:
        helped = await asyncio.to_thread(with_ignored_files)
        for draw in range(DRAWS):
            pairs = zip(
                await scores(helped, cases, draw), await scores(base.suite.subject, cases, draw), strict=True
            )
            cases = [
                case
                for case, (new, old) in zip(cases, pairs, strict=True)
                if (new or 0) >= (old or 0) + CLEAR_GAIN
            ]
            if not cases:
                break
    except InputError as error:
        raise RunStopped(f"The base could not be tried with the files that git ignores. {error}") from None
    return [case.id for case in cases]
