"""What each API's requests and replies hold beside the conversation: tools, settings, a schema, a finish reason."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from eval_assets.conversations import anthropic, gemini, responses
from eval_assets.conversations.parts import Json, ToolUse
from eval_assets.conversations.reading import read_messages
from eval_assets.conversations.stored import stored_message, without_extras
from eval_assets.core.cases import Message
from eval_assets.core.settings import ModelConfig
from eval_assets.providers.chat_replies import Said, chat_said, whole_reply
from eval_assets.providers.endpoints import CHAT_PATH, RESPONSES_PATH
from eval_assets.providers.faults import as_object
from eval_assets.providers.responses_api import finish_reason, flat_tool

ANTHROPIC_MAX_TOKENS = 16_000  # its API has no default
NO_PARAMETERS = {"type": "object", "properties": {}}
# Gemini's other settings belong under `generationConfig`, where its SDK puts them too.
GEMINI_TOP_LEVEL = re.compile(
    r"safetySettings|toolConfig|tools|cachedContent|systemInstruction|labels|serviceTier|store|modelArmorConfig"
)


class Api(ABC):
    """Writes one model's requests from stored messages and chat tools, and reads its replies."""

    path: str
    unawaited = frozenset({"stream"})  # settings with which no whole reply would come back

    def __init__(self, config: ModelConfig) -> None:
        self.model, self.params = config.model, config.params
        self.settings = set(config.params)  # under the names by which a server's error may blame them

    @abstractmethod
    def request(self, messages: Sequence[Message], tools: Sequence[Json]) -> Json:
        """Write what `params` may not hold. Raises Unreadable for a part that the API cannot take."""

    @abstractmethod
    def format(self, schema: Json) -> Json:
        """Write the settings that ask for a reply by a JSON schema, or none where `params` set a format."""

    @abstractmethod
    def read(self, reply: Json) -> Said | None:
        """Read a reply, or give None if it is no answer."""

    def body(self, request: Json) -> Json:
        """Add the settings to a request."""
        return {**self.params, **request}


class Chat(Api):
    """OpenAI's chat completions, in which messages are stored."""

    path = CHAT_PATH

    def request(self, messages: Sequence[Message], tools: Sequence[Json]) -> Json:
        written = [_with_json_arguments(message) for message in without_extras(messages)]
        return {"model": self.model, "messages": written, **_listed(tools)}

    def format(self, schema: Json) -> Json:
        wanted = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        return {} if "response_format" in self.params else {"response_format": wanted}

    def read(self, reply: Json) -> Said | None:
        return chat_said(reply)


class Responses(Api):
    """OpenAI's Responses API."""

    path = RESPONSES_PATH
    unawaited = frozenset({"stream", "background"})

    def request(self, messages: Sequence[Message], tools: Sequence[Json]) -> Json:
        items = responses.write(read_messages(messages))
        return {"model": self.model, "input": items, **_listed([flat_tool(tool) for tool in tools])}

    def format(self, schema: Json) -> Json:
        text = as_object(self.params.get("text"))
        wanted = {"type": "json_schema", "name": "reply", "strict": True, "schema": schema}
        return {} if "format" in text else {"text": {**text, "format": wanted}}

    def read(self, reply: Json) -> Said | None:
        if reply.get("status") == "failed" or not isinstance(reply.get("output"), list):
            return None
        turn = responses.read_output(reply["output"])
        return Said(turn, [finish_reason(reply)], stored_message(turn))

    def body(self, request: Json) -> Json:
        return {"store": False, **super().body(request)}


