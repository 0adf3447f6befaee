import csv
import datetime
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from eval_assets.checks import parse_check
from eval_assets.core.cases import BUCKETS, Case, GoldenSet
from eval_assets.core.errors import InputError
from eval_assets.datasets.golden_files import golden_from_records, read_golden

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
RECORDS = [
    {"id": "b", "input": CHAT, "expected": ["Hello", "Hi"], "bucket": "edge", "tags": ["x", "y"], "rank": 2},
    {"id": "a", "input": "Order?", "expected": '{"n": 1}', "vars": {"n": 1.5, "vip": True}, "group": "g"},
    {
        "input": "",
        "checks": [{"type": "contains", "value": "007"}],
        "expected_tools": [{"name": "find", "arguments": {"order": 7}}],
    },
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")

    def read(name, text):
        (folder / name).write_bytes(text.encode())
        return read_golden(folder / name, name)

    return read


def in_every_format(records):
    table = io.StringIO()
    writer = csv.DictWriter(table, sorted({name for record in records for name in record}))
    writer.writeheader()
    for record in records:
        writer.writerow({name: v if isinstance(v, str) else json.dumps(v) for name, v in record.items()})
    return {
        "g.jsonl": "\n".join(map(json.dumps, records)),
        "g.json": json.dumps(records, indent=2, sort_keys=True),
        "g.yaml": yaml.safe_dump(records),
        "g.csv": "\ufeff" + table.getvalue(),
    }


@pytest.mark.parametrize(("name", "text"), in_every_format(RECORDS).items(), ids=lambda value: value[:7])
def test_every_field_reads_alike_from_every_format(read, name, text):
    chat, order, tools = read(name, text).cases
    assert chat == Case("b", CHAT, ("Hello", "Hi"), "edge", tags=("x", "y"), metadata={"rank": 2})
    assert order == Case("a", "Order?", ('{"n": 1}',), group="g", vars={"n": 1.5, "vip": True})
    assert (tools.input, tools.expected_tools) == ("", ({"name": "find", "arguments": {"order": 7}},))
    assert tools.checks == (parse_check({"type": "contains", "value": "007"}).to_json(),)


WORDS = st.text("ab,;\"' 0.退\n", max_size=8)
CASES = st.fixed_dictionaries(
    {"input": WORDS, "bucket": st.sampled_from(BUCKETS)},
    optional={
        "expected": WORDS | st.lists(WORDS, max_size=2),
        "tags": st.lists(WORDS, max_size=2),
        "vars": st.dictionaries(WORDS, WORDS | st.integers() | st.booleans(), max_size=2),
    },
)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(CASES, min_size=1, max_size=4, unique_by=lambda case: case["input"]), st.data())
def test_reordering_or_converting_makes_no_new_version(read, records, data):
    version = golden_from_records(records, "cases").version
    for name, text in in_every_format(data.draw(st.permutations(records))).items():
        assert read(name, text).version == version


@pytest.mark.parametrize(
    "edit",
    [
        {"input": "x"},
        {"expected": "x"},
        {"bucket": "replay"},
        {"vars": {"n": 1}},
        {"expected_tools": ["find"]},
    ],
)
def test_an_edit_makes_a_new_version(edit):
    before, after = (golden_from_records([RECORDS[0] | change], "cases") for change in ({}, edit))
    assert before.version != after.version


def test_a_stored_set_comes_back_with_its_cases_and_version():
    golden = golden_from_records(RECORDS, "cases")
    stored = GoldenSet.from_json(json.loads(json.dumps(golden.to_json())))
    assert stored.version == golden.version
    assert list(stored.cases) == sorted(golden.cases, key=lambda case: case.id)


def test_a_derived_id_follows_the_input_and_vars_only():
    edits = [{}, {"expected": "x", "bucket": "edge"}, {"vars": {"n": 1}}, {"input": "Bye"}]
    ids = [golden_from_records([{"input": "Hi"} | edit], "cases").cases[0].id for edit in edits]
    assert ids[0] == ids[1] and len(set(ids)) == 3


@pytest.mark.parametrize(
    ("name", "form", "typed"),
    [
        *(
            ("g.csv", "id,input,expected\n@,@,@", t)
            for t in ("007", "N/A", "None", "null", "1e3", "[1]", "{}")
        ),
        *(
            ("g.yaml", "- id: @\n  input: @\n  expected: @", t)
            for t in ("no", "12:30", "1.10", "007", "True")
        ),
        ("g.jsonl", '{"id": @, "input": @, "expectedOutput": @}', "1.10"),
        ("g.csv", "id,input,Expected Output\n@,@,@", "{{ name }} {# x"),
    ],
)
def test_what_was_typed_stays_that_exact_text(read, name, form, typed):
    assert read(name, form.replace("@", typed)).cases == (Case(typed, typed, (typed,)),)


