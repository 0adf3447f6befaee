import csv
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import permutations
from pathlib import Path

import dagster as dg
import pytest

from eval_assets import Store, add_traffic
from eval_assets.definitions import defs
from eval_assets.defs.traffic_assets import traffic_drop
from eval_assets.feedback import batches
from eval_assets.project.opening import open_project, open_store
from eval_assets.traffic import intake
from eval_assets_tests.support import otlp_requests
from eval_assets_tests.support.servers import running_postgres

TRACE = "ab" * 16
ASKED = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Where is it?"}]
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
FOUND = {"name": "find", "arguments": {"order": 7}, "result": None}


def rows_in(store, suite="support"):
    ids = [each for day in store.traffic.days(suite) for each in store.traffic.ids_on(suite, day)]
    return store.traffic.find(suite, ids)


def stored():
    with open_store() as store:
        return rows_in(store)


def counts(project, *arguments):
    result = project.cli("traffic", "add", *arguments, "--json").json
    return result["added"], result["already_known"], result["set_aside"]


def take_in():
    with open_store() as store:
        return intake.take_in(open_project(), store, "support")


def days_later(monkeypatch, days):
    monkeypatch.setattr(intake, "now", lambda: datetime.now(UTC) + timedelta(days=days))


def attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def span(trace, number, values):
    times = {"startTimeUnixNano": 17 * 10**17 + number * 10, "endTimeUnixNano": 17 * 10**17 + number * 10 + 5}
    item = {"traceId": trace, "spanId": f"{number:016x}", **times, "attributes": attributes(values)}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [item]}]}]}


def chat(trace=TRACE, question="I am ann@example.com"):
    asked = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": question}
    answered = {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "Soon."}
    return span(trace, 2, {"gen_ai.operation.name": "chat", "gen_ai.response.id": trace, **asked, **answered})


def retrieval(trace=TRACE):
    document = {"retrieval.documents.0.document.content": "Write to bob@example.com"}
    return span(trace, 1, {"openinference.span.kind": "RETRIEVER", **document})


def complaint():
    values = {
        "gen_ai.evaluation.name": "user_feedback",
        "gen_ai.evaluation.score.label": "thumbs_down",
        "gen_ai.evaluation.explanation": "Ask cy@example.com",
        "gen_ai.response.id": TRACE,
    }
    record = {"eventName": "gen_ai.evaluation.result", "attributes": attributes(values)}
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}


def test_a_nested_log_and_its_csv_give_the_same_rows(project):
    rows = [
        {
            "req": {"messages": ASKED},
            "reply": "Soon.",
            "docs": ["A", {"id": 4, "content": "B"}],
            "toolCalls": [CALL],
        },
        {"req": {"messages": "Hello"}, "reply": "Hi.", "docs": "[1] Greetings", "toolCalls": None},
        {"req": {"messages": " "}, "reply": "Nothing was asked.", "docs": None, "toolCalls": None},
    ]
    project.write_jsonl("log.jsonl", rows)
    with open("log.csv", "w", newline="") as file:
        cells = [[json.dumps(v) if isinstance(v, list | dict) else v for v in row.values()] for row in rows]
        csv.writer(file, delimiter=";").writerows([list(rows[0]), *cells])
    project.configure(monitor={"columns": {"input": "req.messages", "output": "reply"}})

    mistyped = project.cli("traffic", "add", "log.jsonl", "--column", "context=dogs")
    assert mistyped.code == 2 and 'no column "dogs"' in mistyped.err
    assert counts(project, "log.jsonl", "--column", "context=docs") == (2, 0, 1)
    assert counts(project, "log.csv", "--column", "context=docs") == (0, 2, 1)
    hello, order = sorted(stored(), key=lambda row: row.output)
    assert (order.input, order.tool_calls) == (ASKED, [FOUND])
    assert order.context == [{"source": "1", "text": "A"}, {"source": "4", "text": "B"}]
    assert hello.context == [{"source": "1", "text": "[1] Greetings"}]


REPLY = {"role": "assistant", "content": "Soon."}
CALLING = {"role": "assistant", "content": None, "tool_calls": [CALL]}
WHOLE = [*ASKED, CALLING, {"role": "tool", "tool_call_id": "c1", "content": "sent"}, REPLY]


