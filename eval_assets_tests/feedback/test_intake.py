import json
import os
from datetime import UTC, datetime

import dagster as dg
import pandas as pd
import pytest

from eval_assets import Store, add_feedback
from eval_assets.definitions import defs
from eval_assets.defs.feedback_assets import feedback_drop


def queued(project):
    store = Store(project.path / ".evals")
    events = {event.id: event for event in store.feedback.of("support")}
    store.close()
    return events


def add(project, rows, *options):
    project.write_jsonl("events.jsonl", rows)
    return project.cli("feedback", "add", "events.jsonl", "--json", *options).json


def counts(result):
    return result["added"], result["already_known"], result["set_aside"]


def test_equal_rows_each_count_and_adding_them_again_adds_nothing(project):
    (project.path / "golden/support.jsonl").unlink()
    rows = [{"input": "Where is it?"}] * 3 + [
        {"id": "007", "input": "Hi", "time": "2025-03-31T10:00:00.123Z"}
    ]
    assert counts(add(project, rows)) == (4, 0, 0)
    assert counts(add(project, rows[::-1])) == (0, 4, 0)
    assert queued(project)["007"].source == "thumbs_down"


def test_every_format_gives_the_same_events(project):
    chat = [{"role": "user", "content": "Hi"}]
    table = pd.DataFrame({"Chat": [chat], "source": ["Thumbs-Down"], "time": [pd.Timestamp("2025-03-31")]})
    table.to_parquet("a.parquet")
    table.to_json("a.json", orient="records", date_format="iso")
    table.assign(Chat=json.dumps(chat)).to_csv("a.csv", sep=";")
    results = [
        counts(project.cli("feedback", "add", name, "--column", "input=chat", "--json").json)
        for name in ("a.parquet", "a.json", "a.csv")
    ]
    assert results == [(1, 0, 0), (0, 1, 0), (0, 1, 0)]
    assert [event.input for event in queued(project).values()] == [chat]


def test_bad_rows_and_taken_ids_are_set_aside_and_listed_once(project):
    rows = [{"id": 1, "input": "a"}, {"id": 1, "input": "b"}, {"output": "c"}, {"input": "d", "source": "x"}]
    assert counts(add(project, rows)) == (1, 0, 3)
    assert counts(add(project, rows)) == (0, 1, 3)
    listed = project.cli("feedback", "set-aside", "--json").json["set_aside"]
    reasons = {row["place"]: row["reason"] for row in listed}
    assert len(listed) == 3
    assert "different event" in reasons["events.jsonl, line 2"]


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "question,reply\na,b\n"), ("a.jsonl", '{"question": "a"}')]
)
def test_a_file_with_no_input_column_names_its_columns_and_the_cure(project, name, text):
    project.write(name, text)
    outcome = project.cli("feedback", "add", name)
    assert outcome.code == 2
    assert "question" in outcome.err and "--column input=NAME" in outcome.err


def test_no_personal_data_reaches_the_ledger_or_the_screen(project):
    text = "ORD-123456 zelda@example.com 415-555-2671 4111111111111111 sk-" + "a1B2c3D4" * 4
    pay = {"name": "pay", "arguments": json.dumps({"card": 4111111111111111, "api_key": "a1B2c3D4"})}
    call = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": pay}]}
    rows = [
        {"id": "zelda@example.com", "input": text, "output": text, "comment": text, "name": "zelda"},
        {"input": [call, {"role": "user", "content": text}]},
        {"input": "a", "time": text},
        {"input": "a", "source": text},
        {"input": [{"role": text, "content": "a"}]},
    ]
    project.write("a.jsonl", "\n".join(map(json.dumps, rows)) + '\n{"input": my card 4111111111111111}')
    outcome = project.cli("feedback", "add", "a.jsonl", "--json")
    assert counts(outcome.json) == (2, 0, 4)
    files = [path for path in (project.path / ".evals").rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files) + outcome.out.encode()
    assert b"ORD-123456" in stored
    assert [part for part in (b"zelda", b"555-2671", b"41111111", b"a1B2c3D4") if part in stored] == []


def test_a_secret_that_looks_partly_like_personal_data_is_masked_whole(project):
    project.write(".env", f"DB_PASSWORD={(secret := 'Kq7@ex.io!Zr92xW')}\n")
    text = f"It said {secret} to me."
    project.write_jsonl("a.jsonl", [{"input": text, "output": {"said": text}, "comment": text}])
    project.cli("feedback", "add", "a.jsonl")
    [event] = queued(project).values()
    assert event.input == event.comment == json.loads(event.output)["said"] == "It said [secret] to me."


def test_times_are_read_as_people_spell_them():
    store, time = Store.in_memory(), datetime(2025, 3, 4, 14, tzinfo=UTC)
    spellings = [
        time,
        time.timestamp(),
        int(time.timestamp()) * 1000,
        "2025-03-04T16:00+02:00",
        "04/03/2025 14:00",
    ]
    spellings += ["March 4, 2025 9:00 AM EST", "Tue Mar 04 2025 15:00:00 GMT+0100 (CET)", "2025/03/04 14:00"]
    rows = [{"input": "a", "time": spelling} for spelling in spellings]
    add_feedback(store, "s", [*rows, {"input": "b", "time": "31/03/2025"}])
    assert [event.time for event in store.feedback.of("s") if event.input == "a"] == [time] * len(rows)


