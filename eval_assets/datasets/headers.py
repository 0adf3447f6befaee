"""The error for a file whose columns have other names, or none: it shows the mapping to write."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from eval_assets.core.errors import InputError
from eval_assets.core.settings import DataFile
from eval_assets.files.csv_files import NoHeader
from eval_assets.files.mapping import mapping_to_write
from eval_assets.files.names import fold, listed
from eval_assets.files.rows import Row, read_rows

PLACEHOLDER = "YOUR COLUMN"
OtherNames = Mapping[str, Sequence[str]]  # for each field, what other files call it, folded, likeliest first


def rows_and_names(
    path: Path, file: DataFile, fields: Collection[str], setting: str, others: OtherNames
) -> tuple[list[Row], list[str]]:
    """Read a file's rows, and list their fields. `setting` is the key of evals.yaml that names the file."""
    try:
        rows = read_rows(path, file, columns=fields)
    except NoHeader as error:
        raise _no_header(error, file, setting, others) from None
    return rows, _names_in(rows)


def guess_columns(names: Sequence[str], others: OtherNames) -> dict[str, str]:
    """Find the column that each field probably has. A guess is only ever shown, never used."""
    folded = {fold(name).rstrip("?"): name for name in names}
    found = {field: [folded[each] for each in usual if each in folded] for field, usual in others.items()}
    return {field: columns[0] for field, columns in found.items() if columns}


def require_fields(
    rows: Sequence[Row], needed: Sequence[str], file: DataFile, setting: str, others: OtherNames
) -> None:
    """Raise an InputError, with the mapping to write, where a file with rows lacks a needed field."""
    names = _names_in(rows)
    if names and (missing := [field for field in needed if field not in names]):
        guessed = guess_columns(names, others)
        more = {field: guessed.get(field, PLACEHOLDER) for field in missing}
        problem = (
            f"there is no `{missing[0]}` among the columns {listed(names)}. Add it or, to read the file "
            f"as it is, write this in evals.yaml: {mapping_to_write(setting, file, more)}"
        )
        raise InputError(problem, file=file.path, line=rows[0].line)


def _names_in(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.fields))


def _no_header(error: NoHeader, file: DataFile, setting: str, others: OtherNames) -> InputError:
    names = max(error.top_rows, key=lambda row: len(guess_columns(row, others)))  # it may be below a title
    more = {next(iter(others)): PLACEHOLDER} | guess_columns(names, others)
    if file.columns:
        cure = f"correct `columns`, which names {listed(file.columns.values())}."
    else:
        cure = f"write this in evals.yaml: {mapping_to_write(setting, file, more)}"
    problem = (
        f"no row names any known column. The table starts with {listed(names)}. If the file has no header "
        f"row, add one, such as `{','.join(others)}`, with commas, semicolons or tabs between the names. "
        f"If these are its columns, {cure}"
    )
    return InputError(problem, file=file.path, line=error.line)
