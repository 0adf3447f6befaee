"""Statistics as pure functions on arrays."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eval_assets.stats.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]


def __getattr__(name: str) -> Any:
    """NumPy loads only for those who compare."""
    if name not in __all__:
        raise AttributeError(name)
    from eval_assets.stats import comparison

    return getattr(comparison, name)
