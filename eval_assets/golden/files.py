"""Golden sets from files and from Python records."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from eval_assets.errors import InputError
from eval_assets.files.names import quoted
from eval_assets.files.rows import read_rows
from eval_assets.files.scalars import kind_of
from eval_assets.golden.cases import Case
from eval_assets.golden.field_names import FIELDS
from eval_assets.golden.parsing import derived_id, parse_case
from eval_assets.golden.versions import GoldenSet

__all__ = ["golden_from_records", "parse_case", "read_golden"]


def read_golden(path: Path, name: str) -> GoldenSet:
    rows = read_rows(path, name, columns=FIELDS)
    return _golden_set([parse_case(row.fields, file=name, line=row.line) for row in rows], name)


def golden_from_records(records: Iterable[Mapping[str, Any]], name: str) -> GoldenSet:
    """Cases given as dicts. Messages count them from 1."""
    cases = []
    for number, record in enumerate(records, start=1):
        place = f"{name}, case {number}"
        if not isinstance(record, Mapping):
            raise InputError(f"the case is {kind_of(record)}. Give a dict with an `input`.", file=place)
        cases.append(parse_case(record, file=place, line=None))
    return _golden_set(cases, name)


def _golden_set(cases: Sequence[Case], name: str) -> GoldenSet:
    if not cases:
        raise InputError("there are no cases. Add at least one, with an `input`.", file=name)
    if len(cases) > 1 and not any(case.input or case.vars for case in cases):
        raise InputError("every case has an empty `input`. Fill in the inputs.", file=name)
    numbers: dict[str, int] = {}
    for number, case in enumerate(cases, start=1):
        if (first := numbers.setdefault(case.id, number)) == number:
            continue
        place = name if case.line else f"{name}, case {number}"
        other = f"on line {cases[first - 1].line}" if case.line else f"in case {first}"
        if case.id == derived_id(case.input, case.vars):
            problem = f"the same input is also {other}. Remove one, or give each case its own id."
        else:
            problem = f"the id {quoted(case.id)} is also {other}. Give each case its own id."
        raise InputError(problem, file=place, line=case.line)
    return GoldenSet.of(cases)