def test_a_date_that_nothing_settles_is_set_aside_with_the_cause(project):
    result = add(
        project, [{"input": "a", "time": "04/03/2025"}, {"input": "b", "time": "May"}, {"input": "c"}]
    )
    assert counts(result) == (1, 0, 2)
    assert "day or the month first" in result["reasons"][0]["reason"]


def test_a_sample_is_proportional_seeded_and_blind_to_order(project):
    plans = ["free"] * 150 + ["pro"] * 49 + ["rare"]
    rows = [{"input": f"q{n} a@example.com", "plan": plan, "source": "web"} for n, plan in enumerate(plans)]

    def draw(log, seed):
        project.write_jsonl("log.jsonl", log)
        return project.cli(
            "golden", "sample", "log.jsonl", "--count", 21, "--seed", seed, "--by", "plan", "--json"
        ).json

    first = draw(rows, 1)
    assert {row["name"]: row["sampled"] for row in first["strata"]} == {"free": 15, "pro": 5, "rare": 1}
    assert counts(draw(rows[::-1], 1)) == (0, 21, 0)
    assert draw(rows, 2)["added"] > 10
    assert {(event.source, event.input[-7:]) for event in queued(project).values()} == {
        ("traffic", "[EMAIL]")
    }


def test_a_sample_covers_each_length_by_default(project):
    project.write_jsonl("log.jsonl", [{"input": f"q{n}"} for n in range(99)] + [{"input": "long " * 300}])
    assert project.cli("golden", "sample", "log.jsonl", "--count", 1).code == 2
    assert project.cli("golden", "sample", "log.jsonl", "--count", 2).code == 0
    assert "long " * 300 in [event.input for event in queued(project).values()]


def test_a_sample_refuses_a_typed_column_that_the_log_lacks(project):
    project.write_jsonl("log.jsonl", [{"input": "q", "reply": "a"}])
    refused = project.cli("golden", "sample", "log.jsonl", "--column", "output=replies")
    assert refused.code == 2 and 'no column "replies"' in refused.err


def test_only_langfuse_traces_with_a_complaint_are_added(project):
    traces = [{"id": f"t{n}", "input": {"args": [f"q{n}"], "kwargs": {}}, "scores": ["s"]} for n in range(5)]
    scores = [
        {"traceId": "t0", "name": "helpful", "value": 0, "stringValue": "False", "comment": "Wrong"},
        {"traceId": "t1", "name": "stars", "value": 2},
        {"traceId": "t2", "name": "tone", "value": 0, "stringValue": "friendly"},
        {"traceId": "t3", "name": "toxicity", "value": 0.1},
    ]
    project.write("traces.json", json.dumps({"data": traces, "meta": {"page": 1}}))
    project.write("scores.json", json.dumps({"data": scores, "meta": {"page": 1}}))
    command = ["feedback", "add", "traces.json", "--from", "langfuse", "--json"]
    assert "--scores" in project.cli(*command).err
    result = project.cli(*command, "--scores", "scores.json").json
    assert (result["added"], result["no_complaint"], result["unscored"]) == (1, 3, 1)
    project.cli(*command, "--scores", "scores.json", "--below", "stars=3")
    assert [(event.input, event.comment) for event in queued(project).values()] == [
        ("q0", "helpful = 0: Wrong"),
        ("q1", "stars = 2"),
    ]


def test_a_langfuse_score_from_a_spreadsheet_is_read_or_its_trace_is_set_aside(project):
    values = ["0,25", "0,125", "0,75", "#DIV/0!", "", "1,250"]
    project.write_jsonl("traces.jsonl", [{"id": f"t{n}", "input": f"q{n}"} for n in range(len(values))])
    rows = (f"t{n};helpful ;{value};NUMERIC\n" for n, value in enumerate(values))
    project.write("scores.csv", "traceId;name;value;dataType\n" + "".join(rows))
    options = ["--from", "langfuse", "--scores", "scores.csv", "--below", "helpful=0.5", "--json"]
    result = project.cli("feedback", "add", "traces.jsonl", *options).json
    assert (counts(result), result["no_complaint"]) == ((2, 0, 3), 1)
    assert [event.comment for event in queued(project).values()] == ["helpful = 0.25", "helpful = 0.125"]


def test_the_sensor_adds_each_settled_file_once_and_outlives_a_bad_one(project):
    cursor, instance, job = None, dg.DagsterInstance.ephemeral(), defs.resolve_job_def("add_feedback_file")

    def tick():
        nonlocal cursor
        result = feedback_drop(dg.build_sensor_context(cursor=cursor, instance=instance))
        cursor = result.cursor
        runs = result.run_requests or []
        return [
            job.execute_in_process(run.run_config, instance, run.partition_key, raise_on_error=False).success
            for run in runs
        ]

    assert tick() == []
    project.configure(feedback={"folder": "drop", "columns": {"input": "q"}})
    project.write("drop/bad.parquet", "half")
    os.utime("drop/bad.parquet", (1, 1))
    project.write_jsonl("drop/good.jsonl", [{"q": "a"}])
    os.utime("drop/good.jsonl", (1, 1))
    assert tick() == [False, True]
    assert tick() == []
    project.write_jsonl("drop/good.jsonl", [{"q": "a"}, {"q": "b"}])
    assert tick() == []
    os.utime("drop/good.jsonl", (2, 2))
    assert tick() == [True]
    assert sorted(event.input for event in queued(project).values()) == ["a", "b"]


def test_the_sensor_skips_without_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "No evals.yaml" in feedback_drop(dg.build_sensor_context()).skip_reason.skip_message
