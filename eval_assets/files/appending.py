"""Adding rows to a user's file, or changing or removing one, in that file's own format and style."""

import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import Cell, plain, require_storable, text_or_json
from eval_assets.core.settings import DataFile
from eval_assets.files.csv_files import cell_json_or_text, find_table
from eval_assets.files.mapping import ColumnMapping
from eval_assets.files.names import Columns
from eval_assets.files.row_edits import csv_edits, json_edits, removal, yaml_edits
from eval_assets.files.rows import READERS, Row, format_of, read_rows
from eval_assets.files.splices import (
    Rows,
    Splice,
    apply_splices,
    csv_splices,
    json_lines_splices,
    json_splices,
    yaml_splices,
)
from eval_assets.files.text_files import TABLES, YAML, read_text

_SPLICERS: dict[str, Callable[[str, str, Columns, Rows], list[Splice]]] = {
    ".jsonl": json_lines_splices,
    ".ndjson": json_lines_splices,
    ".json": json_splices,
    ".yaml": yaml_splices,
    ".yml": yaml_splices,
    ".csv": csv_splices,
    ".tsv": partial(csv_splices, separator="\t"),
}
_CURE = "The file is unchanged. Save it as JSON Lines (.jsonl), which holds any text."


def append_rows(
    path: Path, given: DataFile | str, rows: Sequence[Mapping[str, Any]], *, columns: Collection[str]
) -> None:
    """Add all the rows, under the file's own column names, or with an InputError none.

    A missing file is created.
    """
    file, suffix = DataFile.of(given), path.suffix.lower()
    name, mapping = file.path, ColumnMapping(file, columns)
    known = mapping.columns
    if format_of(path) is None:
        problem = f"the name does not end in {', '.join(_SPLICERS)}. Choose one of these formats."
        raise InputError(problem, file=name)
    try:
        new = [Columns(columns).rename(plain(row)) for row in rows]
        for row in new:
            require_storable(row)
        if mapping.sources:
            new = _under_own_names(new, path, file, mapping)
    except ValueError as error:
        raise InputError(f"a new row cannot be added: {error}", file=name) from None
    if not new:
        return
    if suffix not in _SPLICERS:
        raise InputError(_cannot_append(suffix, new), file=name)
    with _locked(path, name) as target:
        _append(path, target, name, new, known)


def change_row(
    path: Path, given: DataFile | str, row: Row, fields: Mapping[str, Any], *, columns: Collection[str]
) -> None:
    """Set some fields of a row that `read_rows` gave, or with an InputError none. None empties a field."""
    file, suffix = DataFile.of(given), path.suffix.lower()
    name, mapping = file.path, ColumnMapping(file, columns)
    known, by_hand = mapping.columns, f"Change the row on line {row.line} by hand."
    if suffix not in _SPLICERS:
        raise InputError(f"a {suffix} file cannot be written, so nothing has changed. {by_hand}", file=name)
    with _locked(path, name) as target:
        if row not in (rows := read_rows(path, file, columns=columns)):
            raise InputError("the file has just been edited, so nothing has changed. Try again.", file=name)
        index, wanted = rows.index(row), [each.fields for each in read_rows(path, name, columns=known.names)]
        new = {k: v for k, v in fields.items() if text_or_json(v) != text_or_json(plain(row.fields.get(k)))}
        try:
            require_storable(new)
            if mapping.sources:
                new = _under_own_names([new], path, file, mapping)[0]
            new = {field: _merged(wanted[index].get(field), value) for field, value in new.items()}
        except ValueError as error:
            raise InputError(f"the row cannot be changed: {error}", file=name, line=row.line) from None
        wanted[index] = wanted[index] | new
        text, saved = read_text(path, name), _as_saved(target)
        [new] = _respelt([new], text, suffix, name, known)
        if suffix in TABLES:
            *widening, _ = _SPLICERS[suffix](text, name, known, [new])
            text, saved = apply_splices(text, widening), apply_splices(saved, widening)
            splices = csv_edits(text, name, known, row.line, new)
        else:
            splices = (yaml_edits if suffix in YAML else json_edits)(text, name, known, index, new)
        _replace(target, suffix, apply_splices(saved, splices), name, wanted, known)


def remove_row(path: Path, file: DataFile, place: int, count: int, *, columns: Collection[str]) -> None:
    """Take out the row at a place among `count`, counted from 0, and leave every other byte as it is."""
    name, suffix, known = file.path, path.suffix.lower(), ColumnMapping(file, columns).columns
    refusal = InputError(
        "the row cannot be taken out, so the file is unchanged. Remove it by hand.", file=name
    )
    if suffix not in _SPLICERS:
        raise refusal
    with _locked(path, name) as target:
        rows = list(read_rows(path, name, columns=known.names))
        if len(rows) != count:
            raise refusal
        line, wanted = rows.pop(place).line, [row.fields for row in rows]
        try:
            splice = removal(read_text(path, name), suffix, name, known, place, line)
            _replace(target, suffix, apply_splices(_as_saved(target), [splice]), name, wanted, known)
        except (InputError, IndexError, yaml.YAMLError):
            raise refusal from None


