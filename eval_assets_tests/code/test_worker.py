import asyncio
import fcntl
import os
import py_compile
import subprocess
import sys

import pytest

from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed, InputError, RunStopped
from eval_assets.git.commands import workspace_of
from eval_assets.usercode.worker import PythonWorker
from eval_assets_tests.support.code_targets import complete, complete_all

TARGET = {"python": "agent:answer"}


@pytest.fixture
def project(tmp_path):
    def write(source):
        (tmp_path / "agent.py").write_text(source)
        return workspace_of(tmp_path)

    return write


def call(workspace, *args, **offered):
    async def run():
        worker = PythonWorker(workspace, concurrency=2, timeout=30)
        try:
            return await worker.call("agent:answer", *args, **offered)
        finally:
            await worker.aclose()

    return asyncio.run(run())


def test_a_function_gets_only_what_it_names_and_never_the_expected_answer(project):
    workspace = project("def answer(input, id, expected=None, **rest): return [input, id, expected, rest]")
    completion = complete(workspace, Case("c7", "hi", expected=("secret",), vars={"a": 1}), **TARGET)
    assert completion.answer.text == '["hi", "c7", null, {}]'
    assert completion.latency > 0


def test_rich_results_become_json(project):
    source = """
import dataclasses, numpy, pydantic
@dataclasses.dataclass
class Plain: score: object
class Model(pydantic.BaseModel): tags: set[str]
def answer(): return [Plain(numpy.float32(0.5)), Model(tags={"a"}), numpy.bool_(True)]
"""
    assert call(project(source)) == [{"score": 0.5}, {"tags": ["a"]}, True]


@pytest.mark.parametrize(
    "source",
    [
        "import threading\nall_in = threading.Barrier(4)\ndef answer(q): all_in.wait(); return q",
        "import asyncio\nall_in = asyncio.Barrier(4)\nasync def answer(q): await all_in.wait(); return q",
    ],
)
def test_calls_run_side_by_side(project, source):
    outcomes = complete_all(project(source), "abcd", **TARGET, timeout=20)
    assert [outcome.answer.text for outcome in outcomes] == list("abcd")


def test_one_call_at_a_time_stays_on_the_importing_thread(project):
    source = (
        "import sqlite3\ndb = sqlite3.connect('')\ndef answer(q): return db.execute('select 1').fetchone()"
    )
    assert complete(project(source), **TARGET, concurrency=1).answer.text == "[1]"


def test_prints_and_reads_reach_neither_us_nor_the_protocol(project, capfd):
    source = (
        "import os, sys\nprint('hi')\ndef answer(q): os.write(1, b'{' * 10**6); return sys.stdin.read() + q"
    )
    assert complete(project(source), **TARGET).answer.text == "hello"
    assert capfd.readouterr() == ("", "")


FAULTY = """
import os, re, sys, threading, time
def answer(q):
    if q == "raise": raise KeyError("gone")
    if q == "exit": sys.exit(3)
    if q == "crash": print("last words"); os._exit(7)
    if q == "hang": threading.Event().wait()
    if q == "freeze": re.match("(a+)+b", "a" * 99)
    if q == "none": return None
    if q == "object": return object()
    if q == "huge": return "x" * 2**24
    time.sleep(0.05)
    return q
"""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "KeyError: 'gone' (agent.py, line 4)"),
        ("exit", "SystemExit: 3"),
        ("crash", "exit code 7. Its output ends:\nlast words"),
        ("hang", "`timeout` of 1 s"),
        ("freeze", "`timeout` of 1 s"),
        ("none", "is None"),
        ("object", "is not JSON"),
        ("huge", "over 16 MB"),
    ],
)
def test_a_fault_costs_its_own_case_only(project, fault, cause):
    timeout = 1 if fault in ("hang", "freeze") else 30
    failed, *others = complete_all(
        project(FAULTY), [fault, *"abcde"], **TARGET, concurrency=3, timeout=timeout
    )
    assert isinstance(failed, CallFailed)
    assert cause in str(failed)
    assert [outcome.answer.text for outcome in others] == list("abcde")


def test_a_call_that_waited_on_a_hung_one_is_repeated(project):
    source = """
import threading, time
lock = threading.Lock()
def answer(q):
    if q == "hang": lock.acquire(); threading.Event().wait()
    time.sleep(0.2)
    with lock: return q
"""
    failed, innocent = complete_all(project(source), ["hang", "a"], **TARGET, timeout=1)
    assert isinstance(failed, CallFailed)
    assert innocent.answer.text == "a"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\nimport absent", "agent.py, line 2: ModuleNotFoundError: No module named 'absent'"),
        ("\n\ndef answer(", "agent.py, line 3: SyntaxError"),
        ("def other(): pass", "agent.py: agent has no function `answer`"),
        ("import os; os._exit(5)", "exit code 5"),
    ],
)
def test_code_that_cannot_be_imported_is_bad_input(project, source, message):
    with pytest.raises(InputError, match=message):
        call(project(source))


def test_no_error_holds_a_secret(project, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789")
    source = """
import os
def answer(q):
    key = os.environ["SOME_API_KEY"]
    if q == "raise": raise ValueError(key)
    if q == "crash": print(key); os._exit(1)
"""
    for outcome in complete_all(project(source), ["raise", "crash"], **TARGET):
        assert "[secret]" in repr(outcome)
        assert "sk-0" not in repr(outcome)


def test_bytecode_is_neither_trusted_nor_written(project, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    project("def answer(): return 'old'")
    stat = (tmp_path / "agent.py").stat()
    py_compile.compile(tmp_path / "agent.py")
    workspace = project("def answer(): return 'new'")
    os.utime(tmp_path / "agent.py", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert call(workspace) == "new"
    (tmp_path / "src").mkdir()
    (tmp_path / "src/helper.py").write_text("def answer(): return 'helper'")
    assert call(project("from helper import answer")) == "helper"
    assert not (tmp_path / "src/__pycache__").exists()


def test_setup_runs_once_before_the_import(project, tmp_path):
    setup = "echo ran >> log; echo 'def answer(q): return q' > built.py"
    outcomes = complete_all(project("from built import answer"), "abc", **TARGET, setup=setup)
    assert [outcome.answer.text for outcome in outcomes] == list("abc")
    assert (tmp_path / "log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("setup", "cause"), [("echo no disk >&2\nfalse\ntrue", "no disk"), (["./absent"], "could not start")]
)
def test_a_failed_setup_stops_the_run(project, setup, cause):
    with pytest.raises(RunStopped, match=cause):
        complete(project(""), **TARGET, setup=setup)


def test_user_code_ends_when_we_are_killed(project, tmp_path):
    project("""
import fcntl, os, time
def answer(q):
    held = open("lock", "w")
    fcntl.flock(held, fcntl.LOCK_EX)
    open("ready", "w").close()
    time.sleep(60)
    open("survived", "w").close()
""")
    os.mkfifo(tmp_path / "ready")
    script = f"""
from pathlib import Path
from eval_assets.git.commands import workspace_of
from eval_assets_tests.support.code_targets import complete
complete(workspace_of(Path({str(tmp_path)!r})), python="agent:answer")
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as parent:
        (tmp_path / "ready").read_text()
        parent.kill()
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # free once the worker is gone
    assert not (tmp_path / "survived").exists()
