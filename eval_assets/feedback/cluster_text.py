"""The ranking in words, for the terminal and for Dagster."""

from collections.abc import Iterator, Sequence

from eval_assets.feedback.clusters import Cluster
from eval_assets.reports.figures import counted, snippet

SHOWN = 20


def ranking_rows(clusters: Sequence[Cluster]) -> list[dict[str, str | float]]:
    """The clusters that have an open event."""
    return [_row(rank, cluster) for rank, cluster in enumerate(clusters, start=1) if cluster.open]


def summary(suite: str, clusters: Sequence[Cluster]) -> str:
    if not clusters:
        return f"{suite}: the queue is empty. Fill it with `eval-assets feedback add FILE`."
    events, undecided = sum(c.size for c in clusters), sum(c.open for c in clusters)
    return f"{suite}: {counted(events, 'event')} in {counted(len(clusters), 'cluster')}; {undecided:,} open."


def ranking_lines(suite: str, clusters: Sequence[Cluster]) -> Iterator[str]:
    yield summary(suite, clusters)
    rows = ranking_rows(clusters)
    for row in rows[:SHOWN]:
        yield (
            "\n{rank:>2}. {title}  (cluster {id})\n"
            "    size {size:,}, {open:,} open: {sources}; {growth}\n"
            "    nearest golden case: {nearest golden case}\n"
            "    event {event}: {text}"
        ).format_map(row)
    if len(rows) > SHOWN:
        yield f"\n{len(rows) - SHOWN:,} more with open events; --json lists all."
    if rows:
        yield "\nNext: eval-assets golden promote EVENT --expected TEXT --by NAME"


def _row(rank: int, cluster: Cluster) -> dict[str, str | float]:
    case, lead = cluster.nearest_case, cluster.lead
    nearest = f"{snippet(case.id, 40)} ({case.similarity:.2f}) {snippet(case.input, 60)}" if case else "none"
    return {
        "rank": rank,
        "id": cluster.id,
        "title": cluster.title,
        "priority": cluster.priority,
        "size": cluster.size,
        "open": cluster.open,
        "sources": ", ".join(f"{count:,} {source}" for source, count in cluster.sources.items()),
        "growth": f"{cluster.recent:,} in the last week, {cluster.previous:,} the week before",
        "nearest golden case": nearest,
        "event": snippet(lead.id, 200) if lead else "",
        "text": snippet(lead.input) if lead else "",
    }
