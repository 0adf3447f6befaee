"""How likely a premise is to entail a hypothesis, by a natural language inference model."""

import json
from functools import cache
from typing import Any

from eval_assets.answers import Answer, Completion, Usage
from eval_assets.errors import CallFailed
from eval_assets.models.local_batching import BATCH_TOKENS, Encoded
from eval_assets.models.local_files import ModelSource, model_error
from eval_assets.models.local_loading import FROM_DISK, Loaded, load_weights, opening

LABELS = ("entailment", "neutral", "contradiction")
SMALLEST_WINDOW = 32  # tokens of the premise
MOST_WINDOWS = 200


class Classifier:
    def __init__(self, source: ModelSource) -> None:
        self._loaded = _load(source)
        self._tokenizer, self._model = self._loaded.tokenizer, self._loaded.model
        self._labels = _labels(self._model.config)

    def encode(self, request: tuple[str, str]) -> Encoded:
        premise, hypothesis = request
        # Lists, because a lone empty hypothesis would be read as "no pair".
        pairs = self._tokenize([premise], [hypothesis])
        if len(pairs["input_ids"][0]) > self._loaded.token_limit:
            parts = self._windows(premise, hypothesis)
            pairs = self._tokenize(parts, [hypothesis] * len(parts))
        windows = [dict(zip(pairs, row, strict=True)) for row in zip(*pairs.values(), strict=True)]
        return Encoded(windows, sum(len(window["input_ids"]) for window in windows))

    def run(self, batch: list[Encoded]) -> list[Completion]:
        import torch

        windows = [window for call in batch for window in call.tokens]
        step = max(1, BATCH_TOKENS // max(len(window["input_ids"]) for window in windows))
        rows: list[list[float]] = []
        with torch.inference_mode():
            for start in range(0, len(windows), step):
                inputs = self._tokenizer.pad(windows[start : start + step], return_tensors="pt")
                rows += self._model(**inputs).logits.softmax(-1).tolist()
        chances = map(self._by_label, rows)
        return [self._completion(call, [next(chances) for _ in call.tokens]) for call in batch]

    def _tokenize(self, *texts: Any, **options: Any) -> Any:
        return self._tokenizer(*texts, split_special_tokens=True, **options)

    def _windows(self, premise: str, hypothesis: str) -> list[str]:
        """Overlapping parts of the premise, each of which fits beside the hypothesis."""
        limit = self._loaded.token_limit
        taken = len(self._tokenize([""], [hypothesis])["input_ids"][0])
        size = limit - taken - 8  # a word cut at either edge may come out as more tokens
        if size < SMALLEST_WINDOW:
            raise CallFailed(
                f"the reference has {taken:,} tokens and the model reads at most {limit:,} with the answer. "
                "Shorten the reference, or judge with a chat model."
            )
        spans = self._tokenize(premise, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
        overlap = size // 4
        starts = range(0, len(spans) - overlap, size - overlap)
        if len(starts) > MOST_WINDOWS:
            raise CallFailed(
                f"the text has {len(spans):,} tokens, more than {MOST_WINDOWS} windows of the model. "
                "Add a `max_length` check, or judge with a chat model."
            )
        return [premise[spans[start][0] : spans[min(start + size, len(spans)) - 1][1]] for start in starts]

    def _by_label(self, row: list[float]) -> dict[str, float]:
        pairs = list(zip(self._labels, row, strict=True))
        return {label: round(sum((p for name, p in pairs if name == label), 0.0), 6) for label in LABELS}

    def _completion(self, call: Encoded, windows: list[dict[str, float]]) -> Completion:
        best = max(windows, key=lambda chances: chances["entailment"])
        return Completion(Answer(json.dumps(best)), Usage(input=call.length), self._loaded.reported_id)


def _labels(config: Any) -> list[str]:
    """Each output's label. The "not_entailment" of a two-label model counts as neutral."""
    names = [str(config.id2label[place]).lower() for place in range(config.num_labels)]
    return [name if name in LABELS else "neutral" for name in names]


@cache
def _load(source: ModelSource) -> Loaded:
    with opening(source) as folder:
        from transformers import AutoConfig, AutoModelForSequenceClassification

        config = AutoConfig.from_pretrained(folder, **FROM_DISK)
        if "entailment" not in _labels(config) or config.num_labels < 2:
            cure = "Name an inference model such as cross-encoder/nli-MiniLM2-L6-H768."
            raise model_error(source.name, f"has no entailment label to judge by. {cure}")
        return load_weights(source, folder, AutoModelForSequenceClassification)
