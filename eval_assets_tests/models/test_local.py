"""Real Hugging Face models, through the command line."""

import os

import pytest

T5 = "google/flan-t5-small"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
NLI = "cross-encoder/nli-MiniLM2-L6-H768"
FACTS = [
    {"id": "short", "input": "The door is red. What color is the door?", "expected": "red"},
    {"id": "middle", "input": "Mia moved to Lisbon last spring. Where did Mia move?", "expected": "Lisbon"},
    {
        "id": "long",
        "input": "Our shop sells bread, jam and tea. It is shut on Monday only. On which day is it shut?",
        "expected": "Monday",
    },
]


def answer_with(project, model, rows=FACTS, **settings):
    project.models["bot"] = {"local": model, "params": {"max_tokens": 8}, **settings}
    project.golden(rows)
    project.configure(target={"model": "bot"}, judge=None)


def judge_with(project, model, answers):
    question = {"input": "How long does a refund take?", "expected": "five days"}
    project.golden([{"id": name, **question} for name in answers])
    project.write_jsonl("outputs.jsonl", [{"id": name, "output": text} for name, text in answers.items()])
    project.models["grader"] = {"local": model}
    project.configure(target={"outputs": "outputs.jsonl"}, checks=None, judge={"model": "grader"})


def by_id(run, field):
    return {case["id"]: case[field] for case in run["cases"]}


def save_tiny_model(folder, seed):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({f"w{n}": n for n in range(50)}, unk_token="w1"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, eos_token="w0").save_pretrained(folder)
    torch.manual_seed(seed)
    size = {"vocab_size": 50, "n_positions": 64, "n_embd": 16, "n_layer": 1, "n_head": 1}
    config = GPT2Config(**size, bos_token_id=0, eos_token_id=0, tie_word_embeddings=False)
    GPT2LMHeadModel(config).save_pretrained(folder)


def test_a_local_model_answers_and_reports_its_revision_and_tokens(project):
    answer_with(project, T5)
    assert project.run()["score"] == 1
    rows = project.sql("select reported_model, input_tokens, output_tokens from cases")
    assert len(rows) == 3
    for row in rows:
        name, commit = row["reported_model"].split("@")
        assert (name, len(commit)) == (T5, 40)
        assert row["input_tokens"] > row["output_tokens"] > 0


@pytest.mark.parametrize("model", [T5, CHAT])
def test_batch_size_changes_no_greedy_answer(project, monkeypatch, tmp_path, model):
    answers, batches = [], []
    for size in (1, 8):
        monkeypatch.setenv("EVAL_ASSETS_STORE", str(tmp_path / f"store-{size}"))
        answer_with(project, model, concurrency=size)
        answers.append(by_id(project.run(), "output"))
        batches.append(len(project.sql("select distinct latency from cases")))
    assert batches == [3, 1]
    assert answers[0] == answers[1]
    assert len(set(answers[0].values())) == 3


def test_the_entailment_judge_passes_a_paraphrase_and_fails_a_wrong_answer(project):
    answers = {
        "paraphrase": "It takes 5 days.",
        "bare": "5 days",
        "wrong": "It takes three weeks.",
        "empty": "",
        "past-the-window": "Thanks for writing to us. " * 100 + "The answer is five days.",
    }
    judge_with(project, NLI, answers)
    statuses = {**dict.fromkeys(answers, "pass"), "wrong": "fail", "empty": "fail"}
    assert by_id(project.run(), "status") == statuses


def test_a_model_folder_is_versioned_by_content(project):
    folder = project.path / "tuned"
    save_tiny_model(folder, seed=1)
    answer_with(project, "tuned")
    first = project.run()
    os.utime(folder / "model.safetensors", (0, 0))
    assert project.run()["tuple"] == first["tuple"]
    save_tiny_model(folder, seed=2)
    retrained = project.run()
    assert retrained["tuple"]["model"] != first["tuple"]["model"]
    assert by_id(retrained, "output") != by_id(first, "output")


def test_an_input_that_the_model_cannot_read_whole_is_an_error_of_its_case_alone(project):
    picture = [
        {"type": "text", "text": "What is this?"},
        {"type": "image_url", "image_url": {"url": "data:,"}},
    ]
    unreadable = [
        {"id": "huge", "input": "door " * 3000, "expected": "red"},
        {"id": "picture", "input": [{"role": "user", "content": picture}], "expected": "red"},
    ]
    answer_with(project, T5, [FACTS[0], *unreadable])
    run = project.run()
    assert by_id(run, "status") == {"short": "pass", "huge": "error", "picture": "error"}
    assert "reads at most 2,048" in by_id(run, "reason")["huge"]
    assert "reads only text" in by_id(run, "reason")["picture"]


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("./missing", {}, "neither a folder nor a hub name"),
        ("prompts", {}, "a folder with no config.json"),
        (T5, {"params": {"num_beams": 4}}, "`params.num_beams`"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(project, model, settings, message):
    answer_with(project, model, **settings)
    outcome = project.cli("run")
    assert outcome.code == 2
    assert "evals.yaml, line " in outcome.err
    assert message in " ".join(outcome.err.split())


def test_a_folder_without_its_tokenizer_is_refused(project):
    save_tiny_model(project.path / "tuned", seed=1)
    (project.path / "tuned/tokenizer.json").unlink()
    answer_with(project, "tuned")
    outcome = project.cli("run")
    assert outcome.code == 2
    assert "has no tokenizer" in outcome.err


def test_a_model_of_the_wrong_kind_is_refused(project):
    answer_with(project, NLI)
    as_target = project.cli("run")
    judge_with(project, T5, {"one": "Soon."})
    as_judge = project.cli("run")
    assert (as_target.code, as_judge.code) == (2, 2)
    assert "writes no text" in " ".join(as_target.err.split())
    assert "no entailment label" in " ".join(as_judge.err.split())
