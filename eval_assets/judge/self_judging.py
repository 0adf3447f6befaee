"""A model must not grade its own answers, whatever name it goes by."""

from collections.abc import Iterable
from typing import Any

from eval_assets.errors import SelfJudging
from eval_assets.judge.model_names import same_family, same_model
from eval_assets.reports.figures import snippet

CURE = "Models favour their own answers. Set `judge.model` to another model, best of another family."


def ids_of(model: dict[str, Any]) -> list[str]:
    """The configured ids behind a judge, or behind any kind of target."""
    if name := model.get("model") or model.get("local"):
        return [name]
    declared = model.get("models", [])
    return [name for each in declared for name in ([each] if isinstance(each, str) else ids_of(each))]


def refuse_self_judging(
    judges: Iterable[str | None], targets: Iterable[str | None], whose: str = "the"
) -> None:
    for judge, target in _pairs(judges, targets):
        if same_model(judge, target):
            raise SelfJudging(
                f"the judge, {snippet(judge)}, is {whose} model under test, {snippet(target)}. {CURE}"
            )


def family_note(judges: Iterable[str | None], targets: Iterable[str | None]) -> str | None:
    for judge, target in _pairs(judges, targets):
        if same_family(judge, target):
            return f"The judge, {judge}, is of the same family as the model under test, {target}, and may favour it."
    return None


def _pairs(judges: Iterable[str | None], targets: Iterable[str | None]) -> list[tuple[str, str]]:
    known = [target for target in targets if target]
    return [(judge, target) for judge in judges if judge for target in known]
