"""Tables as spreadsheets save them and as people type them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import Cell, as_text, plain, require_storable
from eval_assets.files.json_files import parse_json
from eval_assets.files.names import Columns, Record, fold, quoted
from eval_assets.files.text_files import MAX_FILE_BYTES

MAX_TITLE_ROWS = 50  # above the header
SEPARATORS = ",;\t"
UNCLOSED_QUOTE = (
    'a quote that opens in this row does not close at the end of a cell. Close it, and write "" '
    "for a quote inside a quoted cell."
)
_FORMULA = re.compile(r"('*)(?![-+][0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?\Z)\s*[-=+@]")
_QUOTED_SYMBOL = re.compile(r"'*[-=+@][^\s']*'(?!\w)")  # as in: '@' starts a mention
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_SHORT_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_TOTAL = re.compile(
    r"((grand |sub-? ?)?total[es]?|sum|average|avg|mean|count|summe|gesamt|totaal|итого|[合总總][计計])"
    r"( (cases|rows|questions|tests|score|count))? ?(:|: ?(?P<figure>[0-9]+)( \w+)?)?",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[-+$€£]?[0-9][0-9.,/ ]*[%€]?( (cases|rows|questions|tests))?|=[A-Z]+\(.*\)")
TOTAL_ROW = (
    "this row looks like a total of the others. Remove it or, if it is not one, save the file as JSON Lines."
)

Grid = list[tuple[int, list[str]]]  # each row's line and cells


class NoHeader(InputError):
    """No row of a table names a known column."""

    def __init__(self, name: str, columns: Columns, top_rows: Sequence[Sequence[str]]) -> None:
        self.top_rows = [list(filter(None, row)) for row in top_rows] or [[]]  # the likeliest header first
        problem = (
            f"no row names any of the columns {', '.join(columns.names)}. Add such a header row, with "
            "commas, semicolons or tabs between the names, and save the file as CSV UTF-8."
        )
        super().__init__(problem, file=name, line=1)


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
    above: Sequence[str] = ()  # the cells of the row above the header

    def reader(self, line: int, strict: bool = False) -> Any:
        """Make a `csv.reader` for the rows from this line on, counted from 1."""
        return csv.reader(
            (self.lines[index] for index in range(line - 1, len(self.lines))),
            delimiter=self.separator,
            skipinitialspace=self.padded,
            quoting=csv.QUOTE_NONE if self.is_unquoted else csv.QUOTE_MINIMAL,
            strict=strict,
        )

    @cached_property
    def is_unquoted(self) -> bool:
        """Whether this is tab-separated text with a row on each line, whose quotes belong to its cells."""
        if self.separator != "\t" or len(self.names) < 2:
            return False
        rows = [line[:-1].split("\t") for line in self.lines[self.header_end :] if line.strip()]
        return all(len(cells) == len(self.names) for cells in rows) and any(
            cell.startswith('"') and not _QUOTED_CELL.fullmatch(cell) for cells in rows for cell in cells
        )


def csv_records(text: str, name: str, columns: Columns) -> Iterator[Record]:
    """Read each row of a table as cells by column name, or as its fault."""
    if not text.strip():
        return
    table = find_table(text, name, columns)
    yield from _records(list(_split_rows(table)), table, name)


def grid_records(grid: Grid, name: str, columns: Columns) -> Iterator[Record]:
    """Read a table that comes split into cells, as a spreadsheet's does."""
    candidates = []
    top = dict(grid[: MAX_TITLE_ROWS + 1])
    for line, cells in top.items():
        names, above = [cell.strip() for cell in cells], top.get(line - 1, [])
        candidates.append(Table([], names, ",", False, line, line, _count_known(names, columns), above))
    table = _header_among(candidates, name, columns)
    return _records([row for row in grid if row[0] > table.header_end], table, name)


def _records(split: Sequence[tuple[int, list[str] | None]], table: Table, name: str) -> Iterator[Record]:
    rows = [(line, cells) for line, cells in split if cells is None or _holds_data(cells, table)]
    widths = [len(cells) for _, cells in rows if cells]
    # Where only some rows run past the header, a stray separator has shifted their cells.
    width = widths[0] if len(widths) > 1 and len(set(widths)) == 1 else 0
    width = max(width, len(table.names))
    for line, cells in rows:
        try:
            if cells is None:
                raise ValueError(UNCLOSED_QUOTE)
            if _is_total(cells, table, is_last=line == rows[-1][0]):
                raise ValueError(TOTAL_ROW)
            yield line, _fields(cells, table, width)
        except ValueError as error:
            yield InputError(str(error), file=name, line=line)


