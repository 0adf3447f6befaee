"""Reading a chat completions server's reply, whether an answer or an error."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from eval_assets.core.answers import Answer, Completion, ToolCall, Usage
from eval_assets.core.errors import CallFailed, InputError
from eval_assets.core.secrets import map_texts, storable
from eval_assets.providers.faults import ErrorReply, as_object

FILTER_CODES = {
    "content_filter",
    "ResponsibleAIPolicyViolation",
    "content_policy_violation",
    "bio_policy",
    "cyber_policy",
}
TOO_LONG = re.compile(r"context[ _](length|window|size)|too long|too many tokens|max_model_len", re.I)
UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecognized|unknown|unexpected|not (permitted|allowed)|deprecated"
    r"|cannot both|must be|should be",
    re.I,
)
UNKNOWN_MODEL = re.compile(
    r"\b(invalid|unknown) model|not a valid model|\bmodel \S+ (does not exist|not found)", re.I
)


def read_chat_reply(
    status: int, headers: Mapping[str, str], text: str, settings: Collection[str], who: str
) -> Completion:
    """Read the completion in a reply, or raise what the reply amounts to. `settings` are those sent."""
    if status == 200 and (completion := _completion(text)):
        return completion
    error = ErrorReply.read(status, headers, text)
    if _filtered(error):
        return Completion(Answer("", refused=True), usage=Usage())
    failure = error.failure(who)
    rejected = isinstance(failure, CallFailed)
    if error.status == 404 or (rejected and _unknown_model(error)):
        raise InputError(f"{who} was not found: {error}. Check `model` and `base_url`.", file="evals.yaml")
    if rejected and (setting := _rejected_setting(error, settings)):
        raise InputError(
            f"{who} does not take the setting `{setting}`: {error}. Change it or remove it.",
            file="evals.yaml",
        )
    raise failure


def _filtered(error: ErrorReply) -> bool:
    # OpenAI also uses `invalid_prompt` for prompts that are merely malformed.
    flagged = "invalid_prompt" in error.codes and re.search("flagged|policy|safety", error.message)
    return error.status in (400, 403) and bool(flagged or error.codes & FILTER_CODES)


def _unknown_model(error: ErrorReply) -> bool:
    return bool("model_not_found" in error.codes or UNKNOWN_MODEL.search(error.message))


def _rejected_setting(error: ErrorReply, settings: Collection[str]) -> str | None:
    # A case that is too long is often blamed on `max_tokens`, while the other cases fit.
    if "context_length_exceeded" in error.codes or TOO_LONG.search(error.message):
        return None
    if param := re.split(r"[.\[]", error.param)[0]:
        return param if param in settings else None
    if not UNSUPPORTED.search(error.message):
        return None
    # In a message, "user" is far more often the role than the setting.
    words = [word for word in re.findall(r"\w+", error.message) if word != "user"]
    return next((word for word in words if word in settings), None)


def _completion(text: str) -> Completion | None:
    try:
        body = json.loads(text)
        answer = _answer(body["choices"][0])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    model = body.get("model")
    return Completion(
        answer,
        usage=_usage(as_object(body.get("usage"))),
        model=storable(model) if model and isinstance(model, str) else None,
    )


def _answer(choice: dict[str, Any]) -> Answer:
    finish_reason = choice.get("finish_reason")
    if finish_reason in ("error", "abort"):
        raise ValueError("The server gave up part-way.")
    filtered = finish_reason in ("content_filter", "refusal")
    message = (choice.get("message") or {}) if filtered else choice["message"]
    content = message.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    text = "".join(part.get("text") or "" for part in parts if part.get("type", "text") == "text")
    refusal = "".join(part.get("refusal") or "" for part in [message, *parts])
    functions = [call.get("function") or call["custom"] for call in message.get("tool_calls") or ()]
    if not functions and message.get("function_call"):
        functions = [message["function_call"]]
    return Answer(
        text=storable(text or refusal),
        tool_calls=tuple(_tool_call(function) for function in functions),
        refused=filtered or bool(refusal),
        cut_off=finish_reason == "length",
    )


def _tool_call(function: dict[str, Any]) -> ToolCall:
    written = function.get("arguments") or function.get("input") or "{}"
    try:
        arguments = map_texts(json.loads(written) if isinstance(written, str) else written, storable)
        json.dumps(arguments, allow_nan=False)  # Python reads NaN, which is not JSON
    except (ValueError, RecursionError):
        arguments = storable(str(written))
    return ToolCall(storable(str(function["name"])), arguments)


def _usage(usage: dict[str, Any]) -> Usage | None:
    prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    if prompt is None or completion is None:
        return None  # an unknown cost is not a cost of 0
    cached = _count(as_object(usage.get("prompt_tokens_details")), "cached_tokens") or 0
    reasoning = _count(as_object(usage.get("completion_tokens_details")), "reasoning_tokens") or 0
    # Some servers count reasoning in the total alone.
    output = max(completion, (_count(usage, "total_tokens") or 0) - prompt)
    return Usage(input=prompt, output=output, cached=min(cached, prompt), reasoning=min(reasoning, output))


def _count(counts: dict[str, Any], name: str) -> int | None:
    value = counts.get(name)
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else None
