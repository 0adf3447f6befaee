"""Which model stands behind a judge's name. When a server swaps it, that is a new judge."""

from collections.abc import Awaitable, Callable, Set
from dataclasses import replace
from typing import TypeVar

from eval_assets.errors import EvalAssetsError
from eval_assets.hashing import digest
from eval_assets.judge.spec import JudgeSpec
from eval_assets.runs.suite import Yardstick
from eval_assets.store.facts import Facts

Result = TypeVar("Result")


class JudgeSwapped(EvalAssetsError):
    """Verdicts of two models have met in one run, which must not be kept."""


class ServedJudges:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def current(self, yardstick: Yardstick) -> Yardstick:
        if (judge := yardstick.judge) is None:
            return yardstick
        name, _ = self._known(judge)
        return yardstick if name == judge.served else replace(yardstick, judge=replace(judge, served=name))

    def observe(self, judge: JudgeSpec | None, reported: Set[str]) -> None:
        """Take note of the ids in replies that were just made."""
        if judge is None or not reported:
            return
        name, ids = self._known(judge)
        if name == judge.served and not ids:
            # A gateway may mix several models; the first run says which.
            self._facts.keep(_key(judge), {"name": name, "ids": sorted(reported)})
            return
        if name == judge.served:
            if reported <= ids:
                return
            self._facts.keep(_key(judge), {"name": ", ".join(sorted(reported - ids)), "ids": []})
        raise JudgeSwapped(
            "The server keeps swapping the model behind the judge's name. Name an exact version."
        )

    def _known(self, judge: JudgeSpec) -> tuple[str | None, set[str]]:
        known = self._facts.read(_key(judge)) or {"name": None, "ids": []}
        return known["name"], set(known["ids"])


async def again_if_swapped(work: Callable[[], Awaitable[Result]]) -> Result:
    try:
        return await work()
    except JudgeSwapped:
        return await work()


def _key(judge: JudgeSpec) -> str:
    return f"served/{digest(judge.model)}"
