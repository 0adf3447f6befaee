import csv
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import MAX_CASE_BYTES, as_text, plain
from eval_assets.files.rows import read_rows
from eval_assets.files.text_files import MAX_FILE_BYTES, read_text

COLUMNS = ("id", "input", "expected", "tool_calls")
CLEAN = [{"id": "a", "input": "Hi, there"}, {"id": "b", "input": "Bye"}]
A, B = map(json.dumps, CLEAN)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")

    def read(name, content, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rows(folder / name, name, columns=COLUMNS, **options)

    return read


SAVED_FORMS = [
    ("a.jsonl", f"{A}\n\n{B}", [1, 3]),
    ("a.jsonl", f"[\n{A},\n{B}\n]\n", [2, 3]),
    ("a.JSON", f"[\n{A},\n\n{B}\n]\n", [2, 4]),
    ("a.json", f'{{"id": "set", "owners": ["x"],\n"cases": [\n{A},\n{B}]}}', [3, 4]),
    ("a.json", f"{A}\n{B}\n", [1, 2]),
    ("a.yaml", "# cases\n- id: a\n  input: Hi, there\n-\n- {id: b, input: Bye}\n", [2, 5]),
    ("a.yml", f"version: 2\ncases:\n- {A}\n- {B}\n", [3, 4]),
    ("a.yaml", f"{A}\n---\n{B}\n---\n", [1, 3]),
    ("a.csv", 'id,input\na,"Hi, there"\n,\n\nb,Bye', [2, 5]),
    ("a.Csv", "ID;Input\na;Hi, there\nb;Bye\n", [2, 3]),
    ("a.tsv", "id\tinput\na\tHi, there\nb\tBye\n", [2, 3]),
    ("a.csv", "sep=|\nid|input\na|Hi, there\nb|Bye\n", [3, 4]),
    ("a.csv", "Input;\nHelp desk, May;\n;\nid;input\na;Hi, there\nb;Bye\n", [5, 6]),
    ("a.csv", 'id, input\na, "Hi, there"\nb, Bye\n', [2, 3]),
    ("a.csv", ',id,input,\n0,a,"Hi, there",\n1,b,Bye,\n', [2, 3]),
    ("a.csv", 'id,input\na,"Hi, there",\nb,Bye,\n', [2, 3]),
    ("a.csv", 'id,input\na,"Hi, there"\nid,input\nb,Bye\n', [2, 4]),
]


@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
@pytest.mark.parametrize(("name", "text", "lines"), SAVED_FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, name, text, lines, mark, ending):
    rows = read(name, mark + text.replace("\n", ending))
    assert [row.fields for row in rows] == CLEAN
    assert [row.line for row in rows] == lines


@pytest.mark.parametrize("typed", ["Tool Calls", "tool-calls", "toolCalls", " TOOL_CALLS "])
def test_known_names_match_in_any_spelling_and_others_are_kept(read, typed):
    [row] = read("a.jsonl", json.dumps({typed: 1, "My Note": 2, "__expected": 3}))
    assert row.fields == {"tool_calls": 1, "My Note": 2, "__expected": 3}


def test_one_object_with_a_list_inside_is_one_row(read):
    record = {"input": [{"role": "user", "content": "Hi"}], "notes": ["x"]}
    assert [row.fields for row in read("a.json", json.dumps(record))] == [record]


def test_a_number_keeps_both_its_value_and_its_text(read):
    [row] = read("a.jsonl", '{"id": 1.10, "expected": 1e3, "input": NaN}')
    assert [as_text(row.fields["id"]), as_text(row.fields["expected"])] == ["1.10", "1e3"]
    assert json.dumps(plain(row.fields)) == '{"id": 1.1, "expected": 1000.0, "input": null}'


BAD_FILES = [
    ("a.docx", "x", None, "does not end in"),
    ("a.csv", "id,input\na,café\n".encode("cp1252"), 2, "Save the file as CSV UTF-8"),
    ("a.jsonl", A.encode("utf-16"), 1, "Save the file as UTF-8"),
    ("a.csv", "a,Hi\nb,Bye\n", 1, "header row"),
    ("a.csv", "id,input,Input\n", 1, "appears twice"),
    ("a.csv", 'id,input\na,"x\ny"\nb,Hi, there\n', 4, "3 cells and the header has 2"),
    ("a.csv", "id,input,expected\na,x,y\nb,Hi, there,\n", 3, "4 cells and the header has 3"),
    ("a.csv", "id,input,expected\na,x\n", 2, "2 of the header's 3"),
    ("a.csv", "id,,input\na,x,y\n", 2, "has no name"),
    ("a.csv", 'id,input\na,"Hi\nb,Bye\n', 2, "does not close"),
    ("a.csv", 'id,input\na,"Hi\nb,"Bye"\n', 2, "does not close"),
    ("a.csv", "id,input\na,x\0\n", 2, "NUL"),
    ("a.jsonl", f'{A}\n{{"input": "\\ud83d"}}', 2, "half of a character"),
    ("a.jsonl", '{"input": {"\\u0000": 1}}', 1, "NUL"),
    ("a.jsonl", '{"input": "a", "input": "b"}', 1, "appears twice"),
    ("a.jsonl", '{"input": "a", "Input": "b"}', 1, "the same field"),
    ("a.jsonl", f"{A},\n{B}", 1, "Remove the last comma"),
    ("a.jsonl", "{'input': 'a'}", 1, "straight double quotes"),
    ("a.jsonl", '{\n"input": "a"\n}', 1, "each row on one line"),
    ("a.jsonl", f"```json\n{A}\n```", 1, "Markdown fence"),
    ("a.yaml", "- input: a\n- id:\xa0b\n  input: b\n", 2, "no-break space"),
    ("a.json", f"[{A},\n{B},\n]", 3, "Remove the last comma"),
    ("a.json", f'[{A},\n"Hi"]', 2, "the row is text"),
    ("a.json", f'{{"dev": [{A}], "test": [{B}]}}', 1, "Join them"),
    ("a.json", f'{{"cases": [{A}], "cases": [{B}]}}', 1, "appears twice"),
    ("a.json", f'{{"expected": "x", "cases": [{A}]}}', 1, "Move it into each row"),
    ("a.yaml", "- input: a\n  input: b\n", 2, "also on line 1"),
    ("a.yaml", f"cases: [{A}]\ncases: [{B}]\n", 2, "also on line 1"),
    ("a.yaml", "- input: {{ name }}\n", 1, "Put quotes around"),
    ("a.yaml", "- input: 退货😀\n- input: Where is order #123?\n", 2, "as a comment"),
    ("a.yaml", '- input: a\n- input: "b\n- input: c\n', 2, "close every quote"),
    ("a.yaml", "- input: 退货\n- input: \0\n", 2, "U+0000"),
    ("a.yaml", "- input: !important now\n", 1, "YAML tag"),
]
PAST_A_LIMIT = [
    ("a.jsonl", '{"input": ' + "[" * 64 + "1" + "]" * 64 + "}", 1, "nested more than 64"),
    ("a.jsonl", "[" * 100_000, 1, "nested more than 64"),
    ("a.json", "[" * 100_000, None, "nested more than 64"),
    ("a.yaml", "[" * 100_000, 1, "nested more than 64"),
    ("a.csv", "id,input\na," + "é" * (MAX_CASE_BYTES // 2), 2, "larger than 2 MB"),
]


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"), BAD_FILES + PAST_A_LIMIT, ids=lambda v: str(v)[:30]
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, name, content, line, cause):
    with pytest.raises(InputError) as raised:
        read(name, content)
    assert (raised.value.file, raised.value.line) == (name, line)
    assert cause in raised.value.problem


def test_a_long_cell_within_the_limit_is_read(read):
    assert read("a.csv", "id,input\na," + "x" * 500_000)[0].fields["input"] == "x" * 500_000


def test_a_missing_file_a_folder_and_an_oversized_file_are_refused(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for name, cause in [("absent", "no such file"), (".", "not a file"), ("large", "larger than 256 MB")]:
        with pytest.raises(InputError, match=cause):
            read_text(tmp_path / name, name)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.jsonl", f"{A}\n{{oops\n{B}", 2),
        ("a.json", f'[{A},\n{{"id": 1, "id": 2}},\n{B}]', 2),
        ("a.yaml", f"cases:\n- {A}\n- {{id: 1, id: 2}}\n- {B}", 3),
        ("a.csv", 'id,input\na,"Hi, there"\nx,"oops\nb,Bye\n', 3),
    ],
)
def test_a_bad_row_can_be_reported_while_the_rest_are_read(read, name, text, line):
    errors = []
    assert [row.fields for row in read(name, text, on_bad_row=errors.append)] == CLEAN
    assert [error.line for error in errors] == [line]


def as_table(records, separator):
    table = io.StringIO()
    writer = csv.DictWriter(table, ["id", "input", "expected"], delimiter=separator)
    writer.writeheader()
    writer.writerows(records)
    return table.getvalue()


TEXTS = st.text(st.sampled_from(",;\t\n\"' #:[{\\") | st.characters(codec="utf-8", exclude_characters="\0\r"))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.tuples(TEXTS, TEXTS), max_size=4))
def test_any_text_survives_every_format(read, pairs):
    records = [{"id": f"c{n}", "input": a, "expected": b} for n, (a, b) in enumerate(pairs)]
    files = [
        ("a.jsonl", "\n".join(json.dumps(record, ensure_ascii=False) for record in records)),
        ("a.json", json.dumps({"cases": records}, indent=2)),
        ("a.yaml", yaml.safe_dump(records)),
        *(("a.csv", as_table(records, separator)) for separator in ",;\t"),
    ]
    for name, text in files:
        rows = read(name, text)
        assert [{key: as_text(value) for key, value in row.fields.items()} for row in rows] == records


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.sampled_from(SAVED_FORMS),
    st.integers(0, 80),
    st.integers(0, 3),
    st.text("\"',:-[]{}&*!<#\n \0\\", max_size=3),
)
def test_a_damaged_file_gives_storable_rows_or_names_the_file(read, form, at, cut, inserted):
    name, text, _ = form
    try:
        rows = read(name, text[:at] + inserted + text[at + cut :])
    except InputError as error:
        assert error.file == name and error.line
    else:
        assert "\\u0000" not in json.dumps([plain(row.fields) for row in rows], allow_nan=False)
