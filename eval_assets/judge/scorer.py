"""An LLM judge as the scorer of `run_suite`."""

from pathlib import Path
from typing import Any

from eval_assets.answers import Answer
from eval_assets.config.schema import ModelConfig
from eval_assets.golden.files import golden_from_records
from eval_assets.golden.versions import GoldenSet
from eval_assets.judge.grading import Judge
from eval_assets.judge.label_files import read_labels
from eval_assets.judge.rubric import SHIPPED, Rubric, read_rubric
from eval_assets.judge.spec import JudgeSpec
from eval_assets.models.endpoints import hosted_identity
from eval_assets.runs.engine import Engine
from eval_assets.runs.suite import Access, Rules, Sample, Subject, Suite, Yardstick
from eval_assets.store.store import Store


class JudgeScorer:
    def __init__(
        self,
        model: str,
        rubric: str | Path,
        scale: int | None,
        labels: str | Path | None,
        settings: dict[str, Any],
    ) -> None:
        config = ModelConfig(model=model, **settings)
        file = rubric if isinstance(rubric, Path) else SHIPPED.get(rubric)
        self.yardstick = Yardstick(
            GoldenSet(()),
            Rules(),
            JudgeSpec.of({**hosted_identity(config), "kind": "hosted"}, scale, is_pairwise=False),
            read_rubric(file, str(rubric)) if file else Rubric(instructions=str(rubric)),
            Access(model_name="judge", model=config),
            labels=read_labels(Path(labels), str(labels), pairwise=False) if labels else None,
        )

    def __call__(self, input: Any, expected: Any, actual: str) -> float:
        """One verdict, recorded nowhere."""
        [case] = golden_from_records([{"input": input, "expected": expected}], "the judge's arguments").cases
        with Engine(Store.in_memory()) as engine:
            tab = engine.tab(Suite("judge", None, Subject({}), self.yardstick), Sample(), "run")
            return engine.loop.wait(
                Judge(self.yardstick, tab, engine.clients).grade(case, Answer(actual))
            ).score
