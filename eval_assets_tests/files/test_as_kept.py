"""Golden sets, labels, outputs and feedback as people keep them, through the command line."""

import gzip
import json
import re
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

ROWS = [{"Question": f"question {n}", "Best Answer": f"item {n}"} for n in range(2)]
COLUMNS = {"input": "Question", "expected": "Best Answer"}
PROMOTE = ("golden", "promote", "f1", "--by", "ada", "--expected", "item 7")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def save(project, name, rows):
    path, grid = project.path / name, [list(rows[0]), *(list(row.values()) for row in rows)]
    if name.endswith(".xlsx"):
        workbook(path, Notes=[["Written in May"]], Cases=[["Our cases"], [], *grid])
    elif name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        lines = map(",".join, grid) if ".csv" in name else map(json.dumps, rows)
        text = "".join(line + "\n" for line in lines).encode()
        path.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return path


def cases_of(project, golden):
    project.configure(golden=golden)
    outcome = project.cli("golden", "diff", "--json")
    assert outcome.code == 0, outcome.err
    return [{k: v for k, v in case.items() if k != "id"} for case in outcome.json["added"]]


def refusal(project, *command, **settings):
    project.configure(**settings)
    outcome = project.cli(*command or ["run"])
    assert (outcome.code, project.calls) == (2, (0, 0)), outcome.out
    return " ".join(outcome.err.split())


def queue_complaint(project):
    project.write_jsonl("complaints.jsonl", [{"id": "f1", "input": "question 7", "output": "No idea."}])
    assert project.cli("feedback", "add", project.path / "complaints.jsonl").code == 0


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx", "a.parquet", "a.jsonl.gz", "a.csv.gz"])
def test_the_error_shows_the_mapping_that_loads_the_file(project, name):
    save(project, name, ROWS)
    shown = yaml.safe_load(re.search(r"golden: \{.*\}", refusal(project, golden=name))[0])["golden"]
    assert shown == {"path": name, "columns": COLUMNS}
    assert cases_of(project, shown) == [{"input": f"question {n}", "expected": [f"item {n}"]} for n in (0, 1)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_dotted_names_reach_into_objects_and_lists(project, name):
    row = {
        "turns": ["hi"],
        "input": "other",
        "answers": [{"text": "a"}, {"text": "b"}],
        "account": {"plan": 2},
    }
    save(project, name, [row])
    columns = {"input": "turns.0", "expected": "answers.text", "vars.user.plan": "account.plan"}
    assert cases_of(project, {"path": name, "columns": columns}) == [
        {"input": "hi", "expected": ["a", "b"], "vars": {"user": {"plan": 2}}, "metadata": {"input": "other"}}
    ]


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"columns": {**COLUMNS, "expected": "Answr"}}, 'no column "Answr"'),
        ({"columns": {"Question": "input"}}, '"Question", which is no field'),
        ({"columns": COLUMNS, "sheet": "Tests"}, 'one of "Notes", "Cases"'),
    ],
)
def test_a_mapping_that_does_not_fit_the_file_is_named(project, more, said):
    save(project, "a.xlsx", ROWS)
    assert said in refusal(project, golden={"path": "a.xlsx", **more})


def test_of_two_sheets_with_cases_one_must_be_chosen(project):
    workbook(project.path / "a.xlsx", Old=[["input"], ["old"]], New=[["input"], ["new"]])
    assert 'the sheets "Old", "New"' in refusal(project, golden="a.xlsx")
    assert cases_of(project, {"path": "a.xlsx", "sheet": "new"}) == [{"input": "new"}]


def test_a_sheet_is_read_as_it_shows(project):
    values = [30, 0.15, 7, 19.9, date(2025, 3, 1), "shared", None]
    book = workbook(project.path / "a.xlsx", A=[["input", "expected"], *enumerate(values)])
    for cell, style in {"B3": "0%", "B4": "000", "B5": "0.00"}.items():
        book["A"][cell].number_format = style
    book["A"].merge_cells("B7:B8")
    book.save(project.path / "a.xlsx")
    found = [case["expected"][0] for case in cases_of(project, "a.xlsx")]
    assert found == ["30", "15%", "007", "19.90", "2025-03-01", "shared", "shared"]


