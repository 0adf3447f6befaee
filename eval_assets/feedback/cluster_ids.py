"""Ids that follow a cluster as its queue grows."""

from collections import Counter
from collections.abc import Sequence

from eval_assets.feedback.clusters import Cluster
from eval_assets.hashing import digest


def ids_for(memberships: Sequence[Sequence[str]], earlier: Sequence[Cluster]) -> list[str]:
    """A cluster with more than half of an earlier one keeps its id; of several, that which gave it most."""
    was_in = {member: cluster.id for cluster in earlier for member in cluster.members}
    sizes = {cluster.id: cluster.size for cluster in earlier}

    def id_for(members: Sequence[str]) -> str:
        shared = Counter(was_in[member] for member in members if member in was_in)
        if inherited := [(count, old) for old, count in shared.items() if count * 2 > sizes[old]]:
            return max(inherited)[1]
        fresh = digest(sorted(members), 10)
        while fresh in sizes:  # a cluster's founders can split off from it again
            fresh = digest(fresh, 10)
        return fresh

    return [id_for(members) for members in memberships]
