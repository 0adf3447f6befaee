import pytest

from eval_assets.datasets.golden_files import golden_from_records
from eval_assets.scorers import exact_match
from eval_assets_tests.support.checking import check

ORDER = {"id": 1, "items": ["tea", "東京"]}


@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        ('{"items":["tea","\\u6771\\u4eac"],\n  "id":1.0}', True),
        ('```json\n{"items": ["tea", "東京"], "id": 1}\n```', True),
        ('`{"items": ["tea", "東京"], "id": 1}`', True),
        ('{"id": 1, "items": ["東京", "tea"]}', False),
        ('{"id": true, "items": ["tea", "東京"]}', False),
        ('{"id": "1", "items": ["tea", "東京"]}', False),
        ('{"id": 1, "items": ["tea", "東京"], "more": null}', False),
    ],
)
def test_an_expected_object_is_compared_as_json(answer, passed):
    [case] = golden_from_records([{"input": "q", "expected": ORDER}], "cases").cases
    assert check({"type": "equals"}, answer, expected=case.expected).passed is passed
    assert check({"type": "equals", "value": ORDER}, answer).passed is passed
    assert exact_match("q", ORDER, answer) == passed


def test_a_list_of_objects_is_one_answer():
    settings = {"type": "equals", "value": [{"a": 1}, {"b": 2}]}
    assert check(settings, '[{"a":1},{"b":2}]').passed
    assert not check(settings, '{"a":1}').passed


def test_the_reason_names_the_value_that_differs():
    assert "`id` is 2, not 1" in check({"type": "equals", "value": {"id": 1}}, '{"id": 2}').reason
