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
from eval_assets.files.text_files import MAX_FILE_BYTES

MAX_TITLE_ROWS = 50  # above the header
SEPARATORS = ",;\t"
UNCLOSED_QUOTE = (
    'a quote that opens in this row does not close at the end of a cell. Close it, and write "" '
    "for a quote inside a quoted cell."
)
_FORMULA = re.compile(r"('*)(?![-+][0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?\Z)\s*[-=+@]")
_QUOTED_SYMBOL = re.compile(r"'*[-=+@][^\s']*'(?!\w)")  # as in: '@' starts a mention


@dataclass(frozen=True)
class Table:
    """The lines of a CSV file, and what its header says about them."""

    lines: list[str]
    names: list[str]
    separator: str
    padded: bool  # typed as `id, input`, so a space after a separator is not part of a cell
    header_start: int
    header_end: int
    known: int  # how many of the names are known columns


def csv_records(text: str, name: str, columns: Columns) -> Iterator[Record]:
    """Read each row of a table as cells by column name, or as its fault."""
    if not text.strip():
        return
    csv.field_size_limit(MAX_FILE_BYTES)  # the default refuses a cell of 128 KB
    table = find_table(text, name, columns)
    rows = list(_split_rows(table))
    widths = [len(cells) for _, cells in rows if cells]
    # Where only some rows run past the header, a stray separator has shifted their cells.
    width = widths[0] if len(widths) > 1 and len(set(widths)) == 1 else 0
    width = max(width, len(table.names))
    for line, cells in rows:
        try:
            if cells is None:
                raise ValueError(UNCLOSED_QUOTE)
            yield line, _fields(cells, table, width)
        except ValueError as error:
            yield InputError(str(error), file=name, line=line)


def find_table(text: str, name: str, columns: Columns) -> Table:
    """Find the header row, and the separator that makes it name known columns."""
    lines = [line + "\n" for line in text.split("\n")]
    declared = re.fullmatch(r'"?sep=([^"\n])"?[,;\t ]*\n', lines[0], re.IGNORECASE)
    candidates = []
    for separator in declared[1] if declared else SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        first = 1
        for cells in islice(reader, MAX_TITLE_ROWS + 1):
            names = [cell.strip() for cell in cells]
            if known := len({columns.match(cell) for cell in names if len(cell) < 100} - {None}):
                padded = f"{separator} " in lines[first - 1]
                candidates.append(Table(lines, names, separator, padded, first, reader.line_num, known))
            first = reader.line_num + 1
    if not candidates:
        problem = (
            f"no row names any of the columns {', '.join(columns.names)}. Add such a header row, with "
            "commas, semicolons or tabs between the names, and save the file as CSV UTF-8."
        )
        raise InputError(problem, file=name, line=1)
    # A title may hold one known word, so the first row with two of them wins over it.
    table = min(candidates, key=lambda row: (row.known < 2, row.header_start, -row.known))
    counts = Counter(columns.match(cell) or cell for cell in table.names if cell)
    if twice := [column for column, count in counts.items() if count > 1]:
        problem = f"the column {quoted(twice[0])} appears twice. Rename or remove one."
        raise InputError(problem, file=name, line=table.header_start)
    return table


def cell_json(value: Any) -> Any:
    """Parse the list or object that a cell spells in JSON. Any other value comes back as it is.

    Raises ValueError for a cell that opens with a bracket and is not JSON.
    """
    if not (isinstance(value, Cell) and value.lstrip().startswith(("[", "{"))):
        return value
    parsed = parse_json(value)
    require_storable(parsed)
    return parsed


def cell_json_or_text(value: Any) -> Any:
    """Parse as `cell_json` does, for a field where text such as `[1] Returns` is valid too."""
    try:
        return cell_json(value)
    except ValueError:
        return value


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. The reader takes it off."""
    if not (found := _FORMULA.match(text)):
        return text
    if _QUOTED_SYMBOL.match(text):  # with one apostrophe this is a quotation, so the guard is two
        return {0: "''", 1: ""}.get(len(found[1]), "'") + text
    return "'" + text


def _unguarded(cell: str) -> str:
    if not cell.startswith("'"):
        return cell
    return next((text for text in (cell[1:], cell[2:]) if guarded(text) == cell), cell)


def _split_rows(table: Table) -> Iterator[tuple[int, list[str] | None]]:
    """Each row below the header, with its first line. A row with broken quotes has None for its cells."""
    lines, line = table.lines, table.header_end + 1
    while line <= len(lines):
        skipped = line - 1
        rest = (lines[index] for index in range(skipped, len(lines)))
        reader = csv.reader(rest, delimiter=table.separator, skipinitialspace=table.padded, strict=True)
        try:
            for cells in reader:
                stripped = [cell.strip() for cell in cells]
                repeats_header = len(cells) > 1 and stripped == table.names
                if any(stripped) and not repeats_header:
                    yield line, cells
                line = skipped + reader.line_num + 1
            return
        except csv.Error:
            # The open quote swallowed the rows below it, so read again from the next line.
            yield line, None
            line += 1


def _fields(cells: list[str], table: Table, width: int) -> dict[str, Cell]:
    names = table.names
    if len(cells) > width or any(cell.strip() for cell in cells[len(names) :]):
        raise ValueError(
            f"the row has {len(cells)} cells and the header has {len(names)}. "
            f"Put quotes around any cell that holds {quoted(table.separator)}."
        )
    if any(names[len(cells) :]):
        raise ValueError(
            f"the row has {len(cells)} of the header's {len(names)} cells. Add a {quoted(table.separator)} "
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
