import fcntl
import json
import sys

import pytest

from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed, InputError
from eval_assets.git.commands import workspace_of
from eval_assets_tests.support.code_targets import complete


@pytest.fixture
def workspace(tmp_path):
    return workspace_of(tmp_path)


@pytest.mark.parametrize(
    ("printed", "text"),
    [
        ("$(date) 退货\n\n", "$(date) 退货\n"),
        ("a\r\n", "a"),
        ("", ""),
        ("007", "007"),
        ('{"output": "a", "cost": 1}\n', "a"),
        ('{"output":"a","unit":"kW"}', '{"output":"a","unit":"kW"}'),
        ('{"answer":"a"}', '{"answer":"a"}'),
        pytest.param("[" * 10**6, "[" * 10**6, id="large"),
    ],
)
def test_standard_output_is_the_answer(workspace, printed, text):
    assert complete(workspace, printed, command=["cat"]).answer.text == text


def test_a_conversation_its_id_and_its_vars_reach_the_command(workspace):
    case = Case("c7", [{"role": "user", "content": "hi"}], vars={"plan": "$HOME"})
    script = 'printf "%s\\n" "$EVAL_CASE_ID" "$EVAL_CASE_VARS"; cat'
    case_id, variables, messages = complete(workspace, case, command=["sh", "-c", script]).answer.text.split(
        "\n"
    )
    assert (case_id, json.loads(variables), json.loads(messages)) == ("c7", case.vars, case.input)


def test_a_command_need_not_read_its_input_and_gets_no_shell(workspace):
    assert complete(workspace, "x" * 10**6, command=["echo", "$HOME;*"]).answer.text == "$HOME;*"


def test_a_non_zero_exit_is_an_error_with_its_cause_and_no_secret(workspace, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "sk-0123456789")
    with pytest.raises(CallFailed, match=r"exit code 3. Its output ends:\nbad \[secret\]"):
        complete(workspace, command=["sh", "-c", "echo fine; echo bad $SOME_TOKEN >&2; exit 3"])


def test_a_timeout_ends_all_that_the_command_started(workspace, tmp_path):
    script = "exec 9> lock; \"$0\" -c 'import fcntl; fcntl.flock(9, 2)'; (sleep 60; touch survived) & wait"
    with pytest.raises(CallFailed, match="timeout"):
        complete(workspace, command=["sh", "-c", script, sys.executable], timeout=1)
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert not (tmp_path / "survived").exists()


def test_a_helper_left_in_the_background_does_not_hold_up_the_answer(workspace):
    assert complete(workspace, command=["sh", "-c", "(sleep 60; echo late) & echo a"]).answer.text == "a"


def test_endless_output_is_cut_short(workspace):
    with pytest.raises(CallFailed, match="over 16 MB"):
        complete(workspace, command=["yes"])


def test_vars_too_large_for_the_environment_fail_their_case(workspace):
    with pytest.raises(CallFailed, match="too large"):
        complete(workspace, Case("c", "", vars={"text": "x" * 10**7}), command=["cat"])


@pytest.mark.parametrize(("program", "cure"), [("./absent", "Correct its name"), ("./plain.sh", "chmod")])
def test_a_program_that_cannot_start_is_bad_input(workspace, tmp_path, program, cure):
    (tmp_path / "plain.sh").write_text("#!/bin/sh\n")
    with pytest.raises(InputError, match=cure):
        complete(workspace, command=[program])
