"""The reserve cases of a gate, in the workbench."""

import csv

from eval_assets_tests.gate.test_reserve_shown import PROMOTE, swap


def test_the_workbench_keeps_reserve_cases_apart_from_golden_ones_of_the_same_id(project, workbench):
    swap(project)
    gate = project.gate()
    page = workbench.get(f"/runs/{gate['run_id']}").text
    assert "Reserve cases that moved" in page and page.count(PROMOTE) == 1
    export = workbench.get(f"/runs/{gate['run_id']}/cases.csv?status=worse").content.decode("utf-8-sig")
    rows = list(csv.DictReader(export.splitlines()))
    assert {row["id"] for row in rows if row["in_reserve"] == "False"} == {f"c{n}" for n in range(10, 18)}
    assert len(rows) == gate["worse_count"] > 8
    assert "by 1 past gate" in workbench.get("/").text
