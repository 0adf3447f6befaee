"""Production failures, clustered and ranked for a curator."""

from typing import Any

import dagster as dg

from eval_assets.defs.findings import table
from eval_assets.defs.jobs import QUIET
from eval_assets.defs.resources import explained, in_our_words
from eval_assets.feedback.cluster_text import ranking_rows, summary
from eval_assets.hashing import digest
from eval_assets.session import Session


class ClusterConfig(dg.Config):
    suite: str | None = None  # every suite


@dg.asset(group_name="feedback")
def candidate_clusters(
    config: ClusterConfig, session: dg.ResourceParam[Session]
) -> dg.MaterializeResult[Any]:
    """Each suite's feedback in clusters, with what the golden set most lacks first."""
    from eval_assets.feedback.clustering import cluster_suite

    with explained():
        suites = session.project.suite_names(config.suite)
        found = {suite: cluster_suite(session.project, session.store, suite) for suite in suites}
    rankings = {suite: ranking_rows(clustering.clusters) for suite, clustering in found.items()}
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest(rankings)),
        metadata={
            "summary": " ".join(summary(suite, clustering.clusters) for suite, clustering in found.items()),
            "embedded": sum(clustering.embedded for clustering in found.values()),
            **{f"ranking of {suite}": table(rows) for suite, rows in rankings.items()},
        },
    )


cluster_feedback = dg.define_asset_job(
    "cluster_feedback", [candidate_clusters], description="Cluster and rank the feedback queue."
)


def materialize_clusters(instance: dg.DagsterInstance, session: Session, suite: str) -> int:
    """Run the job here, with no daemon. Returns how many texts it embedded."""
    definitions = dg.Definitions(
        [candidate_clusters], jobs=[cluster_feedback], resources={"session": session}
    )
    with in_our_words():
        result = definitions.resolve_job_def(cluster_feedback.name).execute_in_process(
            run_config={**QUIET, "ops": {"candidate_clusters": {"config": {"suite": suite}}}},
            instance=instance,
            tags={"suite": suite},
        )
    [made] = result.asset_materializations_for_node("candidate_clusters")
    embedded = made.metadata["embedded"].value
    assert isinstance(embedded, int)
    return embedded
