"""The base of the frozen values of which there may be a hundred thousand at once."""

from typing import Any, Self

import msgspec


class Compact(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A frozen value that is built ten times as fast as a dataclass, and is never part of a reference cycle."""

    def but(self, **changes: Any) -> Self:
        """Copy the value with some fields changed."""
        return msgspec.structs.replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        """Give the fields by name."""
        return msgspec.structs.asdict(self)
