"""One private address is a stub on a laptop and the real model in CI, and both use one ledger."""

import pytest

from eval_assets.providers.endpoints import is_private
from eval_assets_tests.support.project import help_desk, verdict
from eval_assets_tests.support.servers import running_postgres


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def on(postgres, tmp_path, monkeypatch):
    """Moves to a machine, which has a store folder of its own and the shared ledger."""
    url = postgres.new_database()

    def move(machine, ledger=url):
        monkeypatch.setenv("EVAL_ASSETS_STORE", str(tmp_path / machine))
        monkeypatch.setenv("EVAL_ASSETS_DATABASE_URL", ledger)

    return move


def stub(request):
    return verdict(True) if request.model == "grader-1" else help_desk(request).removesuffix(" How rude.")


def test_a_verdict_rests_on_answers_that_its_own_machine_got(project, on):
    project.start_from()
    project.prompt("insult 0-20")
    on("laptop")
    project.server.reply = stub
    assert project.gate()["verdict"] == "pass"
    on("server")
    project.server.reply = help_desk
    assert (project.gate()["verdict"], project.run()["score"], project.calls) == ("block", 0, (0, 0))
    on("laptop")
    assert (project.run()["score"], project.calls) == (1, (0, 0))


def test_a_judge_at_a_private_address_is_asked_by_each_machine(project, on):
    project.write("out.csv", "id,output\n" + "".join(f"c{n},item {n} rude\n" for n in range(20)))
    project.configure(target={"outputs": "out.csv"})
    scores = []
    for machine, project.server.reply in (("laptop", stub), ("server", help_desk)):
        on(machine)
        scores.append(project.run()["score"])
    assert scores == [1, 0]


def test_another_machines_run_is_no_anchor(project, on):
    project.prompt("insult 0-10")
    project.commit()
    on("laptop")
    project.server.reply = stub
    project.run()
    project.start_from(prompt="Kindly insult 0-10")
    project.prompt("Please insult 0-10")
    on("server")
    project.server.reply = help_desk
    assert project.gate()["verdict"] == "pass"


def test_machines_of_one_site_share_their_answers(project, on, monkeypatch):
    monkeypatch.setenv("EVAL_ASSETS_SITE", "office")
    for machine, calls in (("one", (20, 20)), ("two", (0, 0))):
        on(machine)
        assert (project.run()["score"], project.calls) == (1, calls)


def test_a_moved_store_keeps_its_answers_for_its_own_machine(project, on):
    on("laptop", ledger="")
    project.run()
    on("laptop")
    assert project.cli("store", "move").code == 0
    for machine, calls in (("laptop", (0, 0)), ("server", (20, 20))):
        on(machine)
        assert (project.run()["score"], project.calls) == (1, calls)


def test_only_public_addresses_mean_the_same_everywhere():
    private = [
        "localhost:80",
        "127.1",
        "[::1]",
        "0.0.0.0",
        "10.0.0.7",
        "ollama",
        "host.docker.internal",
        "a.local.",
    ]
    hosts = [*private, "api.openai.com", "8.8.8.8"]
    assert [host for host in hosts if is_private(f"http://{host}/v1")] == private
