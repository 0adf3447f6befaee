"""Adding another tool's cases to a golden file, with an account of what was left behind."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_assets.errors import InputError
from eval_assets.golden.cases import Case
from eval_assets.golden.destination import Destination
from eval_assets.golden.importing.drafts import Draft
from eval_assets.golden.importing.formats import NO_CASES, detect, read_drafts
from eval_assets.golden.parsing import parse_case
from eval_assets.golden.writing import add_cases, cases_in
from eval_assets.hashing import digest


@dataclass(frozen=True)
class Loss:
    case: str | None
    file: str
    line: int | None
    what: str


@dataclass
class Imported:
    format: str
    file: str
    added: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    not_carried: list[Loss] = field(default_factory=list)


def import_file(path: Path, tool: str | None, destination: Destination) -> Imported:
    if path.resolve() == destination.path.resolve():
        raise InputError("this is the golden file itself. Give --out with another file.", file=str(path))
    report = Imported(tool or detect(path, str(path)), destination.name)
    if not (drafts := read_drafts(path, str(path), report.format)):
        raise InputError(NO_CASES, file=str(path))
    known = {case.id: case for case in cases_in(destination.path, destination.name)}
    met: set[str] = set()
    for draft in drafts:
        if case := _case_of(draft):
            case = _with_free_id(case, known, met)
            met.add(case.id)
            if known.get(case.id) == case:
                report.already_there.append(case.id)
            elif case.id in known:
                draft.losses.append("the case is left out: the golden file has another version of it")
            elif problem := destination.objection(case):
                draft.losses.append(f"the case is left out: {problem}")
            else:
                known[case.id] = case
                report.added.append(case.id)
        report.not_carried += [
            Loss(case.id if case else None, draft.file, draft.line, what) for what in draft.losses
        ]
    add_cases(destination.path, destination.name, [known[case_id] for case_id in report.added])
    return report


def _case_of(draft: Draft) -> Case | None:
    if draft.fields is None:
        return None
    # So that whoever reviews the golden file also sees that the case asks less than it did.
    note = {"not_imported": list(draft.losses)} if draft.losses else {}
    try:
        return parse_case(
            {**draft.fields, "metadata": draft.fields["metadata"] | note}, file=draft.file, line=None
        )
    except InputError as error:
        draft.losses.append(f"the case is left out: {error.problem}")
        return None


def _with_free_id(case: Case, known: dict[str, Case], met: set[str]) -> Case:
    """Two files may both count from 1, and two tests may ask different things of one input."""
    holder = known.get(case.id)
    if holder is None or holder == case:
        return case
    if case.id not in met and (holder.input, holder.vars) == (case.input, case.vars):
        return case
    return replace(case, id=f"{case.id}-{digest(case.to_json(), 6)}")
