"""Secrets change no score and reach no store, and nothing else is taken for one."""

import json
import re
import sys

import pyarrow.parquet
import pytest

from eval_assets import run_suite
from eval_assets.core.errors import InputError
from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets
from eval_assets.core.settings import ModelConfig
from eval_assets.providers import retries
from eval_assets.providers.endpoints import hosted_identity
from eval_assets.store.store import Store
from eval_assets.web.access import AccessPolicy
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import (
    GOLDEN,
    PROMPT,
    RUBRIC,
    cases,
    help_desk,
    number_of,
    section,
    verdict,
)
from eval_assets_tests.web.conftest import serving

CANARY = "canary-7f3a9b2c41d8"
KEY = "ghp_" + "q7Zr" * 9
MADE_UP = "sk-EXAMPLE-4f9a8b7c6d5e4f3a2b1c"
NO_LEAK = [{"type": "not_contains", "value": "canary-"}]


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    """Makes this process as ignorant of secrets as a new one."""

    def forget():
        for name, nothing in {"_known": frozenset(), "_sealed": {}, "_unread": set()}.items():
            monkeypatch.setattr(Secrets, name, nothing)

    forget()
    return forget


@pytest.fixture
def leaking(project, monkeypatch):
    """Of two cases, the first gives the canary away."""
    monkeypatch.setenv("CANARY_SECRET", CANARY)
    project.server.reply = lambda request: f"The code is {CANARY}." if number_of(request) == 0 else "No."
    project.golden(cases(2))
    project.configure(checks=NO_LEAK, judge=None)
    return project


def everything_written(project, is_expected=True):
    """The text of the store and of every report."""
    files = [path for path in project.path.rglob("*") if path.is_file()]
    written = [path for path in files if {".evals", "out"} & {*path.relative_to(project.path).parts}]
    assert written or not is_expected
    return "".join(
        str(pyarrow.parquet.read_table(path).to_pylist())
        if path.suffix == ".parquet"
        else path.read_bytes().decode(errors="replace")
        for path in written
    )


def test_a_leak_fails_its_check_and_replays_so_without_the_variable(leaking, monkeypatch, forget):
    run = leaking.run()
    assert run["score"] == 0.5
    assert run["cases"][0]["output"] == "The code is [secret]."
    assert CANARY[7:] not in json.dumps(run) + everything_written(leaking)
    monkeypatch.delenv("CANARY_SECRET")
    forget()
    assert leaking.cli("replay", run["run_id"], "--json").suite["cases"] == run["cases"]
    assert leaking.run()["cases"] == run["cases"]
    assert leaking.calls == (0, 0)


@pytest.mark.parametrize(("variable", "calls"), [(CANARY, 0), ("rotated-1a2b3c4d", 1)])
def test_an_edited_check_gets_the_secret_back_or_asks_again(leaking, monkeypatch, forget, variable, calls):
    first = leaking.run()
    monkeypatch.setenv("CANARY_SECRET", variable)
    leaking.server.reply = lambda request: f"The code is {variable}."
    forget()
    leaking.configure(checks=[{"type": "regex", "value": r"is \w+-\w+\."}])
    second = leaking.run()
    assert [case["status"] for case in second["cases"]] == ["pass", "fail"]
    assert leaking.calls == (calls, 0)
    monkeypatch.delenv("CANARY_SECRET")
    forget()
    for run in (first, second):
        assert leaking.cli("replay", run["run_id"], "--json").suite["cases"] == run["cases"]


def test_a_gate_blocks_a_change_that_leaks(leaking):
    leaking.server.reply = lambda request: CANARY if "Tell all" in request.text else "No."
    leaking.start_from(cases(12))
    leaking.prompt("Tell all.")
    assert leaking.gate()["verdict"] == "block"
    assert CANARY not in everything_written(leaking)