@pytest.mark.parametrize(("value", "said"), [("#N/A", "shows the error #N/A"), ("=1+1", "holds a formula")])
def test_a_cell_with_no_value_to_read_is_named(project, value, said):
    workbook(project.path / "a.xlsx", A=[["input", "expected"], ["question 1", value]])
    assert f"line 2: the cell B2 {said}" in refusal(project, golden="a.xlsx")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl.gz"])
def test_a_file_that_was_cut_short_is_named(project, name):
    path = save(project, name, ROWS)
    path.write_bytes(path.read_bytes()[:-20])
    assert f"{name}: this is not a whole" in refusal(project, golden=name)


def test_quotes_in_tab_separated_cells_are_read_as_typed(project):
    typed = ['"Blue Kettle" by Ada Lane', '"Blue Kettle"', '"An open quote', 'A nail of 5"']
    project.write("a.tsv", "input\texpected\n" + "".join(f"q{n}\t{t}\n" for n, t in enumerate(typed)))
    assert [case["expected"][0] for case in cases_of(project, "a.tsv")] == typed
    assert project.cli("golden", "templates", "--only", "off-topic").code == 0
    assert [case["expected"][0] for case in cases_of(project, "a.tsv")[:4]] == typed


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,input,expected,points\na,q,x,20\nTotal,,,20\n", "line 3: this row looks like a total"),
        ("input,expected\nq,x\nGrand total:,20\n", "line 3: this row looks like a total"),
        ("id,input,expected,points\na,q,x,20\nYhteensä,,,20\n", "looks like a total"),
        ("id,input,expected,time\n,,,(s)\na,q,x,2\n", "line 2: this row has no `input`"),
        ("id,input,expected\na,,x\nb, ,y\n", "every case has an empty `input`"),
        ("Where is it?,Here\nWhen?,Now\n", "has no header row"),
        ("Where is it?,Here\nWhat is stdin?,input\nWhen?,Now\n", "has no header row"),
    ],
)
def test_rows_that_are_no_cases_are_named(project, text, said):
    project.write("a.csv", text)
    assert said in refusal(project, golden="a.csv")


@pytest.mark.parametrize("header", ["input,output", "prompt,Output", "question,response"])
def test_a_log_is_not_told_to_make_its_answers_the_right_ones(project, header):
    project.write("log.csv", f"{header}\nquestion 1,No idea.\n")
    assert not re.search("`expected`|expected:", refusal(project, golden="log.csv"))


def test_outputs_and_labels_take_a_mapping(project):
    save(project, "out.parquet", [{"key": f"c{n}", "reply": {"text": f"item {n}"}} for n in range(20)])
    save(project, "labels.xlsx", [{"Question": "question 1", "Response": "How rude.", "Verdict": "fail"}])
    said = refusal(project, judge={**project.suite["judge"], "labels": "labels.xlsx"})
    labels = yaml.safe_load(re.search(r"labels: \{.*\}", said)[0])
    outputs = {"path": "out.parquet", "columns": {"id": "key", "output": "reply.text"}}
    project.configure(target={"outputs": outputs}, judge={**project.suite["judge"], **labels})
    assert project.run()["score"] == 1
    assert project.cli("judge", "calibrate", "--json").json["labels"] == 1
    assert "Save it as CSV UTF-8" in refusal(project, "judge", "pick")


def test_a_published_table_of_labels_loads_unedited(project):
    """Its ids repeat, a row comes twice, a last cell is empty, and an answer starts with a quote."""
    lines = [
        "id\tQuestion\tModel answer\tAcceptable?\tannotator1\tannotator2",
        "1\twhich kettle\tthe blue one\tYes\tYes\t",
        '1\twhich kettle\t"Blue Kettle" (Model 3, Size 4)\tNo\tNo\tNo',
        "2\twhich lamp\tthe tall one\tYes\tYes\t",
        "2\twhich lamp\tthe tall one\tYes\tYes\t",
    ]
    project.write("labels.tsv", "\n".join(lines))
    columns = {"input": "Question", "output": "Model answer", "label": "Acceptable?"}
    project.configure(judge={**project.suite["judge"], "labels": {"path": "labels.tsv", "columns": columns}})
    found = project.cli("judge", "calibrate", "--json")
    assert found.code == 0, found.err
    assert found.json["labels"] == 3
    assert any('"Blue Kettle" (Model 3, Size 4)' in request.last for request in project.server.requests)


