"""The tool calls that the recorder saw a model make."""

import json
from collections.abc import Sequence
from contextlib import suppress

from eval_assets.conversations.parts import Json, ToolResult, ToolUse, Turn, Unreadable, calls_with_results
from eval_assets.conversations.reading import read_reply, read_request
from eval_assets.core.answers import Answer, ToolCall

OUTPUT_TOOL = "final_result"  # pydantic-ai's, which adds a type's name where there are several


def with_seen_calls(answer: Answer, exchanges: Sequence[tuple[Json, Json]]) -> Answer:
    """Give an answer that states no tool call those of its model. An exchange is a request and its reply."""
    if answer.tool_calls:
        return answer
    try:
        made = [calls_with_results(_turns(reply)) for _, reply in exchanges]
    except Unreadable as error:
        return answer.but(unread_calls=f"The tool calls in a model's reply are unknown: {error}")
    if not any(made):
        return answer
    sent = [_sent(request) for request, _ in exchanges]
    calls = []
    for step, (request, _) in enumerate(exchanges):
        for use, hosted in made[step]:
            result = hosted or _result_of(use, sent[step + 1 :])
            if _is_structured_answer(use, result, request, answer.text):
                continue
            if not result and use.kind == "function" and _leaves_no_choice(request):
                why = f"It is unknown whether the code ran the forced tool {use.name}."
                return answer.but(unread_calls=f"{why} State the calls in the reply's `tool_calls`.")
            calls.append(ToolCall(use.name, use.arguments, result.content if result else None))
    return answer.but(tool_calls=tuple(calls))


def _turns(reply: Json) -> list[Turn]:
    """One for each choice, since the code may act on any."""
    field = "choices" if "choices" in reply else "candidates"
    turns = []
    for each in [{field: [choice]} for choice in reply.get(field) or ()] or [reply]:
        if (turn := read_reply(each)) is None:
            raise Unreadable.of("a reply", each)
        turns.append(turn)
    return turns


def _sent(request: Json) -> list[Turn]:
    """A request tells only results. The calls themselves are known without it."""
    with suppress(Unreadable):
        return read_request(request)
    return []


def _result_of(use: ToolUse, later_requests: Sequence[list[Turn]]) -> ToolResult | None:
    for turns in later_requests:
        if use.id not in ("", use.name):
            found = [result for turn in turns for result in turn.all(ToolResult) if result.id == use.id]
        else:  # Gemini may give a call no id
            pairs = calls_with_results(turns)
            found = [r for call, r in pairs if r and (call.name, call.arguments) == (use.name, use.arguments)]
        if found:
            return found[-1]
    return None


def _is_structured_answer(use: ToolUse, result: ToolResult | None, request: Json, text: str) -> bool:
    """Whether a call only gives a model's answer its shape, so that no tool is run."""
    if use.name.startswith(OUTPUT_TOOL):
        return True
    if result or use.kind != "function":
        return False
    with suppress(ValueError, RecursionError):
        if use.arguments and json.loads(text) == use.arguments:
            return True
    fields = use.arguments.values() if isinstance(use.arguments, dict) else ()
    return _leaves_no_choice(request) and any(text in (each, json.dumps(each)) for each in fields)


def _leaves_no_choice(request: Json) -> bool:
    """Whether the model had to call one given tool."""
    match request:
        case {"tool_choice": {"function": {"name": _}} | {"name": _}} | {"function_call": {"name": _}}:
            return True
        case {"tool_choice": "required" | {"type": "any"}, "tools": [_]}:
            return True
        case {"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [_]}}}:
            return True
        case {
            "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
            "tools": [{"functionDeclarations": [_]}],
        }:
            return True
    return False