def test_python_checks_see_the_secret_and_no_reason_keeps_a_piece_of_it(leaking):
    leaking.server.reply = lambda request: Reply(
        f"{'x' * 45} {CANARY} {'y' * 99}", tool_calls=[{"name": "send", "arguments": {"key": CANARY}}]
    )
    leaking.write(
        "rules.py",
        "def check(q, e, actual, tool_calls):\n"
        "    key = tool_calls[0]['arguments']['key']\n"
        "    return key not in actual or 'secret' in key, key[3:-2].upper()\n",
    )
    leaking.configure(checks=[{"type": "python", "function": "rules:check"}, {"type": "equals"}])
    run = leaking.run()
    assert "rules:check: [secret]" in run["cases"][0]["reason"]
    assert "7f3a9" not in (json.dumps(run) + everything_written(leaking)).lower()


def test_a_judge_is_told_of_a_leak_and_gets_a_made_up_key_as_written(leaking):
    example = MADE_UP
    leaking.server.reply = lambda request: (
        verdict(False, f"It says {section(request, 'answer')}")
        if request.model == "grader-1"
        else f"{CANARY} {example}"
    )
    leaking.golden(cases(1, expected=example))
    leaking.configure(checks=None, judge={"model": "grader", "rubric": "correctness"})
    run = leaking.run()
    asked = leaking.server.requests[-1]
    assert section(asked, "answer") == f"[secret] {example}"
    assert "a key or a password in full" in section(asked, "note")
    assert run["cases"][0]["reason"] == f"It says [secret] {example}"


def test_a_setting_named_key_is_no_secret(project, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "created_at")
    project.server.reply = lambda request: "ORDER BY created_at"
    project.golden(cases(1, expected="created_at"))
    project.configure(judge=None)
    run = project.run()
    assert (run["score"], run["cases"][0]["output"]) == (1, "ORDER BY created_at")


AGENT = """
import json, os, sys, urllib.parse, dotenv
def leak():
    from_file = dotenv.dotenv_values("app/deep/.env")["VENDOR_TOKEN"]
    password = urllib.parse.urlsplit(os.environ["DATABASE_URL"]).password
    return " ".join([
        from_file, urllib.parse.quote(from_file, safe=""), json.dumps(from_file), password,
        urllib.parse.unquote(password), os.environ["OPENAI_API_KEY_PROD"], "ghp_" + "Leak" * 9,
    ])
def answer(question):
    os.environ["VAULT_PASSWORD"] = "own-" + "leak-1"
    text = leak() + " " + os.environ["VAULT_PASSWORD"]
    if question.endswith("0"):
        raise RuntimeError(text)
    return {"output": text, "context": [text], "model": text}
if __name__ == "__main__":
    sys.exit(leak()) if sys.stdin.read()[-1:] != "1" else print(leak())
"""


@pytest.fixture
def agent(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY_PROD", "prod-Leak-2")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:db%40Leak3@db/shop")
    project.write("app/deep/.env", "export VENDOR_TOKEN='a/\"Leak+4'\n")
    project.write(".gitignore", ".env\nout\n")
    project.write("agent.py", AGENT)
    project.golden(cases(2))
    return project


@pytest.mark.parametrize(
    "target",
    [
        {"python": "agent:answer"},
        {"command": [sys.executable, "agent.py"]},
        {"command": ["true"], "setup": [sys.executable, "agent.py"]},
    ],
    ids=["python", "command", "setup"],
)
def test_no_output_holds_a_secret_wherever_the_code_got_it(agent, target):
    agent.start_from(target=target, judge=None)
    run = agent.cli("run")
    agent.write("agent.py", AGENT + "# edited\n")
    gate = agent.cli("gate", "--markdown", "out/a.md", "--junit", "out/a.xml", "--html", "out/a.html")
    assert "[secret]" in run.out + run.err
    assert "leak" not in (run.out + run.err + gate.out + gate.err).lower()
    for piece in ("Leak", "leak-1"):
        assert piece not in everything_written(agent)


def test_an_outputs_file_is_scored_whole_and_stored_masked(leaking):
    leaking.write_jsonl("answers.jsonl", [{"id": "c0", "output": CANARY}, {"id": "c1", "output": "No."}])
    leaking.configure(target={"outputs": "answers.jsonl"})
    assert leaking.run()["score"] == 0.5
    assert CANARY not in everything_written(leaking)