class Anthropic(Api):
    """Anthropic's Messages API."""

    path = "/v1/messages"

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self._prompts_seen: set[int] = set()

    def request(self, messages: Sequence[Message], tools: Sequence[Json]) -> Json:
        written = anthropic.write(read_messages(messages))
        request = {"model": self.model, **written, **_listed([self._tool(tool) for tool in tools])}
        if system := request.get("system"):
            # Writing to the cache costs extra, so only a system prompt that comes again is worth it.
            prompt = hash(repr(system))
            if prompt in self._prompts_seen and not self._is_cached_by_user(request):
                system[-1] = {**system[-1], "cache_control": {"type": "ephemeral"}}
            self._prompts_seen.add(prompt)
        return request

    def format(self, schema: Json) -> Json:
        output = as_object(self.params.get("output_config"))
        wanted = {"type": "json_schema", "schema": schema}
        return {} if "format" in output else {"output_config": {**output, "format": wanted}}

    def read(self, reply: Json) -> Said | None:
        if not isinstance(reply.get("content"), list):
            return None
        return whole_reply({"role": "assistant", "content": reply["content"]}, reply.get("stop_reason"))

    def body(self, request: Json) -> Json:
        return {"max_tokens": ANTHROPIC_MAX_TOKENS, **super().body(request)}

    def _is_cached_by_user(self, request: Json) -> bool:
        blocks = [block for message in request["messages"] for block in message["content"]]
        return any(
            "cache_control" in each
            for each in [self.params, *request["system"], *request.get("tools", ()), *blocks]
        )

    @staticmethod
    def _tool(tool: Json) -> Json:
        if not (function := as_object(tool.get("function"))):
            return tool
        kept = {
            name: value
            for name, value in {**tool, **function}.items()
            if name not in ("type", "function", "parameters")
        }
        return {**kept, "input_schema": function.get("parameters") or NO_PARAMETERS}


class Gemini(Api):
    """Google's Gemini API."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.path = f"/v1beta/{config.model}:generateContent"
        given = _camel(config.params)
        nested = _camel(as_object(given.pop("generationConfig", None)))
        self.params = {name: value for name, value in given.items() if GEMINI_TOP_LEVEL.fullmatch(name)}
        self._generation = {name: value for name, value in given.items() if name not in self.params} | nested
        self.settings |= {*self.params, *self._generation}

    def request(self, messages: Sequence[Message], tools: Sequence[Json]) -> Json:
        functions = [self._function(tool["function"]) for tool in tools if "function" in tool]
        others = [tool for tool in tools if "function" not in tool]
        declared = [{"functionDeclarations": functions}] if functions else []
        return {**gemini.write(read_messages(messages)), **_listed([*declared, *others])}

    def format(self, schema: Json) -> Json:
        if any(re.fullmatch(r"response(MimeType|(Json)?Schema|Format)", name) for name in self._generation):
            return {}
        wanted = {"responseMimeType": "application/json", "responseJsonSchema": schema}
        return {"generationConfig": self._generation | wanted}

    def read(self, reply: Json) -> Said | None:
        if as_object(reply.get("promptFeedback")).get("blockReason"):
            return whole_reply({"role": "assistant", "content": None}, "content_filter")
        if not reply.get("candidates"):
            return None
        return whole_reply(reply, reply["candidates"][0].get("finishReason"))

    def body(self, request: Json) -> Json:
        return {"generationConfig": self._generation, **super().body(request)}

    @staticmethod
    def _function(function: Json) -> Json:
        # Its own `parameters` take only a part of JSON Schema.
        names = {"name": "name", "description": "description", "parameters": "parametersJsonSchema"}
        return {theirs: function[ours] for ours, theirs in names.items() if function.get(ours)}


APIS: dict[str, type[Api]] = {"chat": Chat, "responses": Responses, "anthropic": Anthropic, "gemini": Gemini}


def _listed(tools: Sequence[Json]) -> Json:
    return {"tools": list(tools)} if tools else {}


def _camel(settings: Json) -> Json:
    return {to_camel(name) if "_" in name else name: value for name, value in settings.items()}


def _with_json_arguments(message: Message) -> Message:
    """Some servers refuse a conversation in which their own model wrote arguments that are no JSON object."""

    def mended(call: Any) -> Any:
        match call:
            case {"function": {"name": str(name), "arguments": str(written)} as function}:
                if not isinstance((use := ToolUse.of("", name, written)).arguments, dict):
                    arguments = ToolUse("", name, use.arguments_object).arguments_text
                    return {**call, "function": {**function, "arguments": arguments}}
        return call

    calls = message.get("tool_calls")
    return {**message, "tool_calls": [mended(call) for call in calls]} if isinstance(calls, list) else message
