"""A cluster of feedback, as data."""

from pydantic import BaseModel

from eval_assets.store.store import Store


class NearestCase(BaseModel):
    id: str
    input: str
    similarity: float


class Example(BaseModel):
    id: str
    input: str


class Cluster(BaseModel):
    id: str
    title: str
    members: list[str]  # event ids, the most typical first
    examples: list[str]  # the inputs of a few typical members
    size: int
    open: int  # members with no decision, when it was ranked
    sources: dict[str, int]
    recent: int  # members from the queue's last seven days
    previous: int  # and from the seven before
    nearest_case: NearestCase | None
    priority: float
    lead: Example | None = None  # the event to read first: the most typical of the gravest open ones


def clusters_of(store: Store, suite: str) -> list[Cluster]:
    """The latest clustering, by rank."""
    return [Cluster(**cluster) for cluster in store.clusters.of(suite)]