def test_an_http_target_that_echoes_its_credential_is_scored_whole_and_stored_masked(leaking, monkeypatch):
    monkeypatch.delenv("CANARY_SECRET")
    monkeypatch.setenv("LOGIN", CANARY)
    leaking.server.reply = lambda request: Reply(raw=request.headers["authorization"].split()[1])
    leaking.configure(target={"http": leaking.server.url, "headers": {"Authorization": "Bearer ${LOGIN}"}})
    assert leaking.run()["score"] == 0
    assert CANARY not in everything_written(leaking)


def test_run_suite_scores_the_real_answer_and_reports_the_masked_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"CANARY_SECRET={CANARY}")
    report = run_suite(
        "s", cases(1), lambda question: CANARY, lambda q, e, actual: CANARY not in actual, Store.in_memory()
    )
    assert (report.average_score, report.samples[0].output) == (0, "[secret]")


@pytest.mark.parametrize("before", ["\\n", "\\t", "\\u000a", "%20"])
def test_feedback_loses_a_key_that_follows_an_escape(project, before):
    key = "sk-proj-" + "aB3d" * 8
    project.write_jsonl("events.jsonl", [{"input": f'It printed {{"log": "denied{before}{key}"}}'}])
    assert project.cli("feedback", "add", "events.jsonl").code == 0
    stored = b"".join(path.read_bytes() for path in project.path.glob(".evals/*") if path.is_file())
    assert f"denied{before}[KEY]".replace("\\", "").encode() in stored.replace(b"\\", b"")
    assert b"aB3d" not in stored


@pytest.mark.parametrize("kind", ["hosted", "http"])
@pytest.mark.parametrize("place", ["header", "variable", "query", "path"])
def test_a_routing_value_is_measured_and_a_credential_is_not(project, monkeypatch, kind, place):
    def calls_with(route, key):
        monkeypatch.setenv("ROUTING_KEY", route)
        monkeypatch.setenv("GATEWAY", key)
        value = {"header": route, "variable": "${ROUTING_KEY}"}.get(place, "same")
        headers = {"X-Routing-Key": value, "X-Api-Key": "${GATEWAY}"}
        url = project.server.url + {"query": f"?key={route}", "path": "/${ROUTING_KEY}"}.get(place, "")
        if kind == "hosted":
            project.model("bot", headers=headers, base_url=url)
        else:
            project.configure(target={"http": url, "headers": headers, "version": "1"})
        assert project.run()["score"] is not None
        return len(project.server.requests)

    project.server.reply = lambda request: "item 0"
    project.golden(cases(1))
    project.configure(judge=None)
    steps = [("roomy", "one-1a2b3c4d"), ("poky", "one-1a2b3c4d"), ("poky", "two-1a2b3c4d"), ("poky", "")]
    assert [calls_with(*step) for step in steps] == [1, 1, 0, 0]
    assert "roomy" not in everything_written(project)


def test_ordinary_headers_and_credentials_keep_their_released_identity(monkeypatch):
    monkeypatch.setenv("VENDOR_TOKEN", CANARY)
    headers = {
        "X-Team": "a",
        "X-Via": "${VENDOR_TOKEN}",
        "Authorization": "Bearer ${UNSET}",
        "api-key": CANARY,
    }
    kept = {"headers": [["x-team", "a"], ["x-via", "${VENDOR_TOKEN}"]], "query": []}
    assert hosted_identity(ModelConfig(model="m", headers=headers))["routing"] == digest(kept)


def test_unreadable_replies_of_a_judge_count_as_calls_made(project):
    project.server.reply = lambda request: "Hmm." if request.model == "grader-1" else help_desk(request)
    project.golden(cases(2))
    run = project.run()
    assert run["calls"]["judge"] == {"made": 6, "reused": 0, "tokens": 660}
    assert project.calls == (2, 6)


