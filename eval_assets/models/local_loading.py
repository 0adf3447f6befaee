"""Loading a Hugging Face model into this process: quietly, and without running its author's code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_assets.errors import EvalAssetsError
from eval_assets.models.local_files import (
    ModelSource,
    fetch,
    has_vocabulary,
    has_weights,
    model_error,
    require_extra,
)

FROM_DISK = {"local_files_only": True, "trust_remote_code": False}
# T5 has no table of positions to run out of: it reads past the 512 tokens that its tokenizer states.
# Its memory grows with the square of the length, so there must still be a bound.
LIMIT_WITHOUT_POSITIONS = 2048


@dataclass(frozen=True)
class Loaded:
    tokenizer: Any
    model: Any
    reported_id: str
    token_limit: int


@contextmanager
def opening(source: ModelSource, marker: str = "config.json") -> Iterator[Path]:
    """Give the model's folder, and turn a failure to load from it into a message."""
    require_extra(source)
    _silence_libraries()
    folder = fetch(source, marker)
    try:
        # Without a vocabulary transformers makes an empty tokenizer, and every answer is then noise.
        needs = {marker: (folder / marker).is_file(), "weights": has_weights(folder)}
        for part, present in {**needs, "tokenizer": has_vocabulary(folder)}.items():
            if not present:
                raise model_error(source.name, f"has no {part}. Name a model that was saved whole.")
        yield folder
    except EvalAssetsError:
        raise
    except Exception as error:  # each file format has error types of its own
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which is never run"
        cure = "Choose another model, or serve this one and give its `base_url`."
        raise model_error(source.name, f"cannot be loaded: {cause}. {cure}") from error


def load_weights(source: ModelSource, folder: Path, model_class: Any) -> Loaded:
    import torch
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, **FROM_DISK)
    # In half precision, padding changes the rounding enough to change greedy answers.
    model, report = model_class.from_pretrained(folder, output_loading_info=True, **FROM_DISK)
    if missing := sorted(report["missing_keys"]):  # transformers fills these with random numbers
        raise model_error(source.name, f"lacks the weights {missing[0]}. Name a model trained for this job.")
    model = model.to(torch.float32).eval()
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    limit = min(positions, tokenizer.model_max_length) if positions else LIMIT_WITHOUT_POSITIONS
    return Loaded(tokenizer, model, f"{source.name}@{source.content or folder.name}", limit)


def _silence_libraries() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub.constants
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # in case user code imported it first
    hub_logging.set_verbosity_error()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
