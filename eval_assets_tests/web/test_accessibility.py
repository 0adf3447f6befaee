"""Every page under axe-core: light on a desktop's width, and dark on a phone's."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from eval_assets.feedback.clusters import clusters_of
from eval_assets.project.opening import open_store
from eval_assets.web.access import AccessPolicy
from eval_assets.web.app import create_app
from eval_assets_tests.support.judges import labels, with_labels
from eval_assets_tests.support.project import cases, help_desk
from eval_assets_tests.targets.test_episodes import AIRLINE, FIND, MOVE, MOVED, TOOLS, scripted
from eval_assets_tests.traffic.test_monitor import add
from eval_assets_tests.web.conftest import serving

AXE = Path(__file__).parents[2] / ".tools/node_modules/axe-core/axe.min.js"
TOKEN = "a-token-of-some-length"
# The markup is the same in both, so the second view needs only the rules that colour or width can break.
VIEWS = [
    ("light", 1280, {}),
    ("dark", 375, {"runOnly": ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]}),
]
# Folded parts count too. Preloading would fetch the style sheet again, which the page's policy forbids.
FINDINGS = """async (rules) => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  for (let frames = 2; frames--;) await new Promise(requestAnimationFrame);
  const {violations} = await axe.run({...rules, preload: false, resultTypes: ["violations"]});
  const found = violations.map(v => `${v.id} (${v.impact}): ${v.nodes[0].html.slice(0, 150)}`);
  const {scrollWidth, clientWidth} = document.documentElement;
  return scrollWidth > clientWidth ? [...found, `scrolls sideways: ${scrollWidth} px`] : found;
}"""


def reply(request):
    if "Move it" not in request.text:
        return help_desk(request)
    move = ("move", {"code": "K7", "day": "Monday"}) if "Changed" in request.text else MOVE
    return scripted([FIND], [move], "Done.\n" * 40)(request)


def fill(project):
    """Give every page something to show, and return the gates of a prompt and of an agent."""
    project.server.reply = reply
    project.write("airline.py", AIRLINE)
    project.write("agent.md", "Help. {{ input }}")
    project.write_jsonl("moves.jsonl", [{"id": "m", "input": "Move it.", "expected_state": MOVED}])
    target = {"model": "bot", "prompt": "agent.md", "tools": TOOLS, "run_tools": "airline:Airline"}
    project.suites["agent"] = {"golden": "moves.jsonl", "target": target, "repeats": 2}
    with_labels(project, labels(6, wrong=1))
    project.model("large", model="large-1", price={"input": 10, "output": 20})
    project.start_from([*cases(3), *cases([3], must_pass=True, id="a_long_unbroken_id_" * 4)])
    project.prompt("Be helpful. break 0-1 insult 3-4")
    project.write("agent.md", "Changed. " + "word " * 300 + "{{ input }}")
    gates = project.cli("gate", "--blame", "--json", "--html", "../report.html").json["suites"]
    project.approve(gates[0], "reject")
    add(1, 20), add(2, 12, rude=8)
    assert project.cli("monitor", "support").code == 1
    assert project.cli("feedback", "cluster", "support").code == 0
    assert project.cli("compare", "support", "--vary", "target.model=bot,large").code == 0
    return gates


@pytest.mark.skipif(not AXE.exists(), reason="axe-core is not in .tools, where .ci/run installs it")
def test_no_page_has_a_finding_or_scrolls_sideways_on_a_phone(project, browser):
    with ThreadPoolExecutor(1) as pool:  # Playwright's event loop runs on this thread
        gates = pool.submit(fill, project).result()
    access = AccessPolicy("127.0.0.1", TOKEN)
    with open_store() as store:
        routes = create_app(store, access).openapi()["paths"]
        ids = {"run_id": gates[0]["run_id"], "cluster_id": clusters_of(store, "support")[0].id}
    paths = [path.format(**ids) for path in routes if "get" in routes[path] and not path.endswith(".csv")]
    paths += [f"/runs/{gates[1]['run_id']}", "/production?day=2025-03-02", "/costs?days=7"]
    page, findings = browser.new_page(), []
    page.add_init_script(path=AXE)  # through the browser's own protocol, so the policy stays in force

    def check(name):
        for scheme, width, rules in VIEWS:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            findings.extend(f"{name}, {scheme}: {each}" for each in page.evaluate(FINDINGS, rules))

    def send(button, status, **fields):
        for label, value in fields.items():
            page.get_by_label(label).first.fill(value)
        with page.expect_navigation() as sent:
            page.get_by_role("button", name=button).first.click()
        assert sent.value.status == status

    with serving(access) as workbench:
        page.goto(workbench.url)
        send("Sign in", 401, Token="wrong")
        check("sign-in")
        send("Sign in", 200, Token=TOKEN)
        for path in paths:
            assert page.goto(workbench.url + path).status == 200
            check(path)
        for path in ("/nowhere", "/static/nothing"):
            assert page.goto(workbench.url + path).status == 404
            check(path)
        page.goto(workbench.url + "/labels")
        page.get_by_label("Your name").fill("Ada")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        send("Pass", 200)
        check("an answer to label")
        page.goto(workbench.url + "/reviews")
        send("Approve", 400, Reason=" ")
        check("a refused form")
    page.goto((project.path.parent / "report.html").as_uri())
    check("the static report")
    page.close()
    assert not findings, "\n".join(findings)
