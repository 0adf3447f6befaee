"""Excel workbooks. A sheet is read as a table of the texts that its cells show."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import MEGABYTE
from eval_assets.files.csv_files import Grid, NoHeader, grid_records
from eval_assets.files.names import Columns, Record, fold, listed, quoted
from eval_assets.files.text_files import MAX_FILE_BYTES, require_file

MAX_CELLS = 5_000_000


def excel_records(path: Path, name: str, columns: Columns, sheet: str | None) -> Iterator[Record]:
    """Read each row of a sheet, or its fault. Without `sheet`, only one sheet may have a known column."""
    values, formulas = _open(path, name)
    titles = [each.title for each in values.worksheets if sheet or each.sheet_state == "visible"]
    chosen = [title for title in titles if sheet is None or fold(title) == fold(sheet)]
    chosen = [title for title in chosen if title == sheet] or chosen
    if not chosen:
        problem = f"there is no sheet {quoted(sheet or '')}. Set `sheet` to one of {listed(titles)}."
        raise InputError(problem, file=name)
    tables, headless = {}, []
    for title in chosen:
        grid, faults = _grid(values[title], formulas[title], name)
        try:
            if grid:
                tables[title] = list(grid_records(grid, name, columns)), faults
        except NoHeader as error:
            headless.append(error)
    if len(tables) > 1:
        problem = (
            f"the sheets {listed(tables)} all hold rows. Choose one with `sheet`, "
            "or save it as a file of its own."
        )
        raise InputError(problem, file=name)
    if headless and not tables:
        raise NoHeader(name, columns, [row for error in headless for row in error.top_rows])
    for records, faults in tables.values():
        for record in records:
            yield record if isinstance(record, InputError) else faults.get(record[0], record)


def _open(path: Path, name: str) -> tuple[Any, Any]:
    """The workbook with each formula's saved result, and with the formulas themselves."""
    from openpyxl import load_workbook

    require_file(path, name)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
        if size <= MAX_FILE_BYTES:
            with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it leaves out
                return load_workbook(path, data_only=True), load_workbook(path)
    except Exception:  # openpyxl passes on whatever its parsers raise
        problem = "this is not a whole Excel workbook. Save it again as .xlsx, with no password."
        raise InputError(problem, file=name) from None
    raise InputError(f"the file holds more than {MAX_FILE_BYTES // MEGABYTE} MB. Split it.", file=name)


def _grid(values: Any, formulas: Any, name: str) -> tuple[Grid, dict[int, InputError]]:
    """The rows that hold anything, and the fault of each row that has a cell with no value to read."""
    if values.max_row * values.max_column > MAX_CELLS:
        problem = (
            f"the sheet {quoted(values.title)} spans more than {MAX_CELLS:,} cells. "
            "Delete its unused rows and columns, or save it as CSV UTF-8."
        )
        raise InputError(problem, file=name)
    rows, faults = {}, {}
    for line, (cells, typed) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        rows[line] = list(map(_shown, cells))
        for cell, source in zip(cells, typed, strict=True):
            if cell.data_type == "e":
                problem = f"shows the error {cell.value}. Correct it."
            elif source.data_type == "f" and cell.value is None and cell.data_type == "n":
                problem = "holds a formula with no saved result. Open the file in a spreadsheet and save it."
                rows[line][cell.column - 1] = "="
            else:
                continue
            faults[line] = InputError(f"the cell {cell.coordinate} {problem}", file=name, line=line)
    grid = [(line, cells) for line, cells in rows.items() if any(map(str.strip, cells))]
    for merged in values.merged_cells.ranges:  # a cell that spans several rows belongs to each
        for line in range(merged.min_row + 1, merged.max_row + 1):
            rows[line][merged.min_col - 1] = rows[merged.min_row][merged.min_col - 1]
    return grid, faults


def _shown(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, time) and not value.second:
        return value.isoformat("minutes")
    return re.sub(r"\r\n?", "\n", unescape(str(value)))


def _number(value: float, style: str) -> str:
    """With the percent sign and the zeros that its format shows, but never rounded."""
    style = re.sub(r'"[^"]*"|\\.|\[[^]]*]', "", style).partition(";")[0]
    sign = "%" if "%" in style else ""
    value = value * 100 if sign else value
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    if "e" in text or not (zeros := re.search(r"(0+)(?:\.(0+))?(?![0.]*E)", style)):
        return text + sign
    whole, _, decimals = text.partition(".")
    decimals = decimals.ljust(len(zeros[2] or ""), "0")
    return whole.zfill(len(zeros[1])) + (f".{decimals}" if decimals else "") + sign
