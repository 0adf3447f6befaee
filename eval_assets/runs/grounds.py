"""What a store must hold for runs to replay."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from eval_assets.runs.engine import Engine
from eval_assets.store.run_records import RunRecord
from eval_assets.store.store import Store


@dataclass
class Grounds:
    versions: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)


def trend_records(store: Store) -> list[RunRecord]:
    """Every trend point's run, with its complete extra samples."""
    records = store.run_records
    points = [record for suite in records.suites() for record in records.on_trend(suite).values()]
    return [*points, *(draw for draw in records.draws_of(*points) if draw.score is not None)]


async def grounds_of(engine: Engine, records: Iterable[RunRecord]) -> Grounds:
    grounds = Grounds()
    for record in records:
        run = await engine.replay(record)
        grounds.versions |= {
            *record.versions.values(),
            *(run.suite.rival.subject.versions.values() if run.suite.rival else ()),
        }
        grounds.calls |= run.call_keys
    return grounds
