import json
from dataclasses import replace

import pytest

from eval_assets.core.answers import Answer, Passage, ToolCall
from eval_assets.core.cases import Case
from eval_assets.core.errors import InputError
from eval_assets.datasets.answer_files import COLUMNS, read_labels
from eval_assets.files.appending import append_rows
from eval_assets.judge.labels import Label, LabelSet, row_of

ONE = {"input": "q", "output": "a", "label": "pass"}
PAIR = {"input": "q", "output_1": "a", "output_2": "b", "label": 1}
SWAPPED = PAIR | {"output_1": "b", "output_2": "a"}


@pytest.fixture
def read(tmp_path):
    def read(*rows, pairwise=False):
        path = tmp_path / "labels.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return read_labels(path, path.name, pairwise)

    return read


def test_labels_read_as_people_type_them(read):
    typed = ["PASS", " Fail", True, "no", 1, 0, "", None]
    found = read(*(ONE | {"output": str(at), "label": label} for at, label in enumerate(typed)))
    assert [label.label for label in found.labels] == ["pass", "fail"] * 3
    assert [label.line for label in found.pending] == [7, 8]
    assert read(PAIR | {"label": "B", "subset": "x"}, pairwise=True).labels[0].label == 2
    assert read() == LabelSet()


def test_an_answer_labelled_twice_counts_once_in_either_order(read):
    found = read(PAIR, SWAPPED | {"label": 2}, PAIR | {"label": None}, pairwise=True)
    assert (len(found.labels), found.pending) == (1, ())


@pytest.mark.parametrize(
    ("others", "counted", "people"),
    [
        ([{"by": "b"}], ["a", "b"], [1]),
        ([{"by": "b", "label": "fail"}, {"by": "c"}], ["a", "b", "c"], [1 / 3]),
        ([{"by": "A"}], ["a"], []),
        ([{"label": "fail"}, {"by": "b", "source": "model", "label": "fail"}], ["a"], []),
    ],
)
def test_each_person_keeps_one_label_and_unsigned_ones_give_way(read, others, counted, people):
    found = read(ONE | {"by": "a"}, *(ONE | other for other in others))
    assert (sorted(label.labeller for label in found.labels), found.agreement_of_people()) == (
        counted,
        people,
    )


@pytest.mark.parametrize(
    ("rows", "pairwise", "message"),
    [
        ([ONE, ONE | {"label": "fail"}], False, "line 2: .* line 1"),
        ([PAIR | {"by": "a"}, SWAPPED | {"by": "A"}], True, "line 2: .* line 1"),
        ([ONE], True, "judge.mode"),
        ([PAIR], False, "judge.mode"),
        ([ONE | {"label": "maybe"}], False, "pass or fail"),
        ([{"input": "q", "output": "a"}], False, "there is no `label`"),
        ([{"input": "q", "label": "pass"}], False, "no `output`"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, rows, pairwise, message):
    with pytest.raises(InputError, match=message):
        read(*rows, pairwise=pairwise)


@pytest.mark.parametrize(
    ("first", "second", "origin"),
    [
        ({"source": "Human"}, {"by": "human"}, "human"),
        ({"source": "human", "by": "Model"}, {"source": "human", "by": "Modell, Ann"}, "human"),
        ({"by": "Modell"}, {"by": "Model Smith"}, "unstated"),
        ({"source": "human"}, {"by": "sam", "source": "crowd"}, "unstated"),
        ({"source": "human"}, {"by": "model-labelled"}, "mixed"),
        ({"source": "model"}, {"source": "human", "by": "model-labelled"}, "model"),
    ],
)
def test_a_set_is_human_only_if_every_row_says_so(read, first, second, origin):
    assert read(ONE | first, ONE | {"output": "b"} | second).origin == origin


def test_the_version_follows_the_labels_and_not_their_order(read):
    rows = [ONE | {"by": "a"}, ONE | {"by": "b"}, ONE | {"output": "b"}]
    version = read(*rows).version
    assert read(*reversed(rows), ONE | {"output": "c", "label": None}).version == version
    assert read(*(row | {"labelled_at": "2026-01-02", "why": "so"} for row in rows)).version == version
    assert read(*rows[:2], rows[2] | {"label": "fail"}).version != version


@pytest.mark.parametrize("suffix", ["jsonl", "json", "yaml", "csv", "tsv"])
@pytest.mark.parametrize("pairwise", [False, True])
def test_a_written_label_reads_back_the_same(tmp_path, suffix, pairwise):
    case = Case("007", [{"role": "user", "content": "hi"}], ('["a"]',), tags=("t",), vars={"n": 1})
    rich = Answer("- a\n- b", (Passage("doc", "text"),), (ToolCall("find", {"q": 1}, "ok"),), cut_off=True)
    pending = Label.to_fill(case, (Answer(""), Answer("no", refused=True))[: 1 + pairwise])
    done = Label.to_fill(case, (rich, Answer("1.10"))[: 1 + pairwise])
    done = replace(done, label=2 if pairwise else "fail", by="model-labelled", source="model")
    path = tmp_path / f"labels.{suffix}"
    for label in (pending, done):
        append_rows(path, path.name, [row_of(label)], columns=COLUMNS)
    found = read_labels(path, path.name, pairwise)
    assert found == LabelSet((done,), (pending,))
    assert found.version == LabelSet((done,)).version


@pytest.mark.parametrize(
    "spelt", ["2024-01-31T14:05:00Z", "31/01/2024 14:05", "1/31/24 2:05 PM", "45322.586805556"]
)
def test_a_labels_time_survives_a_spreadsheet(tmp_path, spelt):
    (path := tmp_path / "labels.csv").write_text(f"input,output,label,labelled_at\nHi,Hello,pass,{spelt}\n")
    [label] = read_labels(path, "labels.csv", pairwise=False).labels
    assert label.time.isoformat() == "2024-01-31T14:05:00+00:00"


def test_a_labelled_answer_is_not_credited_with_the_calls_of_its_history(tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "Refund it."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
        {"role": "user", "content": "Again?"},
    ]
    messages = [*history, {"role": "assistant", "content": "No."}]
    path = tmp_path / "labels.jsonl"
    path.write_text(json.dumps({"input": history, "output": "No.", "messages": messages, "label": "pass"}))
    [label] = read_labels(path, path.name, pairwise=False).labels
    assert label.answers[0].tool_calls == ()
