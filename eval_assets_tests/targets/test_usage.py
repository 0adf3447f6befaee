from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, number_of

REASONED = [  # each is 100 tokens in and 510 out
    {"prompt_tokens": 100, "completion_tokens": 10, "reasoning_tokens": 500, "total_tokens": 610},
    {"prompt_tokens": 100, "completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 500}},
    {"input_tokens": 100, "output_tokens": 510, "output_tokens_details": {"reasoning_tokens": 500}},
    {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 500},
    {"prompt_token_count": 100, "thoughts_token_count": 510, "total_token_count": 610},
    {"prompt_eval_count": 100, "eval_count": 510},
    {"billed_units": {"input_tokens": 100, "output_tokens": 510}},
]
CACHED = [  # the same, with 60 read from a cache
    {
        "input_tokens": 30,
        "output_tokens": 510,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 10,
    },
    {"inputTokens": 40, "outputTokens": 510, "cacheReadInputTokens": 60, "totalTokens": 610},
    {"input_tokens": 100, "output_tokens": 510, "input_token_details": {"cache_read": 60}},
    {"prompt_tokens": 100, "completion_tokens": 510, "prompt_cache_hit_tokens": 60},
    {"promptTokenCount": 100, "candidatesTokenCount": 510, "cachedContentTokenCount": 60},
]
UNKNOWN = [{"input_tokens": None, "output_tokens": 10}, {"input_tokens": 9}, {"total_tokens": 610}]


def test_every_vendors_tokens_cost_the_same_from_code_a_service_and_a_hosted_model(project):
    model, usages = "gpt-4o-mini-2024-07-18", [*REASONED, *CACHED, *UNKNOWN]
    replies = {f"c{n}": {"output": "a", "model": model, "usage": usage} for n, usage in enumerate(usages)}

    def serve(request):
        if "id" in request.body:
            return Reply(json=replies[request.body["id"]])
        return Reply(json={"choices": [{"message": {"content": "a"}}], **replies[f"c{number_of(request)}"]})

    project.server.reply = serve
    project.write("bot.py", f"def answer(input, id): return {replies!r}[id]")
    project.model("listed", model=model)
    project.golden(cases(len(usages)))
    full, cached = round((100 * 0.15 + 510 * 0.6) / 1e6, 9), round((70 * 0.15 + 510 * 0.6) / 1e6, 9)
    wanted = [(100, 510, full)] * len(REASONED) + [(100, 510, cached)] * len(CACHED) + [(None,) * 3] * 3
    for target in ({"python": "bot:answer"}, {"http": project.server.url}, {"model": "listed"}):
        project.configure(judge=None, target=target)
        run = project.run()
        rows = project.sql(
            "select input_tokens, output_tokens, round(cost, 9) from cases "
            f"where run_id = '{run['run_id']}' order by case_id[2:]::int"
        )
        assert [tuple(row.values()) for row in rows] == wanted
        assert run["calls"]["generation"]["tokens"] == 610 * 12 and run["cost"]["full"] is None
