"""Two ways to rank passages for a query: BM25, and the cosine of embeddings."""

import math
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from eval_assets.providers.local import embed, windows
from eval_assets.providers.model_files import ModelSource

SATURATION, LENGTH_WEIGHT = 1.2, 0.75  # BM25's k1 and b
# Spaces do not mark the words of these scripts, or, in Korean, do not part words from their endings.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
UNSPACED_RUN = regex.compile(rf"{UNSPACED}+")
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


class KeywordIndex:
    """Ranks passages by BM25."""

    def __init__(self, texts: list[str]) -> None:
        postings: defaultdict[str, list[int]] = defaultdict(list)  # place, count, place, count...
        lengths = np.zeros(len(texts))
        for place, text in enumerate(texts):
            counts = Counter(_terms(text))
            lengths[place] = counts.total()
            for term, count in counts.items():
                postings[term] += (place, count)
        self._postings = {term: np.array(flat, dtype=np.int32) for term, flat in postings.items()}
        self._damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / (lengths.mean() or 1))

    def best(self, query: str, count: int) -> list[int]:
        """Find the places of the best passages, among those that share a term with the query."""
        scores = np.zeros(len(self._damping))
        for term in sorted(self._postings.keys() & _terms(query)):  # one order, so one rounding
            places, counts = self._postings[term].reshape(-1, 2).T
            rarity = math.log(1 + (len(scores) - len(places) + 0.5) / (len(places) + 0.5))
            scores[places] += rarity * counts / (counts + self._damping[places])
        return [place for place in _highest(scores, count) if scores[place] > 0]


class EmbeddingIndex:
    """Ranks passages by cosine. One that is longer than the model reads ranks by its best window."""

    def __init__(self, texts: list[str], model: ModelSource) -> None:
        pieces = windows(model, texts)
        self._starts = np.cumsum([0, *map(len, pieces[:-1])])
        self._model, self._vectors = model, embed(model, [piece for each in pieces for piece in each])

    def best(self, query: str, count: int) -> list[int]:
        """Find the places of the passages nearest to the query."""
        # Each query is embedded alone, and einsum sums each row alike: equal passages tie exactly.
        scores = np.einsum("ij,j->i", self._vectors, embed(self._model, [query])[0])
        return _highest(np.maximum.reduceat(scores, self._starts), count)


def _highest(scores: NDArray[Any], count: int) -> list[int]:
    count = min(count, len(scores))
    contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return [int(place) for place in contenders[np.argsort(-scores[contenders], kind="stable")[:count]]]


def _terms(text: str) -> list[str]:
    """Words; for unspaced scripts, single characters and pairs of them."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if text.isascii():
        return list(WORD.findall(text))
    terms = list(WORD.findall(UNSPACED_RUN.sub(" ", text)))
    for run in UNSPACED_RUN.findall(text):
        terms += [*run, *(run[start : start + 2] for start in range(len(run) - 1))]
    return terms
