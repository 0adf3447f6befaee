"""Where the reserve cases that a gate drew are shown, what `power` learns from them, and their pruning."""

import pytest

from eval_assets.pipeline.planning import stored_plan
from eval_assets.project.opening import open_store
from eval_assets.runs.suite import RESERVE_SNAPSHOT
from eval_assets_tests.support.project import cases

RESERVE = "golden/reserve.jsonl"
PROMOTE = "eval-assets golden promote --reserve ID --by NAME"
# The reserve's ids are those of golden cases, which ask something else.
DRAWN = [case | {"id": f"c{n}"} for n, case in enumerate(cases(range(100, 300)))]


def swap(project):
    """A change that mends 7 golden cases and breaks 8, and breaks most of the reserve."""
    project.write_jsonl(RESERVE, DRAWN)
    project.start_from(cases(40), "break 30-37 break 100-120", judge=None, reserve=RESERVE)
    project.prompt("break 10-18 break 120-240")


def stored_snapshots():
    with open_store() as store:
        return store.snapshots.versions()


def test_each_format_marks_reserve_cases_and_says_once_how_to_promote_one(project, tmp_path):
    swap(project)
    files = {kind: tmp_path / kind for kind in ("markdown", "junit", "html")}
    shown = project.cli("gate", *(part for kind, path in files.items() for part in (f"--{kind}", path)))
    texts = {kind: path.read_text().replace("\\", "") for kind, path in files.items()}
    for text in (" ".join(shown.out.split()), *texts.values()):
        assert text.count("Drawn from the reserve: ") == text.count(PROMOTE) == 1
    assert "(production, reserve): score 100.0 to 0.0" in texts["junit"]
    assert '<span class="badge mark">reserve</span>' in texts["html"]


def test_the_view_has_each_drawn_case_until_its_gate_is_pruned(project):
    swap(project)
    gate = project.gate()
    rows = project.sql("select r.* from reserve_cases r join gates using (run_id, base_run_id)")
    assert len(rows) == gate["reserve_cases"] > 0
    fallen = next(row for row in rows if row["score"] < row["baseline_score"])
    number = 100 + int(fallen["case_id"][1:])
    assert (fallen["input"], fallen["baseline_output"], fallen["output"]) == (
        f"question {number}",
        f"It is item {number}.",
        "No idea.",
    )
    project.approve(gate)
    project.cli("prune", "--older-than", 0)
    assert project.sql("select * from reserve_cases") == []


def test_power_assumes_a_usual_swap_until_a_gate_has_seen_a_broad_change(project):
    swap(project)
    project.run()
    assert "by default" in " ".join(project.cli("power").out.split())
    gate = project.gate()
    found = project.cli("power", "--json").json
    assert gate["mde"] == next(size["broad_mde"] for size in found["sizes"] if size["cases"] == 40)
    assert (found["broad_gates"], found["lasting_share"]) == (1, 1)
    assert found["flip_share"] == pytest.approx(15 / 40, abs=0.04)
    assert found["broad_cases_needed"] > found["cases_needed"]


def test_power_counts_the_reserve_for_a_broad_change_only(project):
    def now():
        return next(size for size in project.cli("power", "--json").json["sizes"] if size["cases"] == 20)

    project.run()
    alone = now()
    project.write_jsonl(RESERVE, DRAWN)
    project.configure(reserve=RESERVE)
    helped = now()
    assert helped["mde"] == alone["mde"]
    assert helped["broad_mde"] < alone["broad_mde"] / 2


def test_every_plan_that_pruning_leaves_can_be_opened(project):
    project.start_from(prompt="Be brief.", judge=None)
    project.prompt("Be kind.")
    project.merge()
    project.run()
    project.git("switch", "--quiet", "--create", "side")
    project.prompt("Be quick.")
    project.commit()
    project.prompt("Be kind.")
    project.gate("--base", "HEAD")
    before = stored_snapshots()
    project.cli("prune", "--older-than", 0)
    assert stored_snapshots() < before
    with open_store() as store:
        keys = [key for key, (_, plan) in store.plans.all().items() if "kind" in plan]
        assert {stored_plan(store, key).suite.name for key in keys} == {"support"}


def test_pruning_keeps_a_reserve_only_while_a_plan_names_it(project):
    def reserves_after_pruning(days):
        project.cli("prune", "--older-than", days)
        return sum(name.startswith(RESERVE_SNAPSHOT) for name in stored_snapshots())

    project.write_jsonl(RESERVE, DRAWN)
    project.start_from(judge=None, reserve=RESERVE)
    project.run()  # the base's own plan, which has no reserve
    project.prompt("Be brief.")
    project.gate()
    assert [reserves_after_pruning(30), reserves_after_pruning(0)] == [1, 0]
