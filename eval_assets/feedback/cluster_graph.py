"""Groups of similar texts, with no count given: communities of a graph of nearest neighbours."""

import math
from collections import Counter

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from eval_assets.feedback.cluster_vectors import Vectors

# Cosines. docs/clustering.md says on which data these were chosen.
RELATED = 0.35  # below it, two texts have no link
RELATED_TO_INCIDENT = 0.65  # an incident joins only what nearly restates it
SAME_TOPIC = 0.7  # between the centres of two communities

APART = 3.5  # standard deviations; the halves of one bell curve are 2.7 apart, and of a flat one 3.5
CANDIDATES = 5  # how many of its nearest communities one may join
RUNS = 3
SEED = 0


def communities(vectors: Vectors, incidents: NDArray[np.bool_]) -> list[list[int]]:
    """Row numbers, each in one group. A text with no related neighbour is a group of its own."""
    if len(vectors) == 1:
        return [[0]]
    groups = _consensus(len(vectors), _links(vectors, incidents))
    lone_incidents = [group for group in groups if len(group) == 1 and incidents[group[0]]]
    others = [group for group in groups if len(group) > 1 or not incidents[group[0]]]
    return sorted([*lone_incidents, *_rejoined(vectors, others)])


def _consensus(size: int, links: dict[tuple[int, int], float]) -> list[list[int]]:
    """One run of Louvain owes much to its seed, so a last run sees only the links that most runs kept."""
    votes: Counter[tuple[int, int]] = Counter()
    for run in range(RUNS):
        group_of = {row: group[0] for group in _louvain(size, links, SEED + run) for row in group}
        votes.update(pair for pair in links if group_of[pair[0]] == group_of[pair[1]])
    return _louvain(size, {pair: links[pair] for pair in links if votes[pair] * 2 > RUNS}, SEED)


def _louvain(size: int, links: dict[tuple[int, int], float], seed: int) -> list[list[int]]:
    graph = nx.Graph()
    graph.add_nodes_from(range(size))
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in links.items())
    # At a fixed resolution, modularity lumps more topics together the longer the queue is.
    resolution = max(1, math.sqrt(size) / 3)
    found = nx.community.louvain_communities(graph, resolution=resolution, threshold=1e-3, seed=seed)
    return sorted(sorted(group) for group in found)


def _links(vectors: Vectors, incidents: NDArray[np.bool_]) -> dict[tuple[int, int], float]:
    """A link that both texts chose counts twice."""
    count = min(len(vectors) - 1, round(1.5 * math.log2(len(vectors))))
    cosines, neighbours = _nearest(vectors, count)
    floors = np.where(incidents[:, None] | incidents[neighbours], RELATED_TO_INCIDENT, RELATED)
    links: dict[tuple[int, int], float] = {}
    for row, column in np.argwhere(cosines > floors).tolist():
        low, high = sorted((row, int(neighbours[row, column])))
        links[low, high] = links.get((low, high), 0) + float(cosines[row, column] - RELATED)
    return links


def _rejoined(vectors: Vectors, groups: list[list[int]]) -> list[list[int]]:
    """That resolution cuts a large topic into pieces: close together, with no valley between them."""
    while len(groups) > 1:
        centres = normalize([vectors[group].sum(axis=0) for group in groups])
        cosines, nearest = _nearest(centres, min(CANDIDATES, len(groups) - 1))
        joined: set[int] = set()
        unions = []
        for one, column in sorted(np.argwhere(cosines >= SAME_TOPIC).tolist(), key=lambda at: -cosines[*at]):
            other = int(nearest[one, column])
            if joined.isdisjoint((one, other)) and _overlap(vectors[groups[one]], vectors[groups[other]]):
                joined |= {one, other}
                unions.append(sorted(groups[one] + groups[other]))
        if not unions:
            break
        groups = sorted([*unions, *(group for place, group in enumerate(groups) if place not in joined)])
    return groups


def _overlap(one: Vectors, other: Vectors) -> bool:
    """Whether two groups form one hump on the line through their centres."""
    if min(len(one), len(other)) == 1:
        return True  # one text has no spread, and it is near the other's centre
    sides = _leanings(one, other), _leanings(other, one)
    spread = math.sqrt(np.average([side.var() for side in sides], weights=[len(one), len(other)]))
    return bool(sides[0].mean() + sides[1].mean() <= APART * spread)


def _leanings(own: Vectors, other: Vectors) -> Vectors:
    """How much nearer each text is to the rest of its group than to the other group.

    A text is left out of its own centre, or in hundreds of dimensions any small group would look apart.
    """
    rest = (own.sum(axis=0) - own) / (len(own) - 1)
    return np.asarray(np.square(own - other.mean(axis=0)).sum(axis=1) - np.square(own - rest).sum(axis=1))


def _nearest(vectors: Vectors, count: int) -> tuple[Vectors, NDArray[np.intp]]:
    """The Euclidean search works in small blocks, and on unit vectors it ranks as the cosine does."""
    distances, places = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(vectors).kneighbors()
    return 1 - distances**2 / 2, places
