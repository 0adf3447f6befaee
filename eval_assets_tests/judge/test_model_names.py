import pytest

from eval_assets.judge.self_judging import same_family, same_model

SAME = """
gpt-4o openai/gpt-4o azure/GPT-4o openrouter/openai/gpt-4o:free gpt-4o-2024-08-06 chatgpt-4o-latest
gpt-4 gpt-4-0613 gpt4 gpt-4-1106-preview
gpt-3.5-turbo gpt-35-turbo-0125
claude-3-5-sonnet-latest us.anthropic.claude-3-5-sonnet-20241022-v2:0 claude-3.5-sonnet
claude-3-opus claude-3-opus@20240229
claude-sonnet-4-0 claude-4-sonnet claude-sonnet-4-20250514
llama3.3:70b meta-llama/Llama-3.3-70B-Instruct accounts/fireworks/models/llama-v3p3-70b-instruct
llama-3.1-8b Meta-Llama-3.1-8B-Instruct.Q4_K_M.gguf meta.llama3-1-8b-instruct-v1:0 llama3.1:8b-instruct-q8_0
qwen2.5:1.5b Qwen/Qwen2.5-1.5B-Instruct-AWQ qwen2.5-1.5b-chat-fp8
gemini-2.5-flash models/gemini-2.5-flash-preview-05-20
"""
FAMILY = """
gpt-4o gpt-4o-mini ft:gpt-4o-mini-2024-07-18:org::id ft:gpt-4o-mini-2024-07-18:org::other
llama-3.1-8b llama-3.1-70b llama3.1:405b
claude-3-5-sonnet claude-3-5-haiku
gemini-2.5-pro gemini-2.5-flash gemini-2.5-flash-lite
"""
UNRELATED = """
gpt-4.1 gpt-4 gpt-4o llama-3.1-8b
bot-1 bot-2 grader-1 bot-11 bot-1.1 bot-1106 bot-1107
model-a model-b judge-v1 judge-v2 模型甲 模型乙
"""


def pairs(table):
    return [(a, b) for line in table.splitlines() for a in line.split() for b in line.split() if a < b]


@pytest.mark.parametrize(
    ("table", "expected"),
    [(SAME, (True, False)), (FAMILY, (False, True)), (UNRELATED, (False, False))],
    ids=["alias", "family", "unrelated"],
)
def test_aliases_are_one_model_and_sizes_are_one_family(table, expected):
    assert [pair for pair in pairs(table) if (same_model(*pair), same_family(*pair)) != expected] == []
