"""Loopback servers for Anthropic's and Gemini's APIs. Each reply is built from the types of the maker's SDK."""

import json
import re

from eval_assets_tests.support.model_server import UNSET, ModelServer, Request

SIGNATURE = "c2lnbmVk"  # base64, since Gemini's are bytes
JSON, EVENTS = "application/json", "text/event-stream"


class AnthropicRequest(Request):
    @property
    def messages(self):
        system = [{"role": "system", "content": self.body["system"]}] if self.body.get("system") else []
        return [*system, *self.body.get("messages", [])]


class GeminiRequest(Request):
    @property
    def model(self):
        return re.search(r"models/([^:]+)", self.path)[1]

    @property
    def messages(self):
        system = (
            [{**self.body["systemInstruction"], "role": "system"}]
            if self.body.get("systemInstruction")
            else []
        )
        turns = [*system, *self.body.get("contents", [])]
        return [{"role": turn.get("role", "user"), "content": turn["parts"]} for turn in turns]


class AnthropicServer(ModelServer):
    """A `Reply`'s `finish_reason` is Anthropic's word. Its `usage` may add Anthropic's own counts."""

    request_type = AnthropicRequest
    root = ""

    def written(self, reply, request):
        from anthropic import types

        if reply.json is not UNSET:
            return json.dumps(reply.json), JSON
        if reply.status != 200:
            given = reply.error if isinstance(reply.error, dict) else {"message": reply.error or "It failed."}
            error = types.ErrorResponse(type="error", error={"type": "api_error", **given})
            return error.to_json(), JSON
        blocks = []
        if reply.thinking:
            blocks.append(types.ThinkingBlock(type="thinking", thinking=reply.thinking, signature=SIGNATURE))
        if reply.content:
            blocks.append(types.TextBlock(type="text", text=reply.content))
        for number, call in enumerate(reply.tool_calls or ()):
            call_id, arguments = f"toolu_{len(request.messages)}_{number}", call.get("arguments", {})
            blocks.append(types.ToolUseBlock(type="tool_use", id=call_id, name=call["name"], input=arguments))
        message = types.Message(
            id="msg_test",
            type="message",
            role="assistant",
            model=reply.model or request.model or "claude",
            content=blocks,
            stop_reason=reply.finish_reason or ("tool_use" if reply.tool_calls else "end_turn"),
            usage=types.Usage(**_renamed(reply.usage, "input_tokens", "output_tokens")),
        )
        if not request.body.get("stream"):
            return message.to_json(), JSON
        events = _anthropic_events(message)
        return "".join(
            f"event: {each.type}\ndata: {each.to_json(indent=None)}\n\n" for each in events
        ), EVENTS


class GeminiServer(ModelServer):
    """A `Reply`'s `finish_reason` is Gemini's word. Its `usage` may add Gemini's own counts, in snake case."""

    request_type = GeminiRequest
    root = ""

    def written(self, reply, request):
        from google.genai import types

        if reply.json is not UNSET:
            return json.dumps(reply.json), JSON
        if reply.status != 200:
            given = reply.error if isinstance(reply.error, dict) else {"message": reply.error or "It failed."}
            return json.dumps({"error": {"code": reply.status, "status": "UNKNOWN", **given}}), JSON
        is_streamed = "streamGenerateContent" in request.path
        parts = [types.Part(text=reply.thinking, thought=True)] if reply.thinking else []
        if reply.content:
            parts += [
                types.Part(text=text) for text in (_halves(reply.content) if is_streamed else [reply.content])
            ]
        for number, call in enumerate(reply.tool_calls or ()):
            called = types.FunctionCall(name=call["name"], args=call.get("arguments", {}))
            signature = b"signed" if reply.thinking and number == 0 else None
            parts.append(types.Part(function_call=called, thought_signature=signature))
        counts = _renamed(reply.usage, "prompt_token_count", "candidates_token_count")

        def chunk(parts, is_last=True):
            candidate = types.Candidate(
                content=types.Content(role="model", parts=parts),
                finish_reason=(reply.finish_reason or "STOP") if is_last else None,
                index=0,
            )
            return types.GenerateContentResponse(
                candidates=[candidate],
                model_version=reply.model or request.model,
                usage_metadata=types.GenerateContentResponseUsageMetadata(**counts) if is_last else None,
            ).model_dump_json(by_alias=True, exclude_none=True)

        if not is_streamed:
            return chunk(parts), JSON
        chunks = [*(chunk([part], is_last=False) for part in parts[:-1]), chunk(parts[-1:])]
        return "".join(f"data: {each}\r\n\r\n" for each in chunks), EVENTS


def _renamed(usage, input_name, output_name):
    names = {"prompt_tokens": input_name, "completion_tokens": output_name}
    return {names.get(name, name): count for name, count in (usage or {}).items()}


def _halves(text):
    return filter(None, [text[: len(text) // 2], text[len(text) // 2 :]])


def _anthropic_events(message):
    from anthropic import types

    opening = {
        "content": [],
        "stop_reason": None,
        "usage": message.usage.model_copy(update={"output_tokens": 1}),
    }
    yield types.RawMessageStartEvent(type="message_start", message=message.model_copy(update=opening))
    for index, block in enumerate(message.content):
        if block.type == "text":
            empty, deltas = (
                {"text": ""},
                [{"type": "text_delta", "text": half} for half in _halves(block.text)],
            )
        elif block.type == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block.thinking},
                {"type": "signature_delta", "signature": block.signature},
            ]
        else:
            halves = _halves(json.dumps(block.input))
            empty, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": half} for half in halves],
            )
        started = block.model_copy(update=empty)
        yield types.RawContentBlockStartEvent(type="content_block_start", index=index, content_block=started)
        for delta in deltas:
            yield types.RawContentBlockDeltaEvent(type="content_block_delta", index=index, delta=delta)
        yield types.RawContentBlockStopEvent(type="content_block_stop", index=index)
    yield types.RawMessageDeltaEvent(
        type="message_delta",
        delta={"stop_reason": message.stop_reason},
        usage={"output_tokens": message.usage.output_tokens},
    )
    yield types.RawMessageStopEvent(type="message_stop")
