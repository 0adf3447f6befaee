import csv
import random
import subprocess
import sys

import pytest

from eval_assets.core.errors import InputError
from eval_assets.core.settings import DataFile
from eval_assets.files.appending import append_rows
from eval_assets.files.rows import read_rows

COLUMNS = ("id", "input", "label")
PIECES = [*"'\"=+-@,;\t\n #:[]{}|\\é😀\u2028\x85", "5", "1e5", "no", "null", "word", "\n\n", "---", ": "]


def append(path, *rows):
    append_rows(path, path.name, rows, columns=COLUMNS)


def read(path):
    return [row.fields for row in read_rows(path, path.name, columns=COLUMNS)]


STYLES = [
    ("jsonl", '\ufeff{"ID":"a"}\r\n', '\ufeff{"ID":"a"}\r\n{"ID":"b"}\r\n'),
    ("jsonl", '{"id": "a"}', '{"id": "a"}\n{"id": "b"}\n'),
    ("json", '[\n\t{\n\t\t"id": "a"\n\t}\n]', '[\n\t{\n\t\t"id": "a"\n\t},\n\t{\n\t\t"id": "b"\n\t}\n]'),
    ("json", '{"rows": [{"id": "a"}], "v": 1}', '{"rows": [{"id": "a"}, {"id": "b"}], "v": 1}'),
    ("json", '{"rows": []}', '{"rows": [\n  {\n    "id": "b"\n  }\n]}'),
    ("json", '{"id": "a"}\n', '[\n{"id": "a"},\n{"id": "b"}\n]\n'),
    ("yaml", "rows:\n  - Id: é # c\n\n# v\nv: 1\n", "rows:\n  - Id: é # c\n  - Id: b\n\n# v\nv: 1\n"),
    ("yaml", "rows: [] # c\n", "rows: # c\n  - id: b\n"),
    ("yaml", "by: [x]\nrows:\n- id: a\nto: []\n", "by: [x]\nrows:\n- id: a\n- id: b\nto: []\n"),
    ("yaml", "[]\n", "- id: b\n"),
    ("yaml", "# c\n", "# c\n- id: b\n"),
    ("yaml", "- {id: a}\r\n", "- {id: a}\r\n- {id: b}\r\n"),
    ("yaml", "[{id: a}]\n", "[{id: a}, {id: b}]\n"),
    ("yaml", "id: a\n", "id: a\n---\nid: b\n"),
    ("yaml", "- id: |\n    a", "- id: |-\n    a\n- id: b\n"),
    ("csv", "Title\r\nInput;ID\r\nq;a", "Title\r\nInput;ID\r\nq;a\r\n;b\r\n"),
    ("csv", 'input,label\r\n"q\nr",x\r\n', 'input,label,id\r\n"q\nr",x,\r\n,,b\r\n'),
    ("tsv", "ID\tinput\n", "ID\tinput\nb\t\n"),
]


@pytest.mark.parametrize(("suffix", "before", "after"), STYLES)
def test_a_new_row_follows_the_style_of_the_file(tmp_path, suffix, before, after):
    path = tmp_path / f"rows.{suffix}"
    path.write_bytes(before.encode())
    append(path, {"id": "b"})
    assert path.read_bytes().decode() == after


@pytest.mark.parametrize(("suffix", "before"), [style[:2] for style in STYLES])
def test_any_text_reads_back_unchanged(tmp_path, suffix, before):
    rng = random.Random(before)
    path = tmp_path / f"rows.{suffix}"
    path.write_bytes(before.encode())
    rows = [{"id": f"r{n}", "input": "".join(rng.choices(PIECES, k=rng.randrange(6)))} for n in range(300)]
    append(path, *rows[:150])
    append(path, *rows[150:])
    assert [{"id": row["id"], "input": row["input"]} for row in read(path)[-300:]] == rows


@pytest.mark.parametrize(
    ("before", "added"), [("- id: a\n", "- id: b\n  label:\n"), ("- {id: a}\n", "- {id: b, label: null}\n")]
)
def test_a_missing_value_in_yaml_is_left_blank_where_the_style_allows(tmp_path, before, added):
    path = tmp_path / "rows.yaml"
    path.write_text(before)
    append(path, {"id": "b", "label": None})
    assert path.read_text() == before + added


def test_a_formula_stays_text_and_a_number_or_a_quotation_stays_as_it_is(tmp_path):
    path = tmp_path / "rows.csv"
    texts = ["=1+1", "@a", "- a", "-5", "+3", "'@' is a sign", "'=1", "=' a"]
    append(path, *({"input": text} for text in texts))
    cells = path.read_text("utf-8-sig").splitlines()[1:]
    assert cells == ["'=1+1", "'@a", "'- a", "-5", "+3", "'@' is a sign", "''=1", "''=' a"]
    assert [row["input"] for row in read(path)] == texts


def test_a_row_that_would_change_leaves_the_file_untouched(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("id,input\na,q\n")
    with pytest.raises(InputError, match="carriage return"):
        append(path, {"id": "b", "input": "x\r\ny"})
    assert (path.read_text(), list(tmp_path.iterdir())) == ("id,input\na,q\n", [path])


def test_a_table_with_its_own_columns_and_a_long_cell_takes_a_row(tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"id,Question\na,{'q' * 200_000}\n")
    csv.field_size_limit(2**17)  # as in a new process
    file = DataFile(path=path.name, columns={"input": "Question"})
    append_rows(path, file, [{"id": "b", "input": "r"}], columns=COLUMNS)
    assert path.read_text().endswith("q\nb,r\n")


def test_a_link_and_the_mode_are_kept(tmp_path):
    path, link = tmp_path / "rows.jsonl", tmp_path / "link.jsonl"
    path.touch(mode=0o640)
    link.symlink_to(path)
    append(link, {"id": "a"})
    assert (link.is_symlink(), path.stat().st_mode & 0o777, read(path)) == (True, 0o640, [{"id": "a"}])


def test_two_processes_lose_no_row_and_leave_no_lock_file(tmp_path):
    path = tmp_path / "new" / "rows.json"
    script = (
        "import sys, pathlib; from eval_assets.files.appending import append_rows\n"
        "for n in range(40):\n"
        "    append_rows(pathlib.Path(sys.argv[1]), 'rows', [{'id': sys.argv[2] + str(n)}], columns=['id'])"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, path, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert (len({row["id"] for row in read(path)}), list(path.parent.iterdir())) == (80, [path])
