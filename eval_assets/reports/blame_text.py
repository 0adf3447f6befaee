"""The edits that `blame` has measured, in words that every format shares. They hold other people's text."""

from collections.abc import Iterator

from eval_assets.core.formatting import CONTROL_CHARACTERS, counted, defused, signed_points, snippet
from eval_assets.gate.report import Blame, BlamedEdit

MOST_OTHERS = 12
TITLE = "The edits behind the drop"
HEADINGS = ["edit", "change", "finding"]


def place_of(edit: BlamedEdit) -> str:
    """Name an edit's file, with its setting or its line."""
    within = edit.setting or (edit.line and f"line {edit.line}")
    return snippet(f"{edit.file}, {within}" if within else edit.file, 200)


def culprits(blame: Blame) -> Iterator[tuple[str, list[str]]]:
    """Give each culprit's title, and the lines of its diff."""
    for edit in (edit for edit in blame.edits if edit.culprit):
        others = sum(other.culprit == edit.culprit for other in blame.edits) - 1
        jointly = f", together with {counted(others, 'other edit')}" * bool(others)
        lines = [defused(CONTROL_CHARACTERS.sub(" ", line)) for line in edit.text.split("\n")]
        yield f"{place_of(edit)}: {signed_points(edit.delta)} points{jointly}", lines


def other_rows(blame: Blame, most: int = MOST_OTHERS) -> list[list[str]]:
    """Format the edits that are not accused as one cell for each of HEADINGS."""
    others = [edit for edit in blame.edits if not edit.culprit and blame.cases]
    rows = [
        [place_of(edit), "" if edit.delta is None else signed_points(edit.delta), _finding(edit)]
        for edit in others[:most]
    ]
    return rows + [[f"and {len(others) - most:,} more", "", ""]] * (len(others) > most)


def _finding(edit: BlamedEdit) -> str:
    if edit.delta is None:
        return "not tried" if edit.reverts_alone else "cannot be reverted alone"
    return "not confirmed" if edit.delta < 0 else "no harm seen"


def blame_lines(blame: Blame) -> list[str]:
    """Give the summary and the culprits as plain lines."""
    return [blame.summary, *(line for title, lines in culprits(blame) for line in (title, *lines))]
