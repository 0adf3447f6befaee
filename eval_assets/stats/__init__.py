"""Statistics as pure functions on arrays."""

from eval_assets.stats.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
