"""An app may read the files of its own yardstick."""

import json

import pytest

from eval_assets_tests.support.project import GOLDEN, RUBRIC, cases


def schema_of(key):
    return json.dumps({"type": "object", "required": [key]})


def app_that_fills(path):
    keys = f"json.load(open({path}))['required']"
    return f"import glob, json\n\ndef answer(input):\n    return dict.fromkeys({keys}, 1)\n"


@pytest.mark.parametrize(
    ("app", "target"),
    [
        (app_that_fills("'schemas/order.json'"), {"python": "app:answer"}),
        (app_that_fills("glob.glob('schemas/*')[0]"), {"python": "app:answer"}),
        ("sed 's/.*\\[\\(.*\\)\\].*/{\\1: 1}/' schemas/*", {"command": ["sh", "app.py"]}),
    ],
    ids=["by name", "by pattern", "in another language"],
)
def test_an_app_answers_anew_when_the_schema_that_it_shares_with_a_check_is_edited(project, app, target):
    project.write("app.py", app)
    project.write("schemas/order.json", schema_of("total"))
    project.golden(cases(2))
    project.configure(
        judge=None, target=target, checks=[{"type": "json_schema", "schema": "schemas/order.json"}]
    )
    project.run()
    assert project.run()["calls"]["generation"]["made"] == 0
    project.write("schemas/order.json", schema_of("amount"))
    assert project.run()["score"] == 1


def test_only_the_files_of_a_yardstick_that_the_app_opens_cost_new_answers(project):
    project.write(
        "app.py", "import glob\n\ndef answer(input):\n    return open(glob.glob('rubrics/*')[0]).read()\n"
    )
    project.write("README.md", f"The cases are in {GOLDEN}.")
    project.golden(cases(2))
    project.configure(target={"python": "app:answer"})
    project.run()
    project.golden(cases(2, expected="polite"))
    assert project.run()["calls"]["generation"]["made"] == 0
    project.write(RUBRIC, "The answer is polite and short.")
    assert project.run()["cases"][0]["output"] == "The answer is polite and short."
