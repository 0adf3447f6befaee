import gzip
import json
import random
import subprocess

from eval_assets import Store
from eval_assets.github import data_branch
from eval_assets_tests.support.project import PROMPT


def text(seed, paragraphs):
    chance = random.Random(seed)
    return "\n\n".join(f"question {n} {chance.randbytes(300).hex()}" for n in range(paragraphs))


def packs(hosting):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=hosting.remote, capture_output=True, check=True).stdout

    names = git("ls-tree", "-r", "--name-only", "eval-assets-data").decode().split()
    return {name: git("show", f"eval-assets-data:{name}") for name in names}


def rows(hosting, table):
    lines = (line for pack in packs(hosting).values() for line in gzip.decompress(pack).splitlines()[1:])
    return [row for name, row in map(json.loads, lines) if name == table]


def test_an_edit_adds_kilobytes_and_every_trend_point_replays_from_the_branch_alone(hosting, monkeypatch):
    monkeypatch.setattr(data_branch, "PACKS_IN_A_FOLDER", 2)
    monkeypatch.setattr(data_branch, "BYTES_AT_ONCE", 1)
    project, sizes, runs = hosting.project, [], []
    hosting.project.git("-C", str(hosting.remote), "config", "receive.denyNonFastForwards", "true")
    project.configure(target={"model": "bot", "prompt": PROMPT, "retrieval": {"index": "kb"}})
    for edit in ("", "One line.", "Another line."):
        project.write("kb/manual.md", f"{text(1, 200)}\n\n{edit}\n\n{text(2, 200)}")
        hosting.push_main()
        hosting.on_push()
        runs.append(project.cli("replay", hosting.trend()[-1]["run_id"], "--json").suite)
        sizes.append(sum(map(len, packs(hosting).values())))
        project.cli("prune", "--older-than", 0)
    assert sizes[2] - sizes[1] < 30_000 < 120_000 < sizes[0]
    assert sorted(name.count("/") for name in packs(hosting)) == [0, 1, 1]

    hosting.wipe_cache()
    project.cli("github", "sync")
    assert [point["run_id"] for point in hosting.trend()] == [run["run_id"] for run in runs]
    for run in runs:
        again = project.cli("replay", run["run_id"], "--json").suite
        assert (again["score"], again["cases"], project.calls) == (1, run["cases"], (0, 0))


def test_the_branch_keeps_a_short_gate_that_can_be_reviewed_and_pruning_shortens_it_here(hosting):
    project = hosting.project
    for number in range(60):
        project.write(f"notes/{number}.md", text(number, 5))
    pull = hosting.push(1, "break 0-20")
    gate = hosting.on_pull(pull).suite
    assert gate["verdict"] == "block"
    [shared] = rows(hosting, "eval_gates")
    assert len(json.dumps(shared["report"])) < 40_000 < len(json.dumps(gate["diff"]))
    assert "Cut from this copy: 11 more differences." in shared["report"]["diff"]["notes"]
    assert not [row for row in rows(hosting, "eval_facts") if row["key"].startswith("case moves/")]

    def after_pruning():
        project.cli("prune", "--older-than", 0)
        store = Store(hosting.cache)
        kept = store.gates.details(shared["gate_id"], "report")["diff"], store.case_moves.all()
        store.close()
        return [bool(each) for each in kept]

    assert after_pruning() == [True, True]
    cache = hosting.cache.rename(hosting.cache.with_name("set aside"))
    hosting.on_comment(1, "maintainer", hosting.approval(1))
    assert hosting.state(pull) == "success"

    hosting.wipe_cache()
    cache.rename(hosting.cache)
    project.cli("github", "sync")
    assert after_pruning() == [False, False]


def test_a_long_edit_is_known_again_by_a_bounded_part_of_its_lines(project):
    lines = [f"line {n}" for n in range(5000)]
    project.start_from(prompt="\n".join(lines), judge=None)
    project.prompt("\n".join(line + "x" * (n % 2) for n, line in enumerate(lines)))
    gate_id = project.gate()["gate_id"]
    store = Store(project.path / ".evals")
    [trace] = store.gates.details(gate_id, "terms")["traces"].values()
    store.close()
    assert 1000 < len(trace) <= 2000


def test_a_laptop_does_not_reuse_what_jobs_got_from_a_private_address(hosting):
    project = hosting.project
    hosting.on_push()
    project.server.reply = lambda request: "A stub."
    with hosting.laptop() as laptop:
        laptop.delenv("GITHUB_EVENT_NAME")
        assert project.cli("github", "sync").code == 0
        assert project.run()["score"] == 0
