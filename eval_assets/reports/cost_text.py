"""A cost as the cells of a table."""

from eval_assets.costs.totals import Cost
from eval_assets.reports.figures import money

HEADINGS = [
    "runs",
    "spent",
    "generation",
    "judge",
    "generation tokens",
    "judge tokens",
    "kept from judge",
    "reuse saved",
]


def cost_cells(cost: Cost) -> list[str]:
    at_least = f" (over {money(cost.known_spent)})" if cost.spent is None and cost.known_spent else ""
    return [
        f"{cost.runs:,}",
        money(cost.spent) + at_least,
        money(cost.generation_spent),
        money(cost.judge_spent),
        f"{cost.generation_tokens:,}",
        f"{cost.judge_tokens:,}",
        "" if cost.kept_share is None else f"{cost.kept_share:.0%}",
        money(cost.saved),
    ]
