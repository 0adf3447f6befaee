"""Which model stands behind a judge's name. When a server swaps it, that is a new judge."""

from collections.abc import Awaitable, Callable, Set
from dataclasses import replace
from typing import TypeVar

from eval_assets.core.errors import EvalAssetsError
from eval_assets.core.hashing import digest
from eval_assets.judge.prompts import JudgeSpec
from eval_assets.runs.yardstick import Scoring, Yardstick
from eval_assets.store.documents import Facts

Result = TypeVar("Result")


class JudgeSwapped(EvalAssetsError):
    """Verdicts of two models have met in one run, which must not be kept."""


def with_served_judge(facts: Facts, yardstick: Yardstick) -> Yardstick:
    """Give each of a yardstick's judges the name of the model that its server now serves."""

    def served(_name: str, scoring: Scoring) -> Scoring:
        judge = scoring.judge
        return replace(scoring, judge=judge and replace(judge, served=_known(facts, judge)[0]))

    return yardstick.with_each_scoring(served)


def observe_judge(facts: Facts, judge: JudgeSpec | None, reported: Set[str]) -> None:
    """Take note of the ids in a judge's new replies, and raise JudgeSwapped if they are another model's."""
    if judge is None or not reported:
        return
    name, ids = _known(facts, judge)
    if name == judge.served and not ids:
        # A gateway may mix several models; the first run says which.
        facts.keep(_key(judge), {"name": name, "ids": sorted(reported)})
        return
    if name == judge.served:
        if reported <= ids:
            return
        facts.keep(_key(judge), {"name": ", ".join(sorted(reported - ids)), "ids": []})
    raise JudgeSwapped("The server keeps swapping the model behind the judge's name. Name an exact version.")


async def again_if_swapped(work: Callable[[], Awaitable[Result]]) -> Result:
    """Do some work, and once more if the server swapped the judge meanwhile."""
    try:
        return await work()
    except JudgeSwapped:
        return await work()


def _key(judge: JudgeSpec) -> str:
    return f"served/{digest(judge.model)}"


def _known(facts: Facts, judge: JudgeSpec) -> tuple[str | None, set[str]]:
    known = facts.read(_key(judge)) or {"name": None, "ids": []}
    return known["name"], set(known["ids"])
