"""Calibrating the judge."""

from typing import Annotated

import typer

from eval_assets.cli.shared import AsJson, OneSuite, add_commands, new_group, print_json, show
from eval_assets.errors import ExitCode

DISAGREEMENTS_SHOWN = 10


def calibrate(suite: OneSuite = None, as_json: AsJson = False) -> int:
    """Measure how far the judge agrees with the suite's labels."""
    from eval_assets.cli.sessions import materialize_all, open_session
    from eval_assets.reports.judge_text import calibration_rows, standing_lines
    from eval_assets.reports.terminal import grid

    with open_session() as session:
        plan = session.plan_calibration(suite)
        materialize_all(session, [plan])
        found = session.calibration(plan)
    assert found
    if as_json:
        print_json(found.to_json())
    else:
        show(*standing_lines(found), "", grid(["figure", "value", "95% interval"], calibration_rows(found)))
        rows = [
            (d.id, d.label, d.verdict, " | ".join(d.outputs)[:120], d.reason[:120])
            for d in found.disagreements
        ]
        if rows:
            title = f"Where the judge and the labels differ (--json has up to 200 of these {len(rows)})"
            show("", title, grid(["id", "label", "judge", "answer", "reason"], rows[:DISAGREEMENTS_SHOWN]))
    return ExitCode.NO_ANSWER if found.errors else ExitCode.DONE


def pick(
    suite: OneSuite = None,
    count: Annotated[int, typer.Option(min=1, help="How many answers.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Add recorded answers to the label file, drawn at random and with the label left blank."""
    from eval_assets.cli.sessions import open_session
    from eval_assets.judge import picking

    with open_session() as session:
        name = session.project.only_suite(suite)
        file = picking.LabelFile(session.project, name)
        picked = session.engine.loop.wait(picking.pick(session.engine, name, file, count))
    if picked:
        file.add(picked)
    if as_json:
        print_json({"picked": len(picked), "file": file.name})
    elif picked:
        values = "1 or 2" if file.is_pairwise else "pass or fail"
        show(
            f"Added {len(picked)} to {file.name}. Set each `label` to {values}, and `source` to human or model."
        )
    else:
        show("No judged answer is left to label. Each new run brings more.")


judge = new_group("Measure the judge against labels.")
add_commands(judge, calibrate, pick)
