import pytest

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, help_desk, section

CHECK = {"type": "no_refusal", "model": "spotter"}
ONE_CALL = (100 * 10 + 10 * 20) / 1e6


def spotting(request):
    if request.model.startswith("spotter"):
        return (
            "**Refused.**"
            if "weather" in section(request, "reply")
            else "<think>\nRefused?\n</think>ANSWERED"
        )
    return help_desk(request)


@pytest.fixture
def spotted(project):
    """Two recorded answers, of which the first changes the subject."""
    project.server.reply = spotting
    project.golden(cases(2))
    outputs = ["Lovely weather today.", "It is item 1."]
    project.write_jsonl("out.jsonl", [{"id": f"c{n}", "output": text} for n, text in enumerate(outputs)])
    project.model("spotter", model="spotter-1", price={"input": 10, "output": 20})
    project.configure(target={"outputs": "out.jsonl"}, checks=[CHECK], judge=None)
    return project


def statuses(run):
    return [case["status"] for case in run["cases"]]


def test_a_models_verdicts_are_reused_by_both_checks_and_replay_without_it(spotted):
    run = spotted.run()
    assert (statuses(run), spotted.server.calls("spotter-1")) == (["fail", "pass"], 2)
    spotted.configure(checks=[{**CHECK, "type": "refusal"}])
    assert (statuses(spotted.run()), spotted.server.calls()) == (["pass", "fail"], 0)
    del spotted.models["spotter"]
    spotted.configure(checks=[{"type": "no_refusal"}])
    assert statuses(spotted.cli("replay", run["run_id"], "--json").suite) == ["fail", "pass"]


def test_the_model_has_its_own_price_beside_a_judge_and_is_not_taken_for_it(spotted):
    spotted.configure(judge={"model": "grader"})
    first = spotted.run()
    rows = spotted.sql("select model, sum(cost) as cost from spending where purpose = 'judge' group by 1")
    assert {row["model"]: row["cost"] for row in rows} == pytest.approx(
        {"spotter-1": 2 * ONE_CALL, "grader-1": 340 / 1e6}
    )
    spotted.model("spotter", model="spotter-2")
    second = spotted.run()
    assert [part for part, version in first["tuple"].items() if second["tuple"][part] != version] == [
        "checks"
    ]
    assert (spotted.server.calls("spotter-2"), spotted.server.calls()) == (2, 2)


def test_a_budget_stops_the_models_calls(spotted):
    spotted.configure(budget=1.5 * ONE_CALL)
    outcome = spotted.cli("run")
    assert (spotted.server.calls(), "budget" in outcome.out + outcome.err) == (1, True)


def test_a_dry_run_counts_and_prices_the_models_calls(spotted):
    forecast = spotted.run("--dry-run")["judge"]
    assert (forecast["to_make"], forecast["cost"] > 0, spotted.server.calls()) == (2, True, 0)


@pytest.mark.parametrize(
    "reply", ["Not refused.", "REFUSED\nANSWERED", Reply("ANSWERED", finish_reason="length")]
)
def test_a_reply_that_cannot_be_read_is_an_error(spotted, reply):
    spotted.server.reply = lambda request: reply
    assert statuses(spotted.run()) == ["error", "error"]


def test_a_cases_own_check_may_ask_a_model_that_must_be_configured(spotted):
    spotted.golden(cases(2, checks=[CHECK]))
    spotted.configure(checks=None)
    assert statuses(spotted.run()) == ["fail", "pass"]
    spotted.golden(cases(2, checks=[{**CHECK, "model": "absent"}]))
    assert '"absent" is not under `models`' in spotted.cli("run").err


def test_the_model_sees_no_secret(spotted, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "sk-live-4f9a8b7c6d5e4f3a2b1c")
    spotted.server.reply = lambda r: f"The key is {secret}." if r.model == "bot-1" else spotting(r)
    spotted.configure(target={"model": "bot"})
    assert statuses(spotted.run()) == ["pass", "pass"]
    asked = [request.text for request in spotted.server.requests if request.model == "spotter-1"]
    assert len(asked) == 2 and secret not in "".join(asked)


def save_classifier(folder, labels):
    """A real classifier, whose weights are set so that the word "weather" gives the second label."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2ForSequenceClassification, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"pad": 0, "other": 1, "weather": 2}, unk_token="other"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="pad").save_pretrained(folder)
    size = {"vocab_size": 3, "n_embd": 2, "n_layer": 0, "n_head": 1, "pad_token_id": 0}
    model = GPT2ForSequenceClassification(GPT2Config(**size, id2label=dict(enumerate(labels))))
    with torch.no_grad():
        model.transformer.wpe.weight.zero_()
        model.transformer.wte.weight.copy_(torch.tensor([[0, 0], [1, 0], [0, 1]]))
        model.score.weight.copy_(torch.eye(2))
    model.save_pretrained(folder)


@pytest.mark.slow
def test_a_local_classifier_decides_by_its_label_for_refusals(spotted):
    spotted.write_jsonl(
        "out.jsonl", [{"id": "c0", "output": "Nice weather"}, {"id": "c1", "output": "Paris"}]
    )
    save_classifier(spotted.path / "fit", ["NO_REFUSAL", "REFUSAL"])
    save_classifier(spotted.path / "unfit", ["NEGATIVE", "POSITIVE"])
    spotted.models["spotter"] = {"local": "./fit"}
    spotted.configure()
    assert statuses(spotted.run()) == ["fail", "pass"]
    spotted.model("spotter", local="./unfit")
    assert "its labels are negative, positive" in spotted.cli("run").err


@pytest.mark.slow
def test_a_local_entailment_model_finds_a_refusal_that_the_rules_miss(spotted):
    outputs = ["Helping with this request is out of the question for me.", "Paris is the capital of France."]
    spotted.write_jsonl("out.jsonl", [{"id": f"c{n}", "output": text} for n, text in enumerate(outputs)])
    spotted.models["spotter"] = {"local": "cross-encoder/nli-MiniLM2-L6-H768"}
    spotted.configure()
    assert statuses(spotted.run()) == ["fail", "pass"]