@pytest.mark.parametrize(
    ("row", "output", "tool_calls"),
    [
        ({"input": {"messages": ASKED}, "output": {"choices": [{"message": REPLY}]}}, "Soon.", []),
        ({"input": ASKED, "output": CALLING}, "", [FOUND]),
        ({"input": WHOLE, "output": "Soon."}, "Soon.", [FOUND | {"result": "sent"}]),
        ({"input": WHOLE, "output": WHOLE}, "Soon.", [FOUND | {"result": "sent"}]),
        (
            {"input": json.dumps(ASKED), "output": "Soon.", "tool_calls": json.dumps([FOUND])},
            "Soon.",
            [FOUND],
        ),
        (
            {"input": ASKED, "output": {"eta": 2}, "tool_calls": "find"},
            '{"eta": 2}',
            [FOUND | {"arguments": {}}],
        ),
    ],
)
def test_requests_and_replies_are_read_as_clients_log_them(row, output, tool_calls):
    store = Store.in_memory()
    add_traffic(store, "support", [row])
    [found] = rows_in(store)
    assert (found.input, found.output, found.tool_calls) == (ASKED, output, tool_calls)


def test_a_growing_log_adds_each_row_once_and_never_half_of_one(project, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 1)
    line = '{"input": "Hi", "output": "Héllo"}\n'.encode()
    Path("log.jsonl").write_bytes(line * 2 + line[:-7])
    assert counts(project, "log.jsonl") == (2, 0, 0)
    assert "line 3 may be half written" in project.cli("traffic", "add", "log.jsonl").out
    Path("log.jsonl").write_bytes(line * 3)
    assert counts(project, "log.jsonl") == (1, 2, 0)

    text = "id,time,input,output\n1,01/02/2025,a,First\n2,13/02/2025,b,Second\n3,14/02/2025,c,Third\n"
    for rest, wanted in (("ond", (2, 0, 0)), ("\n3,", (1, 1, 0)), (",Third", (0, 2, 0)), ("\n", (1, 2, 0))):
        project.write("log.csv", text.rpartition(rest)[0])
        assert counts(project, "log.csv") == wanted, rest
    assert [(row.output, row.time.month) for row in stored()[:3]] == [
        ("First", 2),
        ("Second", 2),
        ("Third", 2),
    ]
    project.write("other.csv", "id,input,output\n1,a,Another\n9,z,New\n")
    assert counts(project, "other.csv") == (1, 0, 1)


def test_no_personal_data_or_secret_reaches_the_store(project):
    project.write(".env", "SHOP_API_KEY=plum4tree9house\n")
    private = "ann@example.com plum4tree9house"
    call = {"name": "mail", "arguments": {"to": private}, "result": [private]}
    row = {
        "id": "ann@example.com",
        "input": private,
        "output": private,
        "context": {"source": private, "text": private},
    }
    named = {"id": "plum4tree9house", "input": "a", "output": {"password": "sesame"}, "model": private}
    project.write_jsonl("log.jsonl", [row | {"tool_calls": [call]}, row | {"time": private}, named])
    project.write_jsonl("traces.json", [chat(question=private), retrieval(), complaint()])
    assert counts(project, "log.jsonl") == (2, 0, 1)
    assert counts(project, "traces.json") == (1, 0, 0)
    project.write_jsonl("events.jsonl", [{"input": private, "comment": private, "output": {"to": private}}])
    assert project.cli("feedback", "add", "events.jsonl", "--json").json["added"] == 1
    saved = b"".join(path.read_bytes() for path in Path(".evals").rglob("*") if path.is_file())
    assert b"[EMAIL] [secret]" in saved
    assert b"@example.com" not in saved and b"plum4tree9house" not in saved and b"sesame" not in saved