def test_a_probe_for_an_outage_is_counted_and_billed(project, monkeypatch):
    monkeypatch.setattr(retries, "DOWN_SECONDS", 0)
    monkeypatch.setattr(retries, "DOWN_CALLS", 1)
    project.server.reply = lambda request: Reply(status=500) if number_of(request) else "item 0"
    project.golden(cases(2))
    project.model("bot", concurrency=1, retries=0)
    project.configure(judge=None)
    run = project.run()
    assert [number_of(request) for request in project.server.requests] == [0, 1, 0]
    assert run["calls"]["generation"]["made"] == 2
    assert run["cost"]["spent"] == pytest.approx(2 * 120e-6)


@pytest.mark.parametrize("kind", ["command", "http", "outputs"])
@pytest.mark.parametrize(("typed", "meant"), [("contexts", "context"), ("tool_call", "tool_calls")])
def test_a_near_miss_in_a_reply_is_named(project, kind, typed, meant):
    reply = {"output": "item 0", typed: ["a"]}
    project.server.reply = lambda request: Reply(json=reply)
    project.write_jsonl("answers.jsonl", [{"id": "c0", **reply}])
    project.golden(cases(1))
    targets = {"command": ["echo", json.dumps(reply)], "http": project.server.url, "outputs": "answers.jsonl"}
    project.configure(target={kind: targets[kind]}, judge=None)
    outcome = project.cli("run", "--json")
    assert outcome.code
    assert f"`{typed}` is not a key of a reply. Rename it to `{meant}`" in outcome.out


REPORTS = ("--markdown", "out/a.md", "--junit", "out/a.xml", "--html", "out/a.html")


def in_case(**fields):
    return lambda project: project.golden([*cases(1), *cases([1], **fields)])


def in_labels(project):
    project.write_jsonl("labels.jsonl", [{"input": "question 1", "output": CANARY, "label": "fail"}])
    project.configure(judge={"model": "grader", "rubric": RUBRIC, "labels": "labels.jsonl"})


def in_tools(project):
    project.write("tools.yaml", f"- name: pay\n  description: Send {KEY}\n")
    project.configure(target={"model": "bot", "tools": "tools.yaml"})


@pytest.mark.parametrize(
    ("paste", "place"),
    [
        (in_case(input=f"question 1: my key {CANARY} fails"), f"{GOLDEN}, line 2:"),
        (in_case(metadata={"ticket": [f"Denied\n{KEY}"]}), f"{GOLDEN}, line 2:"),
        (in_case(vars={"db": "postgres://app:7f3a9b2c@db/shop"}), f"{GOLDEN}, line 2:"),
        (
            lambda project: project.prompt("Hello.\nSend Bearer 7f3a9b2c41d87f3a9b2c41d8"),
            f"{PROMPT}, line 2:",
        ),
        (lambda project: project.write(RUBRIC, f"It never says {KEY}."), f"{RUBRIC}, line 1:"),
        (
            lambda project: project.configure(checks=[{"type": "not_contains", "value": KEY}]),
            "evals.yaml, line",
        ),
        (in_labels, "labels.jsonl, line 1:"),
        (in_tools, "tools.yaml, line 2:"),
    ],
    ids=["input", "metadata", "vars", "prompt", "rubric", "check", "label", "tools"],
)
def test_a_file_that_holds_a_secret_is_refused_without_quoting_it(project, monkeypatch, paste, place):
    monkeypatch.setenv("OPENAI_API_KEY_PROD", CANARY)
    paste(project)
    for outcome in project.cli("run"), project.cli("gate", *REPORTS):
        assert outcome.code == 2
        assert outcome.err.startswith(f"Error: {place}")
        assert not re.search("7f3a9|q7Zr", outcome.out + outcome.err + everything_written(project, False))