def find_table(text: str, name: str, columns: Columns) -> Table:
    """Find the header row, and the separator that makes it name known columns."""
    csv.field_size_limit(MAX_FILE_BYTES)  # the default refuses a cell of 128 KB
    lines = [line + "\n" for line in text.split("\n")]
    declared = re.fullmatch(r'"?sep=([^"\n])"?[,;\t ]*\n', lines[0], re.IGNORECASE)
    candidates = []
    usual = SEPARATORS[::-1] if ".tsv" in name.lower() else SEPARATORS  # the first wins a tie
    for separator in declared[1] if declared else usual:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        first, above = 1, list[str]()
        for cells in islice(reader, MAX_TITLE_ROWS + 1):
            if any(names := [cell.strip() for cell in cells]):
                padded, known = f"{separator} " in lines[first - 1], _count_known(names, columns)
                candidates.append(
                    Table(lines, names, separator, padded, first, reader.line_num, known, above)
                )
            first, above = reader.line_num + 1, names
    return _header_among(candidates, name, columns)


def _count_known(names: Sequence[str], columns: Columns) -> int:
    return len({columns.match(cell) for cell in names if len(cell) < 100} - {None})


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header_among(rows: Sequence[Table], name: str, columns: Columns) -> Table:
    # A title may hold one known word, so the first row with two of them wins over it.
    named = (row for row in rows if row.known)
    table = min(named, key=lambda row: (row.known < 2, row.header_start, -row.known), default=None)
    # One known word under a row that is as full is a cell of the data, and no header under a title.
    if table is None or (table.known < 2 <= _count_filled(table.names) <= _count_filled(table.above)):
        top = sorted(rows, key=lambda row: (_count_filled(row.names) < 2, row.header_start, -len(row.names)))
        raise NoHeader(name, columns, [row.names for row in top])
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


def cell_value(value: Any) -> Any:
    """Parse a value of any type. A cell becomes a number only if that loses nothing typed."""
    if isinstance(value, Cell):
        if value.lower() in ("true", "false"):
            return value.lower() == "true"
        if _SHORT_NUMBER.fullmatch(value):
            number = float(value) if "." in value else int(value)
            return number if str(number) == value else as_text(value)
    return plain(cell_json_or_text(value))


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
    if table.is_unquoted:
        yield from ((at, _as_typed(text)) for at, text in enumerate(lines[line - 1 :], line))
        return
    while line <= len(lines):
        skipped, reader = line - 1, table.reader(line, strict=True)
        try:
            for cells in reader:
                yield line, cells
                line = skipped + reader.line_num + 1
            return
        except csv.Error:
            # The open quote swallowed the rows below it, so read again from the next line.
            yield line, _as_typed(lines[line - 1]) if table.separator == "\t" else None
            line += 1


def _as_typed(line: str) -> list[str]:
    """Split a line at its tabs. Only a cell that also doubles its inner quotes was quoted by a program."""
    return [
        cell[1:-1].replace('""', '"') if '""' in cell[1:-1] and _QUOTED_CELL.fullmatch(cell) else cell
        for cell in line[:-1].split("\t")
    ]


def _holds_data(cells: list[str], table: Table) -> bool:
    stripped = [cell.strip() for cell in cells]
    return any(stripped) and not (len(cells) > 1 and stripped == table.names)


def _is_total(cells: list[str], table: Table, is_last: bool) -> bool:
    first, *rest = filled = [cell.strip() for cell in cells if cell.strip()]
    if not (found := _TOTAL.fullmatch(first)) or not (is_last or len(filled) < len(cells)):
        return False
    if first.islower() and "id" in map(fold, table.names):  # a case may well be called `sum`
        return False
    return bool(rest or found["figure"]) and all(map(_FIGURE.fullmatch, rest))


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
            raise ValueError(f"column {index + 1} holds a value and has no name. Name it in the header.")
    return fields
