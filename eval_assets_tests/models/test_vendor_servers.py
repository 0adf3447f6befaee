"""The stand-ins must be understood by the real SDKs, or they could merely agree with our own code."""

import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.vendor_servers import SIGNATURE, AnthropicServer, GeminiServer

REPLY = Reply("One moment.", [{"name": "refund", "arguments": {"order": 7}}], thinking="Hm")


@pytest.mark.parametrize("is_streamed", [False, True])
def test_anthropics_sdk_reads_its_stand_in(is_streamed):
    import anthropic

    request = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    with AnthropicServer(lambda request: REPLY) as server:
        client = anthropic.Anthropic(api_key="made-up", base_url=server.url, _strict_response_validation=True)
        if is_streamed:
            with client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = client.messages.create(**request)
    thought, said, call = message.content
    assert (thought.signature, said.text, call.input) == (SIGNATURE, "One moment.", {"order": 7})
    assert (message.usage.input_tokens, message.usage.output_tokens) == (100, 10)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_googles_sdk_reads_its_stand_in(is_streamed):
    from google import genai

    with GeminiServer(lambda request: REPLY) as server:
        client = genai.Client(vertexai=False, api_key="made-up", http_options={"base_url": server.url})
        if is_streamed:
            chunks = list(client.models.generate_content_stream(model="m", contents="Hi"))
        else:
            chunks = [client.models.generate_content(model="m", contents="Hi")]
    thought, *said, call = (part for chunk in chunks for part in chunk.parts)
    assert (thought.thought, "".join(part.text for part in said)) == (True, "One moment.")
    assert (call.function_call.args, call.thought_signature) == ({"order": 7}, b"signed")
    assert chunks[-1].usage_metadata.prompt_token_count == 100
