import itertools
import shutil

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import GOLDEN, RUBRIC, cases, help_desk, number_of, verdict


def test_a_run_pays_only_for_what_changed(project):
    project.golden(cases(200))
    project.prompt("break 0-60")
    first = project.run()
    assert project.calls == (200, 140)
    assert (first["score"], first["counts"]) == (
        0.7,
        {"total": 200, "passed": 140, "failed": 60, "errors": 0},
    )

    again = project.run()
    assert project.calls == (0, 0)
    assert (again["run_id"], again["cost"]) == (first["run_id"], {"spent": 0, "full": first["cost"]["spent"]})

    project.write(RUBRIC, "The answer is courteous.")
    regraded = project.run()
    assert project.calls == (0, 140)
    assert {part for part in first["tuple"] if first["tuple"][part] != regraded["tuple"][part]} == {"rubric"}

    project.golden(cases(210))
    grown = project.run()
    assert project.calls == (10, 10)

    project.model("bot", concurrency=3, timeout=5, price={"input": 9, "output": 9})
    assert project.run()["run_id"] == grown["run_id"]
    assert project.calls == (0, 0)


def test_an_answer_that_a_new_prompt_leaves_unchanged_is_not_judged_again(project):
    project.run()
    project.prompt("insult 0-3")
    assert project.run()["score"] == 0.85
    assert project.calls == (20, 3)


def test_another_model_or_other_parameters_are_called(project):
    project.run()
    project.model("bot", model="bot-2")
    project.run()
    assert project.server.calls("bot-2") == 20
    project.model("bot", params={"temperature": 0})
    project.run()
    assert project.calls == (20, 0)
    assert project.server.requests[0].body.keys() == {"model", "messages", "temperature"}


def test_reordering_the_golden_set_makes_no_new_run(project):
    first = project.run()
    project.golden(cases(20)[::-1])
    reordered = project.run()
    assert (reordered["run_id"], project.calls) == (first["run_id"], (0, 0))
    assert reordered["cases"] == first["cases"][::-1]


def test_two_cases_with_one_input_share_one_call(project):
    project.golden([{**cases(1)[0], "id": name} for name in "ab"])
    assert project.run()["counts"]["passed"] == 2
    assert project.calls == (1, 1)


def test_fresh_adds_a_sample_and_says_how_far_it_moved(project):
    first = project.run()
    project.server.reply = lambda r: "No idea." if r.model == "bot-1" and number_of(r) < 2 else help_desk(r)
    fresh = project.run("--fresh")
    assert project.calls == (20, 18)
    assert fresh["moved"]["previous_run_id"] == first["run_id"]
    assert (round(fresh["moved"]["delta"], 6), fresh["moved"]["answers_changed"]) == (-0.1, 2)

    assert project.run()["run_id"] == fresh["run_id"]
    assert project.calls == (0, 0)
    assert project.cli("replay", first["run_id"], "--json").suite["score"] == 1
    project.write(RUBRIC, "Another rubric.")
    assert project.run()["score"] == 0.9
    assert project.calls == (0, 18)


def test_replay_needs_no_model_and_no_checkout(project, tmp_path, monkeypatch):
    project.write("kb/items.md", "Every question is about an item.")
    project.write("rules.py", "def short(input, expected, actual):\n    return len(actual) < 15\n")
    project.prompt("break 0-2 insult 2-4")
    project.configure(
        target={**project.suite["target"], "retrieval": {"index": "kb"}},
        checks=[{"type": "contains"}, {"type": "python", "function": "rules:short"}],
    )
    made = project.run()
    assert made["score"] == 0.8
    project.server.stop()
    shutil.move(project.path / ".evals", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project.path)
    monkeypatch.setenv("EVAL_ASSETS_STORE", str(tmp_path / "moved"))

    replayed = project.cli("replay", made["run_id"], "--json").suite
    assert replayed["cost"] == {"spent": 0, "full": made["cost"]["full"]}
    assert {**replayed, "cost": 0, "calls": 0} == {**made, "cost": 0, "calls": 0}


def test_a_failure_is_not_recorded_so_only_its_case_is_asked_again(project):
    def too_long(request):
        failing = request.model == "bot-1" and number_of(request) == 7
        return Reply(status=400, error="The context is too long.") if failing else help_desk(request)

    project.server.reply = too_long
    outcome = project.cli("run", "--json")
    assert (outcome.code, outcome.suite["score"], outcome.suite["score_range"]) == (4, None, [0.95, 1])
    replayed = project.cli("replay", outcome.suite["run_id"], "--json")
    assert (replayed.code, replayed.suite["cases"]) == (4, outcome.suite["cases"])

    project.server.reply = help_desk
    assert project.run()["score"] == 1
    assert project.calls == (1, 1)
    assert project.sql("select score, errors from runs") == [{"score": 1, "errors": 0}]


def test_a_spent_quota_stops_the_run_and_keeps_what_it_has(project):
    answered = itertools.count()
    spent = Reply(status=429, error={"type": "insufficient_quota", "message": "No quota left."})
    project.model("bot", concurrency=1)
    project.configure(judge=None)
    project.server.reply = lambda request: help_desk(request) if next(answered) < 8 else spent
    outcome = project.cli("run", "--json")
    assert (outcome.code, outcome.suite["counts"]["passed"], project.calls) == (4, 8, (9, 0))
    assert "quota" in outcome.suite["stopped"]

    project.server.reply = help_desk
    assert project.run()["score"] == 1
    assert project.calls == (12, 0)


def test_cached_tokens_are_priced_apart_and_running_again_rewrites_no_spending(project):
    usage = {
        "prompt_tokens": 2000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 1500},
    }
    project.server.reply = lambda request: Reply("item 0", usage=usage)
    project.golden(cases(1))
    project.configure(judge=None)
    project.model("bot", price={"input": 2, "cached_input": 1, "output": 10})
    assert project.run()["cost"] == {"spent": 0.0035, "full": 0.0035}
    project.run()
    assert project.sql("select spent from runs") == [{"spent": 0.0035}]


def test_an_unknown_price_is_not_zero(project):
    project.model("bot", price=None)
    assert project.run()["cost"] == {"spent": None, "full": None}


def test_an_http_target_is_reused_only_under_a_version(project):
    project.server.reply = lambda r: verdict(True) if r.model else Reply(json={"output": "item 0"})
    project.golden(cases(1))
    project.configure(target={"http": f"{project.server.url}/answer"})
    assert project.run()["run_id"] != project.run()["run_id"]
    assert project.calls == (1, 1)

    project.configure(target={"http": f"{project.server.url}/answer", "version": 7})
    assert project.run()["run_id"] == project.run()["run_id"]
    assert project.calls == (0, 0)


def test_a_python_target_is_run_again_for_an_edit_of_code_but_not_of_the_yardstick(project):
    project.write(
        "agent.py", "import words\ndef answer(text):\n    return text.replace('question', words.NOUN)\n"
    )
    project.write("words.py", "NOUN = 'item'\n")
    project.configure(target={"python": "agent:answer"})
    assert project.run()["score"] == 1

    project.write(RUBRIC, "Another rubric.")
    project.write(GOLDEN, project.read(GOLDEN) + '{"input": "question 99", "expected": "item 99"}\n')
    assert project.run()["calls"]["generation"]["made"] == 1

    project.write("words.py", "NOUN = 'task'\n")
    assert project.run()["score"] == 0
