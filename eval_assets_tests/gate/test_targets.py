"""Gates on targets that are code or a live service."""

import subprocess
import sys
import sysconfig

from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import cases

PYPROJECT = '[project]\nname = "shop"\nversion = "1"\n[build-system]\nrequires = ["setuptools"]\n'
AGENT = (
    "from shop.words import noun\n\ndef answer(question):\n    return question.replace('question', noun)\n"
)


def test_an_editable_agent_in_a_subfolder_is_measured_apart_from_its_base(project, tmp_path, monkeypatch):
    folder = project.path / "services/shop"
    suite = {"golden": "golden.jsonl", "target": {"python": "shop.agent:answer"}}
    checks = [{"type": "python", "function": "shop.rules:is_right"}]
    project.write_yaml("services/shop/evals.yaml", {"suites": {"shop": {**suite, "checks": checks}}})
    project.write_jsonl("services/shop/golden.jsonl", cases(20))
    project.write("services/shop/pyproject.toml", PYPROJECT)
    project.write("services/shop/src/shop/__init__.py", "")
    project.write("services/shop/src/shop/agent.py", AGENT)
    project.write("services/shop/src/shop/words.py", "noun = 'item'\n")
    project.write(
        "services/shop/src/shop/rules.py",
        "def is_right(input, expected, actual):\n    return expected == actual\n",
    )
    project.write(".gitignore", "*.egg-info\n__pycache__\n")
    project.start_from()

    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    python = environment / "bin/python"
    install = [
        python,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-index",
        "--no-build-isolation",
        "--editable",
        folder,
    ]
    subprocess.run(install, check=True, capture_output=True)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.chdir(folder)

    project.write("services/shop/src/shop/words.py", "noun = 'thing'\n")
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"], gate["score"]) == ("block", 1, 0)
    project.write("services/shop/src/shop/words.py", "noun = 'item'\n")
    project.write("services/billing/tax.py", "rate = 0.2\n")
    assert project.gate()["verdict"] == "pass"


def test_a_command_that_exits_non_zero_is_undecided(project):
    project.write("bot.sh", "echo item")
    project.start_from(cases(5, expected="item"), target={"command": ["sh", "bot.sh"]}, judge=None)
    project.write("bot.sh", "exit 3")
    gate = project.gate("--markdown", "report.md")
    assert (gate["verdict"], gate["counts"]["errors"]) == ("undecided", 5)
    project.approve(gate)
    assert project.gate("--markdown", "report.md")["verdict"] == "pass"


def service(broken=lambda request: False):
    return lambda request: Reply(
        json={"output": "No." if broken(request) else request.body["input"].replace("question", "item")}
    )


def test_a_live_service_needs_a_recorded_run_of_the_default_branch(project):
    project.server.reply = service()
    project.start_from(target={"http": project.server.url}, judge=None)
    gate = project.gate()
    assert gate["verdict"] == "undecided"
    assert "baseline_url" in gate["reasons"][0]
    project.switch("main")
    project.run()
    project.switch("change")
    assert project.gate()["verdict"] == "pass"
    project.server.reply = service(lambda request: True)
    project.write("service.py", "first")
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"]) == ("block", 1)
    project.approve(gate)
    assert project.gate()["verdict"] == "pass"
    project.write("service.py", "second")
    assert project.gate()["verdict"] == "block"


def test_a_second_url_serves_the_base(project):
    url = project.server.url
    project.server.reply = service(lambda request: request.path.endswith("preview"))
    project.start_from(target={"http": f"{url}/preview"}, gate={"baseline_url": f"{url}/live"}, judge=None)
    gate = project.gate()
    assert (gate["verdict"], gate["baseline_score"], gate["score"]) == ("block", 1, 0)


def test_another_function_of_the_same_code_is_a_change(project):
    project.write("agent.py", "def right(q):\n    return 'item'\n\ndef wrong(q):\n    return 'no'\n")
    project.start_from(cases(10, expected="item"), target={"python": "agent:right"}, judge=None)
    project.configure(target={"python": "agent:wrong"})
    assert project.gate()["verdict"] == "block"
