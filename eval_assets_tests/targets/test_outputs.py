import pytest

from eval_assets.core.answers import Passage, ToolCall, Usage
from eval_assets.core.errors import InputError
from eval_assets.datasets.answer_files import read_outputs


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return {case_id: made for (case_id, _), made in read_outputs(tmp_path / name, name).items()}

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("o.csv", "\ufeffID;Output;Model\r\n1.10;1e3;\r\n7;;\r\nc;{};\r\n"),
        ("o.jsonl", '{"id": 1.10, "output": 1e3}\n{"id": 7, "output": ""}\n{"id": "c", "output": "{}"}'),
        ("o.yaml", "- {id: 1.10, output: 1e3}\n- {id: 7, output: '', input: x}\n- {id: c, output: '{}'}"),
    ],
)
def test_outputs_stay_as_typed_and_an_empty_one_is_an_answer(read, name, text):
    texts = {case_id: completion.answer.text for case_id, completion in read(name, text).items()}
    assert texts == {"1.10": "1e3", "7": "", "c": "{}"}


def test_context_tool_calls_usage_and_model_read_alike_from_cells_and_json(read):
    fields = {
        "context": '[{"source": "kb", "text": "30 days"}]',
        "toolCalls": '[{"name": "find", "arguments": {"order": 7}}]',
        "usage": '{"prompt_tokens": 5, "completion_tokens": 2}',
    }
    members = ", ".join(f'"{name}": {value}' for name, value in fields.items())
    cells = "\t".join(fields.values())
    recorded = read("o.jsonl", f'{{"id": "a", "output": null, "model": "m", {members}}}')
    assert read("o.tsv", f"id\toutput\tmodel\tcontext\ttool calls\tusage\na\t\tm\t{cells}") == recorded
    assert recorded["a"].answer.context == (Passage("kb", "30 days"),)
    assert recorded["a"].answer.tool_calls == (ToolCall("find", {"order": 7}),)
    assert (recorded["a"].usage, recorded["a"].model) == (Usage(5, 2), "m")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("o.csv", "id,output\na,x\nb,x\na,y\n", 'line 4: the id "a" is also on line 2'),
        ("o.csv", "id,answer\na,x\n", "line 2: there is no `output`"),
        ("o.csv", "id,output\n,x\n", "line 2: the row has no `id`"),
        ("o.csv", "id,output,tool_calls\na,x,[find]\n", "line 2: in `tool_calls`"),
        ("o.csv", "id,output\n", "no outputs"),
        ("o.jsonl", '{"id": "a", "output": null}', "line 1: the row has no `output`"),
        ("o.jsonl", '{"id": "a", "output": "x", "usage": "many"}', "line 1: .*usage"),
    ],
)
def test_bad_outputs_are_refused_with_the_line(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(name, text)


def test_a_recorded_refusal_stays_a_refusal(read):
    recorded = read("o.csv", "id,output,refused\na,,TRUE\nb,x,FALSE\nc,x,\n")
    assert [completion.answer.refused for completion in recorded.values()] == [True, False, False]
