import os
from collections import Counter
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from eval_assets_tests.support.project import cases, help_desk, number_of

LIVELY = "```\n@everyone ![x](http://example.invalid/x) <b>#1</b> [bold]\n::error::boo \x1b[31m\x01"


def test_the_report_answers_in_its_first_lines_and_text_stays_text(project):
    project.start_from([case | {"id": f"@team <i>{n}</i> [a](b)"} for n, case in enumerate(cases(20))])
    project.server.reply = lambda r: LIVELY if "Changed" in r.text and number_of(r) < 10 else help_desk(r)
    project.prompt("Changed")
    project.golden([case | {"id": f"@team <i>{n}</i> [a](b)"} for n, case in enumerate(cases(19))])
    outcome = project.cli("gate", "--markdown", "out/report.md", "--junit", "out/report.xml")
    lines = [" ".join(line.split()) for line in outcome.out.splitlines()]
    assert lines[0] == "support: blocked"
    assert lines[4].startswith("support score 100.0 50.0 -50.0 ")
    assert "fell 50.0 points" in lines[8]
    assert "10 cases got worse (showing 5)" in lines
    assert "from the noise seen in this run" in outcome.out
    assert lines[-2].startswith("Next: repair the change")
    assert "[bold]" in outcome.out
    assert "\x1b" not in outcome.out
    assert "::error::" not in outcome.out

    blocks = MarkdownIt("commonmark").enable("table").parse(project.read("out/report.md"))
    inline = [token for block in blocks for token in block.children or []]
    assert not {"link_open", "image", "html_inline"} & {token.type for token in inline}
    assert not any("@team" in token.content for token in inline)
    assert sum("@everyone" in block.content for block in blocks if block.type == "fence") == 10

    failure = ElementTree.parse(project.path / "out/report.xml").find("testsuite/testcase/failure")
    assert failure.get("type") == "block"
    assert "It is item 3." in failure.text


def test_power_takes_the_noise_from_repeated_samples(project):
    asked = Counter()

    def reply(request):
        number = number_of(request)
        asked[number] += 1
        flaky = number < 16 and (number + asked[number]) % 2
        return "No." if flaky or number >= 188 else help_desk(request)

    project.server.reply = reply
    assert project.cli("power").code == 2
    project.start_from(cases(200), judge=None)
    assert project.run()["score"] == 0.9
    assert project.cli("power", "--json").json["source"] == "one run"
    project.run("--fresh")
    found = project.cli("power", "--json", "--detect", "0.06").json
    sizes = {size["cases"]: size for size in found["sizes"]}
    assert sizes[200]["unpaired_noise"] == pytest.approx(0.059, abs=0.001)
    assert sizes[200]["noise"] == pytest.approx(1.96 * 4 / 200, abs=0.001)
    assert sizes[50]["mde"] > 0.06 > sizes[200]["mde"] > sizes[500]["mde"] > 0.03
    assert 200 < found["cases_needed"] < 500
    assert "±5.9" in project.cli("power").out


def test_a_closed_pipe_or_an_ascii_terminal_keeps_the_exit_code(project):
    project.start_from([case | {"input": f"¿{case['input']} 日本?"} for case in cases(20)], judge=None)
    project.prompt("break 0-1")
    closed = project.start("gate")
    closed.stdout.close()
    assert closed.wait() == 3
    narrow = project.start("gate", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert "waits for review" in narrow.communicate()[0]
    assert narrow.returncode == 3
