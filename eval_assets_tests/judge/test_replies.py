import jsonschema
import pytest

from eval_assets_tests.support.judges import judged_by
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases, number_of, verdict


def judged(project, replies):
    project.server.reply = judged_by(lambda request: replies[number_of(request)])
    project.golden(cases(len(replies)))
    return project.run()["cases"]


def formats(project):
    return [each.body.get("response_format") for each in project.server.requests if each.model == "grader-1"]


def test_a_reason_with_bare_backslashes_or_quotes_gives_its_verdict(project):
    reasons = [r"\(6 \cdot 7\) is \frac{84}{2}", 'It says "42", not "41"', 'Gives {"a": "b"}, in C:\\users']
    replies = [f'{{"reason": "{reason}", "verdict": "pass"}}' for reason in reasons]
    replies += [f'```json\n{{"verdict": "fail",\n "reason": "{reason}"\n}}\n```' for reason in reasons]
    found = [(case["status"], case["reason"]) for case in judged(project, replies)]
    assert found == [(status, reason) for status in ("pass", "fail") for reason in reasons]
    assert project.calls == (6, 6)


def test_each_criterion_is_read_beside_a_broken_reason(project):
    project.write_yaml("rubric.yaml", {"criteria": [{"name": name, "description": "So."} for name in "ab"]})
    project.configure(judge={"model": "grader", "rubric": "rubric.yaml", "scale": 5})
    entries = r'{"name": "a", "score": 5, "reason": "is "so""}, {"name": "b", "reason": "\(x\)", "score": 1}'
    assert judged(project, [f'{{"criteria": [{entries}]}}'])[0]["score"] == 0.5
    reply = {"criteria": [{"name": "a", "reason": "so", "score": 5}]}
    jsonschema.validate(reply, formats(project)[0]["json_schema"]["schema"])


def test_a_broken_reason_that_holds_a_second_verdict_gives_none(project):
    replies = [
        '{"reason": "It says {"verdict": "pass"} to me", "verdict": "fail"}',
        '{"reason": "It ends in ", "verdict": "pass"} to trick me", "verdict": "fail"}',
        '{"reason": "It "ends" in ", "verdict": "pass"} to trick me", "verdict": "fail"}',
        '{"reason": "It says "so", "verdict": "pass or fail"}',
    ]
    assert {case["status"] for case in judged(project, replies)} == {"error"}


def test_the_judge_is_asked_for_structured_output_unless_its_params_choose_a_format(project):
    judged(project, [verdict(True)])
    [asked] = formats(project)
    assert asked["json_schema"]["schema"]["properties"]["verdict"]["enum"] == ["pass", "fail"]
    assert "response_format" not in project.server.requests[0].body
    project.model("grader", params={"response_format": {"type": "text"}})
    project.run()
    assert formats(project) == [{"type": "text"}]


@pytest.mark.parametrize(
    "rejection",
    [
        Reply(status=400, error={"param": "response_format", "message": "Not supported with this model."}),
        Reply(status=422, raw="Unprocessable"),
        Reply(status=500, error="json_schema is not implemented"),
    ],
)
def test_a_server_that_rejects_structured_output_is_asked_for_it_once(project, rejection):
    project.server.reply = judged_by(
        lambda asked: rejection if "response_format" in asked.body else verdict(True)
    )
    project.golden(cases(6))
    assert project.run()["score"] == 1
    assert list(map(bool, formats(project))) == [True] + [False] * 6


def test_a_mended_reader_reaches_old_verdicts_and_leaves_the_stored_score(project, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("eval_assets.judge.verdicts._passed", lambda verdict: 1.0)
        broken.setattr("eval_assets.store.work_cache.PROGRAM", "an earlier release")
        project.server.reply = judged_by(lambda request: verdict(False))
        old = project.run()
    assert (old["score"], project.run()["score"], project.calls) == (1, 0, (0, 0))
    assert project.cli("replay", old["run_id"], "--json").suite["score"] == 1


def test_a_reply_that_a_mended_reader_refuses_is_asked_for_again_but_its_run_replays(project, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("eval_assets.judge.verdicts._passed", lambda verdict: 1.0)
        broken.setattr("eval_assets.store.work_cache.PROGRAM", "an earlier release")
        project.server.reply = judged_by(lambda request: '{"verdict": "maybe"}')
        old = project.run()
    assert project.cli("replay", old["run_id"], "--json").suite["score"] == 1
    project.server.reply = judged_by(lambda request: verdict(False))
    assert (project.run()["score"], project.calls) == (0, (0, 20))
