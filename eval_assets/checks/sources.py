"""Scoring retrieval: the sources of an answer's context against a case's `expected_sources`."""

import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from eval_assets.core.formatting import some_of

Context = Sequence[Mapping[str, str]]
_PATH = re.compile(r"^/|://|\.[a-z][a-z\d]{0,7}$", re.IGNORECASE)  # AC/DC has no folder
_FRAGMENT = re.compile(r"(?<=\S\S)#\w.*")  # and C# no fragment


@dataclass(frozen=True)
class SourceMatch:
    """The distinct sources that were expected and retrieved, and those of each that the other side lacks."""

    found: int
    missed: list[str]
    retrieved: list[str]
    unwanted: list[str]

    @classmethod
    def of(cls, expected: Iterable[str], sources: Iterable[str], documents: Collection[str] = ()) -> Self:
        """Compare the two. Where all `documents` are known, a name stands for the one that it fits best."""
        retrieved = list(dict.fromkeys(each or f"(unnamed {rank})" for rank, each in enumerate(sources, 1)))
        meant: dict[frozenset[str], str] = {}
        for name in expected:
            fitting = documents_named(name, documents) if documents else _sources_named(name, retrieved)
            meant.setdefault(frozenset(fitting or [_folded(name)]), name)
        missed = [name for fitting, name in meant.items() if fitting.isdisjoint(retrieved)]
        wanted = frozenset[str]().union(*meant)
        return cls(len(meant) - len(missed), missed, retrieved, [s for s in retrieved if s not in wanted])

    @property
    def recall(self) -> float:
        return self.found / (self.found + len(self.missed)) if self.found else 0.0

    @property
    def precision(self) -> float:
        return (len(self.retrieved) - len(self.unwanted)) / len(self.retrieved) if self.retrieved else 0.0

    @property
    def reason(self) -> str:
        if not self.retrieved:
            return "The answer has no context."
        lists = {"Not retrieved": self.missed, "Retrieved but not expected": self.unwanted}
        return " ".join(f"{title}: {some_of(names)}." for title, names in lists.items() if names)


def context_recall(
    input: Any, expected: Any, actual: str, *, context: Context, expected_sources: Sequence[str]
) -> float:
    """Return the share of the expected sources that the context holds."""
    return SourceMatch.of(expected_sources, (passage["source"] for passage in context)).recall


def context_precision(
    input: Any, expected: Any, actual: str, *, context: Context, expected_sources: Sequence[str]
) -> float:
    """Return the share of the context's distinct sources that are expected."""
    return SourceMatch.of(expected_sources, (passage["source"] for passage in context)).precision


def documents_named(name: str, documents: Collection[str]) -> list[str]:
    """Find the indexed documents that a name fits best. It may start with folders above the index."""
    if name in documents:
        return [name]
    folded = _folded(name)
    same = [each for each in documents if _folded(each) == folded]
    inside = [each for each in documents if ends_with(name, each)]
    return same or [each for each in documents if ends_with(each, name)] or sorted(inside, key=len)[-1:]


def ends_with(path: str, name: str) -> bool:
    """Tell whether a name is the whole of a path, or the path without some of its leading folders."""
    return f"/{_folded(path)}".endswith(f"/{_folded(name)}")


def _sources_named(name: str, sources: Iterable[str]) -> list[str]:
    def fits(source: str) -> bool:
        return ends_with(source, name) if _PATH.search(whole(source)) else _folded(source) == _folded(name)

    def whole(source: str) -> str:
        return _FRAGMENT.sub("", source)

    return [each for each in sources if fits(each) or fits(whole(each))]


@lru_cache(maxsize=2**16)
def _folded(name: str) -> str:
    path = unicodedata.normalize("NFC", name.strip().casefold()).replace("\\", "/")
    return posixpath.normpath(path).lstrip("/")