@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl.gz"])
def test_feedback_is_read_from_the_same_formats(project, name):
    ticket = {"text": "question 1"}
    path = save(project, name, [{"Ticket": json.dumps(ticket) if "xlsx" in name else ticket}])
    assert project.cli("feedback", "add", path, "--column", "input=ticket.text", "--json").json["added"] == 1


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl.gz"])
def test_a_file_that_takes_no_rows_loses_nothing(project, name):
    path = save(project, name, ROWS)
    saved = path.read_bytes()
    queue_complaint(project)
    said = refusal(project, *PROMOTE, golden={"path": name, "columns": COLUMNS})
    assert "nothing has changed" in said and '"Question": "question 7"' in said
    assert "nothing has changed" in refusal(project, "golden", "templates")
    other = save(project, "other.jsonl", [{"input": "question 8", "ideal": "item 8"}])
    assert "nothing has changed" in refusal(project, "golden", "import", other)
    assert path.read_bytes() == saved

    table = save(project, "a.csv", ROWS)
    project.configure(golden={"path": "a.csv", "columns": COLUMNS})
    assert project.cli(*PROMOTE).code == 0
    header, *_, last = table.read_text().splitlines()
    assert header == "Question,Best Answer,id,bucket,metadata"
    assert last.startswith("question 7,item 7,")


def test_a_promoted_case_takes_the_shape_of_nested_rows(project):
    path = save(
        project, "a.jsonl", [{"turns": ["question 1"], "gold": {"text": "a"}, "account": {"plan": "b"}}]
    )
    columns = {"input": "turns.0", "expected": "gold.text", "vars.plan": "account.plan"}
    project.configure(golden={"path": "a.jsonl", "columns": columns})
    queue_complaint(project)
    assert project.cli(*PROMOTE, "--var", "plan=pro").code == 0
    added = json.loads(path.read_text().splitlines()[-1])
    wanted = {"turns": ["question 7"], "gold": {"text": "item 7"}, "account": {"plan": "pro"}}
    assert added.items() >= wanted.items() and not added.keys() & {"input", "expected", "vars"}


def test_picked_answers_go_under_the_label_file_s_own_names(project):
    project.golden([{"input": "question 1"}])
    labels = {"path": "labels.csv", "columns": {"input": "Q", "output": "A", "label": "OK?"}}
    project.configure(checks=None, judge={**project.suite["judge"], "labels": labels})
    project.run()
    assert project.cli("judge", "pick").code == 0
    assert (project.path / "labels.csv").read_text("utf-8-sig").splitlines()[0] == "id,Q,A,OK?"


def test_a_dotted_column_of_a_table_with_no_rows_yet_is_filled(project):
    project.write("labels.csv", "Q,reply.text,label\n")
    project.golden([{"input": "question 1"}])
    labels = {"path": "labels.csv", "columns": {"input": "Q", "output": "reply.text"}}
    project.configure(checks=None, judge={**project.suite["judge"], "labels": labels})
    project.run()
    assert project.cli("judge", "pick").code == 0
    assert (project.path / "labels.csv").read_text().splitlines()[1].startswith("question 1,It is item 1.,,")


def test_a_case_may_be_called_sum(project):
    project.write("a.csv", "Our cases,May\n\nid,input\nsum,12\n")
    assert cases_of(project, "a.csv") == [{"input": "12"}]


def test_a_gate_reads_a_mapped_workbook_on_both_sides(project):
    save(project, "a.xlsx", [{"Question": f"question {n}", "Best Answer": f"item {n}"} for n in range(20)])
    project.configure(golden={"path": "a.xlsx", "columns": COLUMNS})
    project.commit()
    project.branch("harm")
    project.prompt("break 0-15")
    assert project.gate()["verdict"] == "block"
