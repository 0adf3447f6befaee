import re
from pathlib import Path

import pytest
import typer

from eval_assets.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def command_names(group, prefix=""):
    for name, command in group.commands.items():
        yield from command_names(command, f"{name} ") if hasattr(command, "commands") else [prefix + name]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_is_in_the_manual():
    listed = set(re.findall(r"`([a-z][a-z -]*[a-z])", (ROOT / "docs/commands.md").read_text()))
    assert set(command_names(typer.main.get_command(app))) <= listed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_python_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1], names)
    assert names["report"].total_count == 1