def _merged(old: Any, new: Any) -> Any:
    """A field that `columns` maps into an object leaves the object's other members as they are."""
    old = plain(cell_json_or_text(old))
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        raise ValueError("`columns` maps a field into a list. Change it by hand.")
    return new


@contextmanager
def _locked(path: Path, name: str) -> Iterator[Path]:
    target = Path(os.path.realpath(path))  # a link stays a link
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            # The lock is on the folder: the file is replaced, and a lock file would show in `git status`.
            folder = os.open(target.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield target
    except OSError as error:
        problem = f"the file cannot be written ({error.strerror}). Check its path and permissions."
        raise InputError(problem, file=name) from None


def _under_own_names(rows: Rows, path: Path, file: DataFile, mapping: ColumnMapping) -> Rows:
    is_table = path.suffix.lower() in TABLES
    header: Collection[str] = ()
    if is_table and path.exists() and (text := read_text(path, file.path)).strip():
        header = find_table(text, file.path, mapping.columns).names
    elif is_table:
        header = file.columns.values()
    elif path.exists():
        old = read_rows(path, file.model_copy(update={"columns": {}}), columns=mapping.columns.names)
        header = {column for row in old for column in row.fields}
    renamed = [mapping.columns.rename(mapping.to_columns(row, header)) for row in rows]
    for row, own in zip(rows, renamed, strict=True):
        found = mapping.to_fields({k: Cell(text_or_json(v)) for k, v in own.items()} if is_table else own)
        for field, value in row.items():
            if found.get(field) not in (value, text_or_json(value)):
                raise ValueError(f"with these `columns`, its `{field}` would not read back. Add it by hand.")
    return renamed


def _cannot_append(suffix: str, rows: Rows) -> str:
    convert = {".gz": "Unpack it", ".parquet": "Export it as JSON Lines"}.get(suffix, "Save it as CSV UTF-8")
    problem = (
        f"rows cannot be added to a {suffix} file, so nothing has changed. {convert}, "
        "name the new file in evals.yaml with the same `columns` and no `sheet`, and try again."
    )
    if len(rows) > 1:
        return problem
    return f"{problem} Or add this row by hand: {json.dumps(rows[0], ensure_ascii=False)}"


def _append(path: Path, target: Path, name: str, new: Rows, known: Columns) -> None:
    suffix, exists = path.suffix.lower(), target.exists()
    old: Rows = []
    text = saved = ""
    if exists:
        old = [row.fields for row in read_rows(path, name, columns=known.names)]
        text = read_text(path, name)
        saved = _as_saved(target)
    elif suffix in TABLES:
        saved = "\ufeff"  # without it, Excel does not read a table as UTF-8
    try:
        splices = _SPLICERS[suffix](text, name, known, _respelt(new, text, suffix, name, known))
    except yaml.YAMLError:
        raise InputError(f"rows cannot be added to this YAML. {_CURE}", file=name) from None
    _replace(target, suffix, apply_splices(saved, splices), name, old + new, known)


def _as_saved(target: Path) -> str:
    with target.open("r+b") as file:  # fails on a read-only file, which a rename would replace
        return file.read().decode()


def _replace(target: Path, suffix: str, content: str, name: str, wanted: Rows, known: Columns) -> None:
    """Put the content in the file's place, if it reads back as the wanted rows."""
    draft = target.with_name(f".{uuid.uuid4().hex}{suffix}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content.encode())
            file.flush()
            os.fsync(file.fileno())
        _require_rows(draft, name, wanted, known)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _respelt(rows: Rows, text: str, suffix: str, name: str, known: Columns) -> Rows:
    """The rows with each field under the name that the file has for it."""
    spelling: dict[str | None, str] = {}
    if suffix in TABLES and text.strip():
        spelling = {known.match(typed): typed for typed in find_table(text, name, known).names}
    else:
        for record in READERS[suffix](text, name, known):
            if isinstance(record, tuple) and record[1]:
                spelling |= {known.match(typed): typed for typed in record[1]}
    return [{spelling.get(field, field): value for field, value in row.items()} for row in rows]


def _require_rows(draft: Path, name: str, wanted: Rows, known: Columns) -> None:
    try:
        found = [row.fields for row in read_rows(draft, name, columns=known.names)]
    except InputError as error:
        problem = f"with the new rows, {error.problem} The file is unchanged."
        raise InputError(problem, file=name) from None
    comparable = _cells if draft.suffix in TABLES else plain
    if list(map(comparable, found)) != list(map(comparable, wanted)):
        has_return = any("\r" in text_or_json(value) for row in wanted for value in row.values())
        cause = "a table cannot hold a carriage return" if has_return else "the rows would not read back"
        raise InputError(f"{cause} unchanged. {_CURE}", file=name)


def _cells(row: Mapping[str, Any]) -> dict[str, str]:
    return {field: text for field, value in row.items() if (text := text_or_json(value))}
