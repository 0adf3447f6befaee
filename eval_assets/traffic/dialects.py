"""The attributes of SDKs that have names of their own, under the names of the common conventions."""

from typing import Any

from eval_assets.traffic.messages import first, parsed

PREFIXES = ("ai.", "langfuse.", "langsmith.span.kind", "final_result")

# Each common name, with the names that stand for it. The first that is set counts.
_NAMES = {
    "input.value": ("langfuse.observation.input", "ai.prompt.messages", "ai.prompt", "ai.toolCall.args"),
    "output.value": ("langfuse.observation.output", "ai.toolCall.result"),
    "llm.model_name": ("langfuse.observation.model.name", "ai.response.model", "ai.model.id"),
    "gen_ai.response.id": ("ai.response.id",),
    "tool.name": ("ai.toolCall.name",),
    "tool.id": ("ai.toolCall.id",),
}


def in_common_terms(given: dict[str, Any]) -> dict[str, Any]:
    """Add what the Vercel AI SDK, Langfuse, LangSmith or pydantic-ai says of a span."""
    if not any(name.startswith(PREFIXES) for name in given):
        return given
    common = {name: first(given, *others) for name, others in _NAMES.items()}
    # These are the model's words, even where they are JSON.
    text = first(given, "ai.response.object", "ai.response.text", "final_result")
    calls = [{**call, "type": "tool-call"} for call in parsed(given.get("ai.response.toolCalls")) or ()]
    if text or calls:
        parts = [{"type": "text", "content": text}, *calls]
        common["gen_ai.output.messages"] = [{"role": "assistant", "parts": parts}]
    if given.get("langfuse.observation.level") == "ERROR":
        common["error.type"] = "error"
    common["span.kind"] = _kind(given)
    attributes = {name: value for name, value in common.items() if value is not None} | given
    for side, name in (("input", "gen_ai.prompt"), ("output", "gen_ai.completion")):
        if "langsmith.span.kind" in given and name in given:  # all that any kind of run took or returned
            attributes[f"{side}.value"] = attributes.pop(name)
        if common["span.kind"] in (None, "chain") and (stated := given.get(f"langfuse.trace.{side}")):
            attributes[f"{side}.value"] = stated
    return attributes


def _kind(given: dict[str, Any]) -> str | None:
    match str(given.get("ai.operationId")).split("."):
        case ["ai", "toolCall"]:
            return "tool"
        case ["ai", _, "doGenerate" | "doStream"]:
            return "llm"
        case ["ai", "generateText" | "streamText" | "generateObject" | "streamObject"]:
            return "chain"
    if "ai.prompt.messages" in given:
        return "llm"
    kind = given.get("langfuse.observation.type", "span" if "final_result" in given else "")
    return {"generation": "llm", "span": "chain"}.get(kind, kind) or None
