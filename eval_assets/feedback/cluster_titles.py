"""A title for each cluster, from the words that set it apart from the rest of the queue."""

import math
from collections import Counter
from collections.abc import Sequence

import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from eval_assets.reports.figures import snippet

WORD = regex.compile(r"\p{L}[\p{L}\p{M}\p{N}'’]+")
CONTRACTION = regex.compile(r"^\w+n['’]t$|['’](s|m|d|ve|ll|re)?$")
FILLER = ENGLISH_STOP_WORDS | {"did", "does", "got", "hello", "hi", "just", "need", "thanks", "want"}
TITLE_WORDS, TITLE_LENGTH = 4, 60


def titles_of(clusters: Sequence[Sequence[str]]) -> list[str]:
    """Each cluster is its distinct texts, the most typical first."""
    counts = [Counter(word for text in texts for word in _words(text)) for texts in clusters]
    in_queue: Counter[str] = Counter()
    for count in counts:
        in_queue.update(count)
    total = sum(map(len, clusters))

    def title(texts: Sequence[str], count: Counter[str]) -> str:
        weights = {word: n * math.log(1 + total / in_queue[word]) for word, n in count.items() if n > 1}
        best = sorted(weights, key=lambda word: (-weights[word], word))[:TITLE_WORDS]
        # Texts that share hardly a word are better named by one of them.
        return snippet(", ".join(best) if len(best) > 1 else texts[0], TITLE_LENGTH) or "(no text)"

    return [title(texts, count) for texts, count in zip(clusters, counts, strict=True)]


def _words(text: str) -> set[str]:
    words = (CONTRACTION.sub("", word) for word in WORD.findall(text.casefold()))
    return {word for word in words if len(word) > 1 and word not in FILLER}
