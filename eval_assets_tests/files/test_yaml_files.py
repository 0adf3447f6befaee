import copy
import json

import pytest

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import as_text, plain
from eval_assets.files.yaml_files import read_yaml


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "evals.yaml").write_text(text, encoding="utf-8")
        return read_yaml(tmp_path / "evals.yaml", "evals.yaml")

    return read


TEXTS = ["no", "on", "12:30", "007", "0x1F", "1_000", "+4420", "2024-01-02", "NULL", ".inf", "12e4567", "="]
VALUES = {"1.10": 1.1, "1e3": 1000.0, ".5": 0.5, "-3": -3, "true": True, "False": False}


@pytest.mark.parametrize(("typed", "value"), [*zip(TEXTS, TEXTS, strict=True), *VALUES.items()])
def test_an_unquoted_scalar_gives_its_typed_text_and_its_value(read, typed, value):
    scalar = copy.deepcopy(read(f"value: {typed}").data)["value"]
    assert as_text(scalar) == typed
    assert json.dumps(plain(scalar)) == json.dumps(value)


def test_a_mapping_overrides_what_it_merges_and_the_first_source_wins(read):
    data = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: {<<: *a}").data
    assert (data["c"], data["d"]) == ({"x": 3, "y": 1, "z": 2}, {"x": 1, "y": 1})


def test_a_path_gives_the_line_of_its_deepest_existing_key(read):
    document = read(
        "# top\nsuites:\n  qa:\n    checks:\n      - type: equals\n\n      - type: regex\n        value: x\n"
    )
    checks = ["suites", "qa", "checks"]
    paths = [checks, [*checks, 1], [*checks, 1, "value"], [*checks, 9, "type"], ["models"]]
    assert [document.line_of(path) for path in paths] == [4, 7, 8, 4, 2]


def test_an_empty_file_has_no_data(read):
    assert read("# nothing yet\n").data is None


def chain(length, width):
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * width}]\n" for n in range(length))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n  b: 1\n  b: 2\n", "line 3: the key .b. is also on line 2"),
        ("a: 1\n---\nb: 2\n", "line 3: a second document"),
        ("a:\n\tb: 1\n", "line 2: .*Indent with spaces"),
        ("a: &a [*a]\n", "no complete &a"),
        ("a: {<<: 1}\n", "merges only mappings"),
        (chain(12, 10), "aliases expand"),
        (chain(70, 1), "nested more than 64"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
