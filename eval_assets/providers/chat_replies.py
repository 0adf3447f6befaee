"""Reading a chat completions server's reply, whether an answer or an error."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from eval_assets.core.answers import Answer, Completion, ToolCall, Usage
from eval_assets.core.errors import CallFailed, InputError, NotFound
from eval_assets.core.secrets import map_texts, storable
from eval_assets.core.thinking import text_of_parts, thinking_of
from eval_assets.providers.faults import ErrorReply, Unfinished
from eval_assets.providers.responses_api import OUTPUT_ITEMS
from eval_assets.providers.usage import read_bill

# Some servers refuse a tool's result unless the reasoning that led to the call comes back with it.
SENT_BACK = (
    "content",
    "refusal",
    "tool_calls",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
    OUTPUT_ITEMS,
)
FILTER_CODES = {
    "content_filter",
    "ResponsibleAIPolicyViolation",
    "content_policy_violation",
    "image_content_policy_violation",
    "misalignment_policy_violation",
    "bio_policy",
    "cyber_policy",
}
# Gemini writes "content_filter: PROHIBITED_CONTENT", and some gateways pass on only the second half.
FILTERED_FINISH = re.compile(
    r"content_filter|refusal|safety|prohibited_content|blocklist|spii|recitation|guardrail", re.I
)
CUT_OFF_FINISH = re.compile(r"length|max_(output_)?tokens|model_length|model_context_window", re.I)
COMPLETE_FINISH = re.compile(
    r"stop(_sequence)?|eos(_token)?|end(_turn)?|completed?|finished|tool_(calls?|use)|function_call|null|none",
    re.I,
)
FORMAT_WORDS = re.compile(r"response.?format|text\.format|json.?schema|structured.output|grammar", re.I)
TOO_LONG = re.compile(r"context[ _](length|window|size)|too long|too many tokens|max_model_len", re.I)
UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecognized|unknown|unexpected|not (permitted|allowed)|deprecated"
    r"|cannot both|must be|should be",
    re.I,
)
NEEDS_RESPONSES = re.compile(r"/v1/responses|responses api", re.I)
UNKNOWN_MODEL = re.compile(
    r"\b(invalid|unknown) model|not a valid model|\bmodel \S+ (does not exist|not found)", re.I
)


def read_chat_reply(
    status: int,
    headers: Mapping[str, str],
    text: str,
    settings: Collection[str],
    who: str,
    complete: Collection[str],
) -> Completion:
    """Read the completion in a reply, or raise what the reply amounts to.

    `settings` are those sent, and `complete` the model's own `finish_reasons`.
    """
    if status == 200 and (completion := _completion(text, complete)):
        return completion
    error = ErrorReply.read(status, headers, text)
    if _filtered(error):
        return Completion(Answer("", refused=True), usage=Usage())
    failure = error.failure(who)
    rejected = isinstance(failure, CallFailed)
    if error.status == 404 or (rejected and _unknown_model(error)):
        cure = "Check `model` and `base_url`, and that the server has the `api`."
        raise NotFound(f"{who} was not found: {error}. {cure}", file="evals.yaml")
    if rejected and "tools" in settings and NEEDS_RESPONSES.search(error.message):
        raise InputError(
            f"{who} takes no tools by this API: {error}. Give it `api: responses`.", file="evals.yaml"
        )
    if rejected and (setting := _rejected_setting(error, settings)):
        raise InputError(
            f"{who} does not take the setting `{setting}`: {error}. Change it or remove it.",
            file="evals.yaml",
        )
    raise failure


def require_finished(reason: object, complete: Collection[str], completion: Completion) -> None:
    """Raise Unfinished unless a finish reason is missing, known or among the model's `complete` ones."""
    if not reason or (word := str(reason)) in complete:
        return
    if not (COMPLETE_FINISH.fullmatch(word) or CUT_OFF_FINISH.match(word) or FILTERED_FINISH.match(word)):
        raise Unfinished(word, completion)


def may_reject_format(error: ErrorReply) -> bool:
    """Tell whether `response_format` could be the cause of an error. Many servers do not say what they reject."""
    return not _filtered(error) and (error.status in (400, 404, 415, 422, 501) or names_format(error))


def names_format(error: ErrorReply) -> bool:
    """Tell whether an error blames `response_format`."""
    return error.status >= 400 and bool(FORMAT_WORDS.search(f"{error.param} {error.message}"))


def reported(body: Mapping[str, Any], field: str) -> str | None:
    """Read a text that a reply gives about itself, such as its `model`."""
    value = body.get(field)
    return storable(value) if value and isinstance(value, str) else None


def _filtered(error: ErrorReply) -> bool:
    # OpenAI also uses `invalid_prompt` for prompts that are merely malformed.
    flagged = "invalid_prompt" in error.codes and re.search("flagged|policy|safety", error.message)
    said = re.search(r"input was flagged|requires moderation|ContentPolicyViolation", error.message)
    return error.status in (400, 403) and bool(flagged or said or error.codes & FILTER_CODES)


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


def _completion(text: str, complete: Collection[str]) -> Completion | None:
    try:
        body = json.loads(text)
        if body.get("error"):
            return None
        answer, message = _answer(body["choices"][0]), body["choices"][0].get("message") or {}
        reasons = [choice.get("finish_reason") for choice in body["choices"]]
        kept = {name: map_texts(message[name], storable) for name in SENT_BACK if message.get(name)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    usage, cost = read_bill(body)
    completion = Completion(
        answer,
        usage,
        reported(body, "model"),
        cost,
        message={"role": "assistant", "content": None, **kept},
        fingerprint=reported(body, "system_fingerprint"),
    )
    for reason in reasons:
        require_finished(reason, complete, completion)
    return completion


def _answer(choice: dict[str, Any]) -> Answer:
    finish_reason = str(choice.get("finish_reason"))
    if finish_reason in ("error", "abort") or choice.get("error"):
        raise ValueError("The server gave up part-way.")
    filtered, cut_off = bool(FILTERED_FINISH.match(finish_reason)), bool(CUT_OFF_FINISH.match(finish_reason))
    message = (choice.get("message") or {}) if filtered or cut_off else choice["message"]
    content = message.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    refusal = "".join(part.get("refusal") or "" for part in [message, *parts])
    functions = [call.get("function") or call["custom"] for call in message.get("tool_calls") or ()]
    if not functions and message.get("function_call"):
        functions = [message["function_call"]]
    return Answer(
        text=storable(text_of_parts(parts) or refusal),
        tool_calls=tuple(_tool_call(function) for function in functions),
        refused=filtered or bool(refusal),
        cut_off=cut_off,
        thinking=storable(thinking_of(message, parts)),
    )


def _tool_call(function: dict[str, Any]) -> ToolCall:
    written = function.get("arguments") or function.get("input") or "{}"
    try:
        arguments = map_texts(json.loads(written) if isinstance(written, str) else written, storable)
        json.dumps(arguments, allow_nan=False)  # Python reads NaN, which is not JSON
    except (ValueError, RecursionError):
        arguments = storable(str(written))
    return ToolCall(storable(str(function["name"])), arguments)