@pytest.mark.parametrize("typed", ["007", "1.10", "True"])
def test_a_checks_value_stays_as_typed(read, typed):
    [case] = read("g.yaml", f"- input: x\n  checks:\n  - {{type: equals, value: {typed}}}").cases
    assert case.checks == (parse_check({"type": "equals", "value": typed}).to_json(),)


def test_a_spreadsheet_needs_no_json(read):
    header = "id,input,Bucket,tags,expected tools,vars.zip,vars.n,vars.vip,vars.price,vars.none,Owner\n"
    [case] = read("g.csv", header + ' a ,Hi,EDGE ,"y, x","find, refund",007,3,FALSE,19.90,,Sam').cases
    assert (case.id, case.bucket, case.tags, case.metadata) == ("a", "edge", ("x", "y"), {"Owner": "Sam"})
    assert case.expected_tools == ({"name": "find"}, {"name": "refund"})
    assert json.dumps(case.vars) == '{"n": 3, "price": "19.90", "vip": false, "zip": "007"}'


def test_json_inside_a_text_stays_text_outside_csv(read):
    [case] = read("g.jsonl", json.dumps({"input": json.dumps(CHAT), "expected": '["a"]'})).cases
    assert (case.input, case.expected) == (json.dumps(CHAT), ('["a"]',))


def test_a_blank_or_missing_answer_is_never_an_accepted_one():
    records = [
        {"input": str(n), "expected": blank} for n, blank in enumerate([" ", [""], None, float("nan")])
    ]
    assert {case.expected for case in golden_from_records(records, "cases").cases} == {()}


def test_another_tools_field_is_metadata_beside_an_expected_answer():
    [case] = golden_from_records([{"input": "x", "expected": "4", "answer": "2+2", "uid": 1}], "cases").cases
    assert case.metadata == {"answer": "2+2", "uid": 1}


def test_two_cases_with_one_id_are_refused_naming_both_lines(read):
    with pytest.raises(InputError) as raised:
        read("g.csv", "id,input\nrefund-7,a\nb,b\nrefund-7,c\n")
    assert (
        str(raised.value) == 'g.csv, line 4: the id "refund-7" is also on line 2. Give each case its own id.'
    )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.jsonl", "\n", "no cases"),
        ("g.csv", "id,input\n", "no cases"),
        ("g.csv", "id,input\na,\nb,\n", "every case has an empty `input`"),
        ("g.csv", "input\nHi\nHi\n", "line 3: the same input is also on line 2"),
        ("g.csv", "input,expcted\nHi,x\n", "Rename it to `expected`"),
        ("g.csv", "input,tgas\nHi,x\n", "Rename it to `tags`"),
        ("g.csv", "input,Ground Truth\nHi,x\n", "Rename it to `expected`"),
        ("g.csv", "input,__expected\nHi,contains: x\n", "Rename it to `expected`"),
        ("g.csv", "input,expected,expected_output\nHi,x,y\n", "the same field"),
        ("g.csv", "input,bucket\nHi,prod\n", "not a bucket"),
        ("g.csv", "input,checks\nHi,[{type: equals}]\n", "in `checks`, this is not valid JSON"),
        ("g.csv", "input\n\"[{'role': 'user', 'content': 'Hi'}]\"\n", "straight double quotes"),
        ("g.csv", 'input,vars\nHi,"{""a"": ""\\ud83d""}"\n', "half of a character"),
        ("g.yaml", "- question: Hi", "columns: {input: question}"),
        ("g.yaml", "- {id: a}", "no `input`"),
        ("g.yaml", "- input: [Hi]", "message 1 has no role"),
        ("g.yaml", "- input: [{role: narrator, content: Hi}]", "has the role"),
        ("g.yaml", "- input: [{role: user, text: Hi}]", "the keys `role`, `text`"),
        ("g.yaml", "- input: [{role: user}]", "no `content`"),
        ("g.yaml", "- {input: Hi, vars: {a: 1}, vars.a: 2}", "also given under `vars`"),
        ("g.yaml", "- {input: Hi, expected_tools: [{name: f, args: {}}]}", "only `name` and `arguments`"),
        ("g.yaml", "- input: a\n- {input: Hi, checks: [{type: equalz}]}", "line 2: in `checks`.*equalz"),
    ],
)
def test_a_bad_set_is_refused_with_its_cause(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(name, text)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("Hi", "the case is text"),
        ({"id": 1, "input": "b"}, 'the id "1" is also in case 1'),
        ({"input": "b", "day": datetime.date(2024, 1, 2)}, "in `day`, a date is not a JSON value"),
        ({"input": "\0"}, "the text holds a NUL"),
    ],
)
def test_a_bad_python_record_is_named_by_its_number(second, cause):
    with pytest.raises(InputError, match=f"dataset, case 2: {cause}"):
        golden_from_records([{"id": "1", "input": "a"}, second], "dataset")
