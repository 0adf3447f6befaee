import pytest

from eval_assets_tests.support.project import section, verdict

TALK = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": "Refunds?"},
]


def sent(project, prompt, case):
    project.server.reply = lambda request: "ok" if request.model == "bot-1" else verdict(True)
    project.prompt(prompt)
    project.golden([{"expected": "ok", **case}])
    assert project.run()["score"] == 1
    return [(message["role"], message["content"]) for message in project.server.requests[0].messages]


def test_a_prompt_with_the_input_is_the_user_message(project):
    assert sent(project, "{{ tone }}: {{ input }}\n", {"input": "Hi", "vars": {"tone": "Calm"}}) == [
        ("user", "Calm: Hi")
    ]


def test_any_other_prompt_is_the_system_message(project):
    assert sent(project, "Be brief.", {"input": TALK})[:2] == [("system", "Be brief."), ("user", "Hello")]


def test_in_a_conversation_the_prompt_wraps_the_last_user_turn(project):
    assert sent(project, "Q: {{ input }}", {"input": TALK})[1:] == [
        ("assistant", "Hi"),
        ("user", "Q: Refunds?"),
    ]


@pytest.mark.parametrize("text", ["Hi {{ name }}", "a {# x", "{% if", '<b>&"\\n'])
def test_template_syntax_in_a_case_reaches_the_model_and_the_judge_unchanged(project, text):
    assert sent(project, "{{ input }}", {"input": text}) == [("user", text)]
    assert section(project.server.requests[1], "request") == text


@pytest.mark.parametrize("prompt", ["Use {{ context }}", "Be brief.", "{{ input }}"])
def test_retrieved_context_reaches_the_model_and_the_judge(project, prompt):
    project.write("kb/refunds.md", "Refunds take 30 days.")
    project.write("kb/shipping.md", "Shipping is free.")
    project.configure(target={**project.suite["target"], "retrieval": {"index": "kb/", "top_k": 1}})
    sent(project, prompt, {"input": "How long do refunds take?"})
    for request in project.server.requests:
        assert "Refunds take 30 days." in request.text and "Shipping" not in request.text