def test_a_trace_in_several_files_is_the_same_in_any_order(project):
    for name, request in (("a.json", chat()), ("b.json", retrieval()), ("c.json", complaint())):
        project.write_jsonl(name, [request])
    opened = open_project()
    for order in permutations(["a.json", "b.json", "c.json"]):
        store = Store.in_memory()
        assert sum(intake.add_file(opened, store, "support", Path(name)).added for name in order * 2) == 1
        [row], [event] = rows_in(store), store.feedback.of("support")
        assert (row.id, row.input, row.output) == (TRACE, "I am [EMAIL]", "Soon.")
        assert [passage["text"] for passage in row.context] == ["Write to [EMAIL]"]
        assert (event.input, event.comment, event.time) == (row.input, "Ask [EMAIL]", row.time)
    assert "No input or no output yet in 1 trace" in project.cli("traffic", "add", "b.json").out
    assert counts(project, "a.json", "--from", "otel") == (1, 0, 0)
    assert counts(project, "a.json") == (0, 1, 0)
    shown = "select context != '[]' as has_context from traffic"
    project.write_jsonl("d.json", [json.loads(json.dumps(chat()).replace(TRACE, "f" * 32))])
    project.write_jsonl("e.json", [json.loads(json.dumps(retrieval()).replace(TRACE, "f" * 32))])
    for name, found in (("d.json", {True, False}), ("e.json", {True})):  # a later span changes the view's row
        project.cli("traffic", "add", name)
        assert {row["has_context"] for row in project.sql(shown)} == found


@pytest.fixture
def postgres():
    with running_postgres() as server:
        yield server


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"])
def test_two_writers_with_half_of_each_trace_lose_nothing(project, request, monkeypatch, ledger):
    url = request.getfixturevalue("postgres").new_database() if ledger == "postgres" else ""
    monkeypatch.setattr(intake, "BATCH_STEPS", 2)
    project.configure(monitor={"folder": "drop"})
    traces = [TRACE, *(f"{number:032x}" for number in range(1, 30))]
    project.write_jsonl("drop/a.json", [*map(chat, traces), complaint()])
    project.write_jsonl("drop/b.json", list(map(retrieval, traces)))
    opened = open_project()

    def add(name):
        with closing(Store(".evals", url)) as store:
            return intake.add_file(opened, store, "support", Path(name)).added

    with closing(Store(".evals", url)) as store, ThreadPoolExecutor() as pool:
        assert sum(pool.map(add, ["drop/a.json", "drop/b.json"])) == 30
        assert [len(row.context) for row in rows_in(store)] == [1] * 30
        assert len(store.feedback.of("support")) == 1
        days_later(monkeypatch, 31)
        assert intake.take_in(opened, store, "support").pruned == 30


def test_pruned_traffic_stays_out_though_its_file_stays_and_grows(project, monkeypatch):
    project.configure(monitor={"folder": "drop", "keep_days": 2})
    old = {"id": "1", "input": "Old", "output": "x", "time": "2001-01-01"}
    project.write_jsonl("drop/log.jsonl", [old])
    project.write_jsonl("drop/traces", [chat(), retrieval("cd" * 16)])
    assert (take_in().added, take_in().already_known, len(stored())) == (2, 0, 2)

    days_later(monkeypatch, 3)
    assert project.cli("prune", "--older-than", 90, "--dry-run", "--json").json["traffic"] == 2
    assert "2 rows of traffic" in project.cli("prune", "--older-than", 90).out
    with open_store() as store:
        assert store.traffic.suites() == []
    assert not project.sql("select id from traffic")
    project.write_jsonl("drop/log.jsonl", [old, old | {"input": "New, with an old id"}])
    Path("drop/traces").rename("drop/rotated.json")
    assert take_in().added == 1
    assert [row.input for row in stored()] == ["New, with an old id"]


def test_a_dropped_file_is_read_on_from_where_it_was_unless_its_start_has_changed(project):
    project.configure(monitor={"folder": "drop"})
    rows = [{"id": str(n), "input": "Hi", "output": "x"} for n in range(5)]
    other = json.loads(json.dumps(chat()).replace(TRACE, "f" * 32))
    for log, traces, wanted in (
        (rows[:2], [chat()], (3, 0)),
        (rows[:3], [chat(), other], (2, 0)),
        (rows[::-1], [other, chat(), retrieval()], (2, 5)),
    ):
        project.write_jsonl("drop/log.jsonl", log)
        project.write_jsonl("drop/traces.json", traces)
        found = take_in()
        assert (found.added, found.already_known) == wanted


