"""Clustering the feedback queue."""

import typer

from eval_assets.cli.shared import AsJson, OneSuite, add_commands, print_json, show


def cluster(suite: OneSuite = None, as_json: AsJson = False) -> None:
    """Cluster the feedback, and list first what the golden set most lacks."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.defs.cluster_assets import materialize_clusters
    from eval_assets.defs.instance import open_instance
    from eval_assets.feedback.cluster_text import ranking_lines
    from eval_assets.feedback.clusters import clusters_of

    with open_session() as session:
        name = session.project.only_suite(suite)
        with open_instance(session.store.path) as instance:
            embedded = materialize_clusters(instance, session, name)
        clusters = clusters_of(session.store, name)
    if as_json:
        print_json({"clusters": [found.model_dump() for found in clusters], "embedded": embedded})
    else:
        show(*ranking_lines(name, clusters))


def register(feedback: typer.Typer, golden: typer.Typer) -> None:
    add_commands(feedback, cluster)
