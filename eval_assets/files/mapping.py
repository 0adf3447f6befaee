"""A file's own column names, mapped to fields and back. On either side, a dotted name reaches into an object."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import is_blank, kind_of, plain
from eval_assets.core.settings import DataFile
from eval_assets.files.csv_files import cell_json, cell_json_or_text, cell_value
from eval_assets.files.names import Columns, fold, listed, quoted
from eval_assets.files.splices import yaml_text

ABSENT: Any = object()
NOTES = "metadata"  # every file may have it, so that any column can be put out of the way
_OBJECTS = ("vars", NOTES, "usage")


class ColumnMapping:
    """The `columns` of one file, checked against the fields that its reader knows."""

    def __init__(self, file: DataFile, fields: Collection[str]) -> None:
        self._known = Columns((*fields, NOTES))
        self.sources: dict[tuple[str, ...], str] = {}  # the column of each field, by the field's path
        for field, column in file.columns.items():
            head, *rest = field.strip().split(".")
            known = self._known.match(head)
            if known is None or (rest and known not in _OBJECTS):
                problem = (
                    f"`columns` maps {quoted(field)}, which is no field. Write each as `field: your column`, "
                    f"with a field from: {', '.join(fields)}."
                )
                raise InputError(problem, file=file.path)
            self.sources[known, *rest] = column
        # What a header, or a row's keys, may hold.
        self.columns = Columns((*outer_names(self.sources.values()), *fields))

    def require_sources(self, rows: Sequence[Mapping[str, Any]], name: str) -> None:
        """Raise an InputError for a mapped column that no row has."""
        for field, column in self.sources.items():
            if rows and all(reach(row, column) is ABSENT for row in rows):
                found = listed(key for row in rows for key in _dotted_keys(row))
                problem = (
                    f"there is no column {quoted(column)} to read as `{'.'.join(field)}`. "
                    f"The columns are {found}. Correct `columns`."
                )
                raise InputError(problem, file=name)

    def to_fields(self, row: dict[str, Any]) -> dict[str, Any]:
        """Put a row's mapped columns under their fields. Raises ValueError."""
        if not self.sources:
            return row
        used = {_outer_key(row, column): column for column in self.sources.values()}
        fields = {}
        for key, value in row.items():
            is_replaced = (key,) in self.sources
            if key not in used:
                fields[f"{NOTES}.{key}" if is_replaced else key] = value
            elif key in _OBJECTS and not is_replaced and fold(used[key]) != key:
                fields[key] = deepcopy(value)  # it has other members than the one that is mapped
        for path, column in sorted(self.sources.items()):
            if (value := reach(row, column)) is ABSENT:
                continue
            if len(path) == 1:
                fields[path[0]] = value
            elif not is_blank(value):
                _put(fields, path, cell_value(value))
        return fields

    def to_columns(self, fields: Mapping[str, Any], header: Collection[str]) -> dict[str, Any]:
        """Put a new row's fields under the file's own names, of which `header` lists those in use."""
        rest, row = deepcopy(dict(fields)), dict[str, Any]()
        whole = set(map(fold, header))
        for path, column in sorted(self.sources.items(), key=lambda pair: -len(pair[0])):
            if (value := _take(rest, path)) is not ABSENT:
                _put(row, [column] if fold(column) in whole else column.split("."), value)
        for key, value in _with_lists(row).items():
            key = self.columns.match(key) or key
            both = isinstance(value, dict) and isinstance(rest.get(key), dict)
            rest[key] = rest[key] | value if both else value
        return rest


def outer_names(columns: Iterable[str]) -> list[str]:
    """List the names that may hold these columns: `a.b` is a column itself, or lies inside `a`."""
    parts = [column.split(".") for column in columns]
    return [".".join(each[:end]) for each in parts for end in range(1, len(each) + 1)]


def reach(value: Any, name: str) -> Any:
    """Return what a dotted name leads to, or ABSENT. In a list, a number picks an item and a key all of them."""
    value = cell_json_or_text(value)
    if isinstance(value, list):
        index, _, rest = name.partition(".")
        if not re.fullmatch(r"-?[0-9]{1,9}", index):
            return [found for item in value if (found := reach(item, name)) is not ABSENT] or ABSENT
        if not -len(value) <= int(index) < len(value):
            return ABSENT
        return reach(value[int(index)], rest) if rest else value[int(index)]
    if not isinstance(value, Mapping) or (key := _outer_key(value, name)) is None:
        return ABSENT
    rest = ".".join(name.split(".")[key.count(".") + 1 :])
    return reach(value[key], rest) if rest else value[key]


def mapping_to_write(setting: str, file: DataFile, more: Mapping[str, str]) -> str:
    """Spell a file's setting as a line of evals.yaml, with `more` added to its columns."""
    mapped = file.model_dump(exclude_none=True) | {"columns": {**file.columns, **more}}
    return f"{setting}: {yaml_text(plain(mapped), flow=True)}"


def _outer_key(members: Mapping[str, Any], name: str) -> str | None:
    """The longest key that a dotted name starts with, so that a column named `a.b` wins over `b` in `a`."""
    for outer in reversed(outer_names([name])):
        if outer in members:
            return outer
        if key := next((key for key in members if fold(key) == fold(outer)), None):
            return key
    return None


def _dotted_keys(row: Mapping[str, Any]) -> Iterable[str]:
    for key, value in row.items():
        yield from (f"{key}.{inner}" for inner in value) if value and isinstance(value, dict) else [key]


def _put(members: dict[str, Any], path: Sequence[str], value: Any) -> None:
    for key in path[:-1]:
        inner = {} if is_blank(members.get(key)) else cell_json(members[key])
        if not isinstance(inner, dict):
            raise ValueError(
                f"`{key}` is {kind_of(inner)}, so it cannot hold `{path[-1]}`. Correct `columns`."
            )
        members[key] = dict(inner)
        members = members[key]
    members[path[-1]] = value


def _take(members: dict[str, Any], path: Sequence[str]) -> Any:
    if len(path) == 1:
        return members.pop(path[0], ABSENT)
    if not isinstance(inner := members.get(path[0]), dict):
        return ABSENT
    value = _take(inner, path[1:])
    if not inner:
        del members[path[0]]
    return value


def _with_lists(members: dict[str, Any]) -> dict[str, Any]:
    """The column `turns.0` is the first item of a list."""

    def shaped(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        places = [str(place) for place in range(len(value))]
        inner = _with_lists(value)
        return [inner[place] for place in places] if value and set(places) == set(value) else inner

    return {key: shaped(value) for key, value in members.items()}