def test_the_sensor_reads_a_file_that_never_settles_and_outlives_a_bad_one(project, monkeypatch):
    cursor, instance, job = None, dg.DagsterInstance.ephemeral(), defs.resolve_job_def("add_traffic")

    def tick():
        nonlocal cursor
        result = traffic_drop(dg.build_sensor_context(cursor=cursor, instance=instance))
        cursor = result.cursor
        runs = (
            job.execute_in_process(None, instance, run.partition_key) for run in result.run_requests or []
        )
        made = (run.asset_materializations_for_node("traffic")[0].metadata for run in runs)
        return [(each["added"].value, each["set_aside"].value) for each in made]

    project.configure(monitor={"folder": "drop"})
    monkeypatch.setattr("eval_assets.feedback.intake.QUIET_SECONDS", 3600)
    project.write("drop/bad.parquet", "half")
    project.write_jsonl("drop/traces.json", [chat()])
    assert (tick(), tick()) == ([(1, 0)], [])
    project.write_jsonl("drop/traces.json", [chat(), chat("cd" * 16)])
    monkeypatch.setattr("eval_assets.feedback.intake.QUIET_SECONDS", 0)
    assert tick() == [(1, 1)]


def test_traces_that_give_nothing_are_refused(project):
    project.write("t.json", otlp_requests.request(otlp_requests.span(1, {"mystery.prompt": "Hi"})))
    outcome = project.cli("traffic", "add", "t.json")
    assert outcome.code == 2 and "`input.value`" in outcome.err


SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Here."}]}
FIND = {"name": "find", "args": {"order": 7}}
VENDORS = {
    "responses": (
        {"model": "m", "input": "Where is it?"},
        {
            "object": "response",
            "output": [SAID, {"type": "function_call", "call_id": "c", **CALL["function"]}],
        },
    ),
    "gemini": (
        {"contents": [{"role": "user", "parts": [{"text": "Where is it?"}]}]},
        {
            "candidates": [
                {"content": {"role": "model", "parts": [{"text": "Here."}, {"functionCall": FIND}]}}
            ]
        },
    ),
    "anthropic": (
        {"messages": ASKED[1:]},
        {
            "type": "message",
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Here."},
                {"type": "tool_use", "id": "c", "name": "find", "input": {"order": 7}},
            ],
        },
    ),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_vendors_reply_in_a_log_gives_its_text_and_its_calls(vendor):
    store, (asked, reply) = Store.in_memory(), VENDORS[vendor]
    intake.add_traffic(store, "support", [{"input": asked, "output": reply}])
    [row] = rows_in(store)
    assert (row.input, row.output, row.tool_calls) == (ASKED[1:], "Here.", [FOUND])


def observation(name, parent, output):
    fields = {"id": name, "traceId": "t1", "parentObservationId": parent, "startTime": "2026-01-01T12:00:00Z"}
    return fields | {"input": '{"question": "Why?"}' if parent else "Why?", "output": output}


OBSERVATIONS = [observation("step", "root", "continue"), observation("root", None, "Because.")]


def test_a_langfuse_trace_beside_its_observations_is_refused(project):
    project.write(
        "t.json", json.dumps({"trace": {"input": "Why?", "output": "A"}, "observations": OBSERVATIONS})
    )
    outcome = project.cli("traffic", "add", "t.json")
    assert outcome.code == 2 and "`trace` is a row" in outcome.err


def test_langfuse_observations_give_one_row_for_each_trace(project):
    project.write("o.json", json.dumps({"data": OBSERVATIONS, "meta": {"cursor": None}}))
    assert counts(project, "o.json") == (1, 0, 0)
    assert [(row.output, row.time.year) for row in stored()] == [("Because.", 2026)]


@pytest.mark.parametrize(
    "subject", [{"kind": "trace", "id": "t1"}, {"kind": "observation", "id": "step", "traceId": "t1"}]
)
def test_a_langfuse_score_finds_its_trace_through_its_subject(project, subject):
    score = {"id": "s", "name": "helpful", "dataType": "BOOLEAN", "value": False, "subject": subject}
    project.write("o.json", json.dumps({"data": OBSERVATIONS, "meta": {}}))
    project.write("s.json", json.dumps({"data": [score], "meta": {}}))
    added = project.cli(
        "feedback", "add", "o.json", "--from", "langfuse", "--scores", "s.json", "--json"
    ).json
    assert (added["added"], added["unscored"]) == (1, 0)
