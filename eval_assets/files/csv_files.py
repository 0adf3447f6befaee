"""Tables as spreadsheets save them and as people type them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import Cell, require_storable
from eval_assets.files.json_files import parse_json
from eval_assets.files.names import Columns, Record, quoted
from eval_assets.files.text_files import MAX_FILE_BYTES, MAX_TITLE_ROWS

SEPARATORS = ",;\t"
UNCLOSED_QUOTE = (
    'a quote that opens in this row does not close at the end of a cell. Close it, and write "" '
    "for a quote inside a quoted cell."
)
_FORMULA = re.compile(r"('*)(?![-+][0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?\Z)\s*[-=+@]")
_QUOTED_SYMBOL = re.compile(r"'*[-=+@][^\s']*'(?!\w)")  # as in: '@' starts a mention


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    padded: bool  # typed as `id, input`, so a space after a separator is not part of a cell
    first_line: int
    last_line: int
    known: int


def csv_records(text: str, name: str, columns: Columns) -> Iterator[Record]:
    if not text.strip():
        return
    csv.field_size_limit(MAX_FILE_BYTES)  # the default refuses a cell of 128 KB
    lines = [line + "\n" for line in text.split("\n")]
    header = find_header(lines, name, columns)
    rows = list(_split_rows(lines, header))
    widths = [len(cells) for _, cells in rows if cells]
    # Where only some rows run past the header, a stray separator has shifted their cells.
    width = widths[0] if len(widths) > 1 and len(set(widths)) == 1 else 0
    width = max(width, len(header.names))
    for line, cells in rows:
        try:
            if cells is None:
                raise ValueError(UNCLOSED_QUOTE)
            yield line, _fields(cells, header, width)
        except ValueError as error:
            yield InputError(str(error), file=name, line=line)


def cell_json(value: Any) -> Any:
    """The list or object that a cell spells in JSON. Any other value comes back as it is.

    Raises ValueError for a cell that opens with a bracket and is not JSON.
    """
    if not (isinstance(value, Cell) and value.lstrip().startswith(("[", "{"))):
        return value
    parsed = parse_json(value)
    require_storable(parsed)
    return parsed


def cell_json_or_text(value: Any) -> Any:
    """As `cell_json`, for a field where text such as `[1] Returns` is valid too."""
    try:
        return cell_json(value)
    except ValueError:
        return value


def guarded(text: str) -> str:
    """The text as a cell that no spreadsheet runs as a formula. The reader takes the apostrophe off."""
    if not (found := _FORMULA.match(text)):
        return text
    if _QUOTED_SYMBOL.match(text):  # with one apostrophe this is a quotation, so the guard is two
        return {0: "''", 1: ""}.get(len(found[1]), "'") + text
    return "'" + text


def _unguarded(cell: str) -> str:
    if not cell.startswith("'"):
        return cell
    return next((text for text in (cell[1:], cell[2:]) if guarded(text) == cell), cell)


def find_header(lines: list[str], name: str, columns: Columns) -> Header:
    declared = re.fullmatch(r'"?sep=([^"\n])"?[,;\t ]*\n', lines[0], re.IGNORECASE)
    candidates = []
    for separator in declared[1] if declared else SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        first = 1
        for cells in islice(reader, MAX_TITLE_ROWS + 1):
            names = [cell.strip() for cell in cells]
            if known := len({columns.match(cell) for cell in names if len(cell) < 100} - {None}):
                padded = f"{separator} " in lines[first - 1]
                candidates.append(Header(names, separator, padded, first, reader.line_num, known))
            first = reader.line_num + 1
    if not candidates:
        problem = (
            f"no row names any of the columns {', '.join(columns.names)}. Add such a header row, with "
            "commas, semicolons or tabs between the names, and save the file as CSV UTF-8."
        )
        raise InputError(problem, file=name, line=1)
    # A title may hold one known word, so the first row with two of them wins over it.
    header = min(candidates, key=lambda row: (row.known < 2, row.first_line, -row.known))
    counts = Counter(columns.match(cell) or cell for cell in header.names if cell)
    if twice := [column for column, count in counts.items() if count > 1]:
        problem = f"the column {quoted(twice[0])} appears twice. Rename or remove one."
        raise InputError(problem, file=name, line=header.first_line)
    return header


def _split_rows(lines: list[str], header: Header) -> Iterator[tuple[int, list[str] | None]]:
    """Each row below the header, with its first line. A row with broken quotes has None for its cells."""
    line = header.last_line + 1
    while line <= len(lines):
        skipped = line - 1
        rest = (lines[index] for index in range(skipped, len(lines)))
        reader = csv.reader(rest, delimiter=header.separator, skipinitialspace=header.padded, strict=True)
        try:
            for cells in reader:
                stripped = [cell.strip() for cell in cells]
                repeats_header = len(cells) > 1 and stripped == header.names
                if any(stripped) and not repeats_header:
                    yield line, cells
                line = skipped + reader.line_num + 1
            return
        except csv.Error:
            # The open quote swallowed the rows below it, so read again from the next line.
            yield line, None
            line += 1


def _fields(cells: list[str], header: Header, width: int) -> dict[str, Cell]:
    names = header.names
    if len(cells) > width or any(cell.strip() for cell in cells[len(names) :]):
        raise ValueError(
            f"the row has {len(cells)} cells and the header has {len(names)}. "
            f"Put quotes around any cell that holds {quoted(header.separator)}."
        )
    if any(names[len(cells) :]):
        raise ValueError(
            f"the row has {len(cells)} of the header's {len(names)} cells. Add a {quoted(header.separator)} "
            "for each empty cell, and put quotes around any cell that holds a line break."
        )
    fields = {}
    for index, (column, cell) in enumerate(zip(names, cells, strict=False)):
        is_row_number = index == 0 and cell.isdigit()  # pandas and R write these with no heading
        if column:
            fields[column] = Cell(_unguarded(cell))
        elif cell.strip() and not is_row_number:
            raise ValueError(
                f"column {index + 1} holds {quoted(cell)} and has no name. Name it in the header."
            )
    return fields