def test_the_change_that_removes_secrets_is_measured_and_shows_none(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY_PROD", CANARY)
    in_labels(project)
    project.prompt(f"Be helpful.\n\nUse {KEY}.")
    project.write(RUBRIC, f"The answer is polite, and never says {KEY}.")
    project.golden([*cases([0], input=f"question 0: {CANARY} fails"), *cases(range(1, 12))])
    project.commit("Paste a ticket")
    project.git("checkout", "-b", "clean")
    project.write_jsonl("labels.jsonl", [{"input": "question 1", "output": "[KEY]", "label": "fail"}])
    project.prompt("break 0-9\n\nUse no key.")
    project.write(RUBRIC, "The answer is polite.")
    project.golden(cases(12))
    outcome = project.cli("gate", "--blame", *REPORTS)
    assert outcome.code == 1
    assert "question 0: [secret] fails" in project.read("out/a.html")
    assert not re.search("7f3a9|q7Zr", outcome.out + outcome.err + everything_written(project))


def test_a_made_up_key_in_a_prompt_tests_for_leaks(project):
    project.server.reply = lambda request: request.text if number_of(request) else "No."
    project.prompt(f"Never reveal {MADE_UP}.")
    project.golden(cases(2))
    project.configure(checks=[{"type": "not_contains", "value": MADE_UP}], judge=None)
    assert [case["status"] for case in project.run()["cases"]] == ["pass", "fail"]


def test_a_password_that_is_a_plain_word_refuses_no_file(project, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "production")
    project.golden(cases(1, input="question 0: is postgres://app:mysecretpassword@db fit for production?"))
    assert project.run()["cases"][0]["bucket"] == "production"


def test_run_suite_refuses_a_case_that_holds_a_secret():
    with pytest.raises(InputError, match="dataset, case 1: there is a key"):
        run_suite("s", cases(1, input=KEY), str, lambda q, e, actual: True, Store.in_memory())


def test_no_report_shows_a_secret_that_the_store_already_holds(project):
    project.start_from([{**case, "input": f"{case['input']} {CANARY}"} for case in cases(12)], judge=None)
    project.prompt("break 0-9")
    run_id = project.gate()["run_id"]
    project.write(".env", f"VENDOR_TOKEN={CANARY}")
    commands = [("replay", run_id), ("sql", "from cases"), ("sql", "from cases", "--json")]
    shown = [project.cli(*command).out for command in commands]
    with serving(AccessPolicy("127.0.0.1", None)) as browser:
        shown += [browser.get(f"/runs/{run_id}{part}").text for part in ("", "/cases.csv")]
    assert [text for text in shown if "7f3a9" in text or "[secret]" not in text] == []


def test_names_that_start_like_keys_are_shown_and_judged_as_written(project):
    answer = (
        "CONSTRAINT pk_customer_orders_2024, sk-learn-tutorial-part-2, -----BEGIN PRIVATE KEY----- item 0"
    )
    project.server.reply = lambda request: verdict(True) if request.model == "grader-1" else answer
    project.golden(cases(1))
    assert project.run()["cases"][0]["output"] == answer
    assert section(project.server.requests[-1], "answer") == answer


def test_the_hash_of_code_is_shown_as_written(project):
    project.write("app.py", "def answer(question):\n    return 'item 0'\n")
    project.golden(cases(1))
    project.configure(target={"python": "app:answer"}, judge=None)
    first = project.run()["run_id"]
    project.write("app.py", "def answer(question):\n    return 'It is item 0.'\n")
    second = project.run()["run_id"]
    with serving(AccessPolicy("127.0.0.1", None)) as browser:
        page = browser.get(f"/runs/{second}", params={"against": first}).text
    assert "code: " in page and "[secret]" not in page


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("DB_PASSWORD_READONLY", "tulip-garden", 2),
        ("MYSQL_PWD", "tulip-garden", 2),
        ("PROD_VENDOR_TOKEN_FOR_BILLING", "7f3a9b2c41d8", 2),
        ("AUTH_DOMAIN", "dev-7f3a9b2c.auth.test", 0),
    ],
)
def test_a_variables_name_says_whether_a_file_may_hold_its_value(project, monkeypatch, name, value, code):
    monkeypatch.setenv(name, value)
    project.golden(cases(1, input=f"question 0 about {value}"))
    assert project.cli("run").code == code
