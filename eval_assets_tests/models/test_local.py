"""Real Hugging Face models, through the command line."""

import os
import subprocess
import sys

import pytest

from eval_assets.providers.model_files import fetch, find_model
from eval_assets_tests.support.project import cases

T5 = "google/flan-t5-small"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
NLI = "cross-encoder/nli-MiniLM2-L6-H768"
EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2"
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


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", folder := str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", folder)
    return tmp_path / "hub"


def release(cache, name, commit):
    """Point a cached model's main branch at a commit, and give that commit's folder."""
    folder = cache / f"models--{name.replace('/', '--')}"
    (folder / "refs").mkdir(parents=True, exist_ok=True)
    (folder / "refs/main").write_text(commit)
    return folder / "snapshots" / commit


def test_new_weights_behind_a_hub_name_get_new_answers(project, hub_cache):
    save_tiny_model(release(hub_cache, "ours/tiny", "1" * 40), seed=1)
    answer_with(project, "ours/tiny")
    first = project.run()
    save_tiny_model(release(hub_cache, "ours/tiny", "2" * 40), seed=2)
    second = project.run()
    assert second["tuple"]["model"] != first["tuple"]["model"]
    assert by_id(second, "output") != by_id(first, "output")
    answer_with(project, "ours/tiny", revision="1" * 40)
    assert project.run()["run_id"] == first["run_id"]
    command = [sys.executable, "-X", "importtime", "-m", "eval_assets", "run"]
    answer_with(project, "ours/tiny")
    reused = subprocess.run(command, capture_output=True, text=True, check=True)
    assert " eval_assets.providers.local\n" in reused.stderr and " torch\n" not in reused.stderr


def test_a_first_download_keeps_the_version_and_new_weights_embed_again(project, hub_cache):
    project.write("kb/items.md", "We sell items.")
    project.golden(cases(1))
    project.configure(
        target={"model": "bot", "retrieval": {"index": "kb", "embedding": EMBEDDING}}, judge=None
    )
    project.write_jsonl(
        "events.jsonl", [{"id": "e1", "input": "Where is my refund?", "source": "thumbs_down"}]
    )
    assert project.cli("feedback", "add", "events.jsonl").code == 0
    project.start("run").communicate()  # this process may have the model loaded already

    def embedded():
        return project.cli("feedback", "cluster", "--json").json["embedded"]

    first = project.run()
    assert project.sql("select run_id from runs") == [{"run_id": first["run_id"]}]
    assert (embedded(), embedded()) == (2, 0)
    [snapshot] = hub_cache.glob("*/snapshots/*")
    snapshot.rename(release(hub_cache, EMBEDDING, "2" * 40))
    assert project.run()["tuple"]["retrieval"] != first["tuple"]["retrieval"]
    assert embedded() == 2


def test_new_weights_behind_a_judges_name_make_a_new_judge(project, request):
    judge_with(project, NLI, {"one": "Five days."})
    first, weights = project.run(), fetch(find_model(NLI), "config.json")
    snapshot = release(request.getfixturevalue("hub_cache"), NLI, "2" * 40)
    snapshot.parent.mkdir()
    snapshot.symlink_to(weights)
    assert project.run()["tuple"]["judge"] != first["tuple"]["judge"]


def test_the_base_does_not_borrow_a_model_folder_that_the_change_adds(project):
    answer_with(project, "./tuned")
    project.start_from()
    save_tiny_model(project.path / "tuned", seed=1)
    project.commit()
    assert project.gate()["verdict"] != "pass"


def test_ignored_weights_stand_for_the_base_only_if_the_default_branch_was_run_with_them(project):
    project.write(".gitignore", "tuned/\n")
    save_tiny_model(project.path / "tuned", seed=1)
    answer_with(project, "tuned")
    project.start_from()
    project.write("train.py", "SEED = 1")
    project.commit()
    assert project.gate()["verdict"] == "undecided"
    project.switch("main")
    project.run()
    project.switch("change")
    assert project.gate()["verdict"] == "pass"
    save_tiny_model(project.path / "tuned", seed=2)
    gate = project.cli("gate")
    assert gate.code == 4 and "have changed since" in gate.out


def test_an_input_that_the_model_cannot_read_whole_is_an_error_of_its_case_alone(project):
    picture = [
        {"type": "text", "text": "What is this?"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}},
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
