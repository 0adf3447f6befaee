import pytest

from eval_assets.core.answers import Passage, ToolCall, Usage
from eval_assets.targets.replies import parse_reply


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("", ""),
        (0, "0"),
        (2.5, "2.5"),
        (False, "false"),
        ({"output": ""}, ""),
        ({"text": "a"}, "a"),
        ({"answer": 7, "debug": "x"}, "7"),
        ({"output": {"city": "北京"}}, '{"city": "北京"}'),
        ({"model": "Focus", "cost": 9000}, '{"model": "Focus", "cost": 9000}'),
        (["a", "b"], '["a", "b"]'),
        ("cut \ud83d", "cut \ufffd"),
        ({"refused": True}, ""),
    ],
)
def test_a_reply_becomes_text(reply, text):
    assert parse_reply(reply).answer.text == text


def test_context_without_a_source_is_numbered():
    reply = {"output": "a", "context": ["one", {"id": 0, "text": "two"}, {"source": "kb/x", "text": "3"}]}
    assert parse_reply(reply).answer.context == (
        Passage("1", "one"),
        Passage("0", "two"),
        Passage("kb/x", "3"),
    )


def test_tool_calls_are_read_in_both_shapes():
    calls = [
        {"name": "find", "arguments": {"id": 1}, "result": "ok"},
        {"id": "c", "type": "function", "function": {"name": "pay", "arguments": '{"to": "\\ud83d"}'}},
        {"function": {"name": "pay", "arguments": "{broken"}},
    ]
    assert parse_reply({"tool_calls": calls}).answer.tool_calls == (
        ToolCall("find", {"id": 1}, "ok"),
        ToolCall("pay", {"to": "\ufffd"}),
        ToolCall("pay", "{broken"),
    )


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 2000, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 1500}},
        {"input_tokens": 2000, "output_tokens": 9, "input_tokens_details": {"cached_tokens": 1500}},
        {
            "input_tokens": 400,
            "output_tokens": 9,
            "cache_read_input_tokens": 1500,
            "cache_creation_input_tokens": 100,
        },
    ],
)
def test_cached_tokens_end_up_inside_the_input(usage):
    completion = parse_reply({"output": "a", "usage": usage, "model": "m", "cost": 0})
    wanted = Usage(2000, 9, 1500, cache_written=usage.get("cache_creation_input_tokens", 0))
    assert (completion.usage, completion.model, completion.cost) == (wanted, "m", 0)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "None"),
        ({"output": None}, "no `output`"),
        ({"response": "a", "context": ["holds the expected answer"]}, "no `output`"),
        ({"output": "a", "context": [3]}, "context"),
        ({"output": "a", "tool_calls": ["find"]}, "tool_calls"),
        ({"output": "a", "messages": [{"kind": "response"}]}, "in `messages`, cannot read .* `kind`"),
        ({"output": "a", "usage": {"tokens": 3}}, "usage"),
        ({"output": "a", "cost": float("nan")}, "cost"),
        ({"output": "a", "refused": "false"}, "refused"),
    ],
)
def test_a_malformed_reply_names_its_fault(reply, cause):
    with pytest.raises(ValueError, match=cause):
        parse_reply(reply)


@pytest.mark.parametrize(
    "passage",
    [
        {"text": "a", "id": "chunk-7", "metadata": {"source": "kb/x"}},
        {"text": "a", "url": "kb/x"},
        {"page_content": "a", "metadata": {"source": "kb/x"}},
    ],
)
def test_a_passages_source_is_found_where_frameworks_put_it(passage):
    assert parse_reply({"output": "a", "context": [passage]}).answer.context == (Passage("kb/x", "a"),)
