"""The ceiling on a judged claim, in words."""

from typing import TYPE_CHECKING

from eval_assets.judge.self_judging import family_note, ids_of
from eval_assets.reports.figures import points, signed_points

if TYPE_CHECKING:
    from eval_assets.gate.report import GateReport
    from eval_assets.judge.bridging import Bridge
    from eval_assets.judge.calibration import Calibration
    from eval_assets.runs.run import Run
    from eval_assets.stats.agreement import Estimate

LABEL_NOUNS = {
    "human": "human labels",
    "model": "model-labelled answers",
    "mixed": "labels, some of them model-labelled",
    "unstated": "labels",
}
UNCALIBRATED = (
    "The judge is uncalibrated, so nobody knows how far to trust this score. "
    "To mend that, set `judge.labels`, run `eval-assets judge pick`, and label those answers."
)
EXAMPLE_DROP = 5


def percent(share: float) -> str:
    return f"{round(share * 100, 1):g}%"


def standing_lines(calibration: "Calibration | None") -> list[str]:
    if calibration is None:
        return [UNCALIBRATED]
    labels = f"{calibration.labels:,} {LABEL_NOUNS[calibration.origin]}"
    agreement = "The judge's agreement with {} is {} ({} to {}).".format(
        labels, *map(percent, vars(calibration.agreement).values())
    )
    if calibration.is_chance:
        return [agreement, "That is no better than chance, so its findings go to review and never block."]
    if calibration.attenuation is None:
        return [
            agreement,
            "It is still uncalibrated, since all labels are alike. Label both good and bad answers.",
        ]
    reads_as = round(EXAMPLE_DROP * calibration.attenuation.value, 1)
    return [agreement, f"On judged cases, a true {EXAMPLE_DROP}-point drop reads as {reads_as:g}."]


def bridge_text(bridge: "Bridge") -> str:
    old, new = (
        "uncalibrated" if share is None else percent(share)
        for share in (bridge.old_agreement, bridge.new_agreement)
    )
    shift = (
        ""
        if bridge.shift is None
        else f"On the same answers, the new judge shifts the score by {signed_points(bridge.shift)} points. "
    )
    return f"{shift}Agreement with the labels: {old} before, {new} now."


def calibration_rows(calibration: "Calibration") -> list[list[str]]:
    """Each figure's name, value and 95% interval."""
    shares = ["agreement", "sensitivity", "specificity", "order_agreement", "agreement_when_decided"]
    spellings = {
        **dict.fromkeys(shares, percent),
        **dict.fromkeys(["kappa", "attenuation"], "{:.2f}".format),
        "padding_gain": signed_points,
    }
    estimates: dict[str, Estimate | None] = {name: getattr(calibration, name) for name in spellings}
    return [
        [
            name.replace("_", " "),
            spellings[name](found.value),
            " to ".join(map(spellings[name], (found.low, found.high))),
        ]
        for name, found in estimates.items()
        if found
    ]


def ceiling_lines(report: "GateReport") -> list[str]:
    if not report.is_judged:
        return []
    lines = standing_lines(report.calibration)
    if report.true_delta is not None and report.true_mde is not None:
        change, reach = (
            signed_points(report.true_delta),
            points(report.true_mde) if report.true_mde < 1 else "none",
        )
        lines.append(
            f"In true points, this change is about {change}, and the smallest drop blocked is {reach}."
        )
    return lines


def judge_notes(run: "Run") -> list[str]:
    if (judge := run.suite.yardstick.judge) is None:
        return []
    reported = run.reported_models
    notes = [
        family_note(
            [*ids_of(judge.model), *reported["judge"]],
            [*ids_of(run.suite.subject.model), *reported["generation"]],
        )
    ]
    if run.order_disagreement is not None:
        notes.append(
            f"For {percent(run.order_disagreement)} of the pairs the verdict changed with the order: those are ties."
        )
    if judge.is_pairwise and run.suite.rival is None:
        notes.append(
            "A pairwise score is a win rate, and with no other answers all are ties. `eval-assets gate` compares them."
        )
    return [note for note in notes if note]
