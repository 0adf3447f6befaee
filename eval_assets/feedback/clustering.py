"""A suite's queue, as ranked clusters."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from eval_assets.core.cases import Case
from eval_assets.datasets.inspection import question_of, text_key
from eval_assets.feedback.clusters import (
    SEVERITY,
    Cluster,
    Example,
    NearestCase,
    by_rank,
    clusterings,
    clusters_of,
    ids_for,
    inputs_digest,
    priority_of,
)
from eval_assets.feedback.communities import communities
from eval_assets.feedback.embeddings import (
    UNRELATED,
    Vectors,
    embedding_model,
    golden_cases,
    likeness_to_the_rest,
    topic_text,
    vectors_for,
)
from eval_assets.feedback.titles import titles_of
from eval_assets.project.config import Project
from eval_assets.store.feedback import Event, State
from eval_assets.store.store import Store

EXAMPLES = 3
WEEK = timedelta(days=7)


@dataclass(frozen=True)
class Clustering:
    """The result of clustering a suite's queue."""

    clusters: list[Cluster]  # by rank
    embedded: int  # texts, of events and of golden cases, that the store lacked


@dataclass(frozen=True)
class Fold:
    """The events that have one text. They count once in the graph, so a flood hides no neighbour."""

    events: list[Event]
    text: str
    vector: Vectors
    nearest: Case
    similarity: float


def cluster_suite(project: Project, store: Store, suite: str) -> Clustering:
    """Cluster every event, decided or not, and keep the result."""
    events = store.feedback.of(suite)
    if not events:
        return Clustering([], 0)
    cases = golden_cases(project, suite)
    folds, embedded = _fold(project, store, suite, events, cases)
    incidents = np.array([any(event.source == "incident" for event in fold.events) for fold in folds])
    with embedding_model(project, suite) as model:
        unrelated = float(likeness_to_the_rest(vectors_for(store, model, UNRELATED)[0]).mean())
    places = communities(np.array([fold.vector for fold in folds]), incidents, unrelated)
    groups = [_typical_first([folds[place] for place in group]) for group in places]
    ids = ids_for(
        [[e.id for fold in group for e in fold.events] for group in groups], clusters_of(store, suite)
    )
    titles = titles_of([[fold.text for fold in group] for group in groups])
    states, end = store.feedback.states(suite), max(map(_when, events))
    golden = inputs_digest(cases)
    clusters = by_rank(
        _describe(*named, states, end, golden) for named in zip(ids, titles, groups, strict=True)
    )
    clusterings(store).keep(clusters, suite=suite)
    return Clustering(clusters, embedded)


def _fold(
    project: Project, store: Store, suite: str, events: Sequence[Event], cases: Sequence[Case]
) -> tuple[list[Fold], int]:
    by_text: defaultdict[str, list[Event]] = defaultdict(list)
    # By content, so that neither ids nor the order of arrival shape the clusters.
    for event in sorted(events, key=lambda event: (event.text_key, event.id)):
        by_text[event.text_key].append(event)
    texts = [min(topic_text(event.input) for event in same) for same in by_text.values()]
    with embedding_model(project, suite) as model:
        found, embedded = vectors_for(store, model, [*texts, *(topic_text(case.input) for case in cases)])
    vectors, golden = found[: len(texts)], found[len(texts) :]
    # An equal text comes first: another case may have the same vector, as a model reads only a text's start.
    equal = {text_key(case.input): place for place, case in enumerate(cases)}
    places = zip(by_text, pairwise_distances_argmin(vectors, golden), strict=True)
    nearest = [equal.get(key, int(place)) for key, place in places]
    rows = zip(by_text.values(), texts, vectors, nearest, strict=True)
    folds = [Fold(same, text, row, cases[at], float(row @ golden[at])) for same, text, row, at in rows]
    return folds, embedded


def _typical_first(folds: list[Fold]) -> list[Fold]:
    centre = np.average([fold.vector for fold in folds], axis=0, weights=[len(f.events) for f in folds])
    return sorted(folds, key=lambda fold: -round(float(fold.vector @ centre), 4))


def _when(event: Event) -> datetime:
    """A time in the future would move the last week away from every other event."""
    return min(event.time or event.added, event.added)


def _describe(
    cluster_id: str, title: str, folds: list[Fold], states: Mapping[str, State], end: datetime, golden: str
) -> Cluster:
    members = [(event, fold) for fold in folds for event in fold.events]
    undecided = [(event, fold) for event, fold in members if states[event.id] == "open"]
    lead, _ = max(undecided or members, key=lambda member: SEVERITY[member[0].source])
    weeks_ago = Counter((end - _when(event)) // WEEK for event, _ in members)
    closest = max(folds, key=lambda fold: fold.similarity)
    return Cluster(
        id=cluster_id,
        title=title,
        members=[event.id for event, _ in members],
        examples=[question_of(fold.events[0].input) for fold in folds[:EXAMPLES]],
        size=len(members),
        open=len(undecided),
        sources=dict(Counter(event.source for event, _ in members).most_common()),
        recent=weeks_ago[0],
        previous=weeks_ago[1],
        nearest_case=NearestCase.of(closest.nearest, closest.similarity),
        priority=priority_of((event.source, fold.similarity) for event, fold in undecided),
        lead=Example(id=lead.id, input=question_of(lead.input)),
        similarities=[fold.similarity for _, fold in members],
        golden=golden,
    )
