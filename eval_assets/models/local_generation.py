"""Text from a sequence-to-sequence or a causal model."""

from functools import cache
from typing import Any

from pydantic import AliasChoices, Field, ValidationError

from eval_assets.answers import Answer, Completion, Usage
from eval_assets.config.schema import Settings
from eval_assets.errors import CallFailed, InputError
from eval_assets.golden.cases import Message, message_text
from eval_assets.models.local_batching import Encoded
from eval_assets.models.local_files import ModelSource, model_error
from eval_assets.models.local_loading import FROM_DISK, Loaded, load_weights, opening

TEXT_WRITERS = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel", "MTModel")
TOKEN_SETTINGS = ("bos_token_id", "eos_token_id", "decoder_start_token_id", "forced_bos_token_id")


class Decoding(Settings):
    max_tokens: int = Field(
        256, ge=1, validation_alias=AliasChoices("max_tokens", "max_new_tokens", "max_completion_tokens")
    )
    temperature: float | None = Field(None, ge=0)
    do_sample: bool | None = None
    top_p: float = Field(1, gt=0, le=1)
    top_k: int = Field(0, ge=0)

    @property
    def sampling(self) -> dict[str, Any]:
        temperature = self.temperature if self.temperature is not None else float(bool(self.do_sample))
        if temperature == 0 or self.do_sample is False:
            return {"do_sample": False}
        return {"do_sample": True, "temperature": temperature, "top_p": self.top_p, "top_k": self.top_k}


def read_decoding(params: dict[str, Any]) -> Decoding:
    try:
        return Decoding.model_validate(params)
    except ValidationError as error:
        fault = error.errors()[0]
        cure = "It takes one of max_tokens and max_new_tokens, and temperature, do_sample, top_p and top_k"
        detail = cure if fault["type"] == "extra_forbidden" else fault["msg"]
        problem = f"a local model cannot use `params.{fault['loc'][0]}` as given. {detail}."
        raise InputError(problem, file="evals.yaml") from error


class Generator:
    def __init__(self, source: ModelSource, decoding: Decoding) -> None:
        self._loaded, self._decoding = _load(source), decoding
        self._tokenizer, self._model = self._loaded.tokenizer, self._loaded.model
        self._causal = not self._model.config.is_encoder_decoder
        ends = self._model.generation_config.eos_token_id
        self._ends = set(ends) if isinstance(ends, list) else {ends}

    def encode(self, request: list[Message]) -> Encoded:
        tokens, limit = self._tokens(request), self._loaded.token_limit
        most = limit - 1 if self._causal else limit
        if len(tokens) > most:
            raise CallFailed(
                f"the input has {len(tokens):,} tokens and the model reads at most {most:,}. "
                "Shorten the prompt or the context, or choose a model that reads more."
            )
        if not tokens:
            raise CallFailed("the input is empty, and this model needs text to continue.")
        room = limit - len(tokens) if self._causal else limit - 1
        return Encoded(tokens, len(tokens), min(room, self._decoding.max_tokens))

    def run(self, batch: list[Encoded]) -> list[Completion]:
        import torch

        inputs = self._tokenizer.pad({"input_ids": [call.tokens for call in batch]}, return_tensors="pt")
        with torch.inference_mode():
            rows = self._model.generate(**inputs, max_new_tokens=batch[0].room, **self._decoding.sampling)
        start = inputs["input_ids"].shape[1] if self._causal else 1
        return [self._completion(call, row[start:]) for call, row in zip(batch, rows.tolist(), strict=True)]

    def _tokens(self, messages: list[Message]) -> list[int]:
        if any(map(_has_attachment, messages)):
            raise CallFailed("a local model reads only text. For images or audio, use a model on a server.")
        turns = [{**message, "content": message_text(message)} for message in messages]
        if self._tokenizer.chat_template:
            text = self._tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
            return list(self._tokenizer(text, add_special_tokens=False)["input_ids"])
        return list(self._tokenizer(_plain_text(turns), split_special_tokens=True)["input_ids"])

    def _completion(self, call: Encoded, tokens: list[int]) -> Completion:
        end = next((place for place, token in enumerate(tokens) if token in self._ends), None)
        text = self._tokenizer.decode(tokens[:end], skip_special_tokens=True).strip()
        usage = Usage(input=call.length, output=len(tokens) if end is None else end + 1)
        return Completion(Answer(text, cut_off=end is None), usage, self._loaded.reported_id)


def _has_attachment(message: Message) -> bool:
    content = message.get("content")
    return isinstance(content, list) and any("text" not in part for part in content)


def _plain_text(turns: list[Message]) -> str:
    """For a model with no chat template. Speakers are named only where there is more than one."""
    if all(turn["role"] in ("system", "developer", "user") for turn in turns):
        return "\n\n".join(turn["content"] for turn in turns)
    return "\n".join([*(f"{turn['role'].capitalize()}: {turn['content']}" for turn in turns), "Assistant:"])


@cache
def _load(source: ModelSource) -> Loaded:
    with opening(source) as folder:
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, GenerationConfig

        config = AutoConfig.from_pretrained(folder, **FROM_DISK)
        if config.architectures and not config.architectures[0].endswith(TEXT_WRITERS):
            kind = config.architectures[0]
            raise model_error(source.name, f"is a {kind}, which writes no text. Name a chat model.")
        causal = not config.is_encoder_decoder
        loaded = load_weights(source, folder, AutoModelForCausalLM if causal else AutoModelForSeq2SeqLM)
    tokenizer, model = loaded.tokenizer, loaded.model
    tokenizer.padding_side = "left" if causal else "right"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    # A model's own defaults may sample, or penalize repeats, which counts the batch's padding too.
    tokens = {name: getattr(model.generation_config, name, None) for name in TOKEN_SETTINGS}
    model.generation_config = GenerationConfig(**tokens, pad_token_id=tokenizer.pad_token_id)
    return loaded
