"""New rows for a table, and any column that they need."""

import csv
import json
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from eval_assets.files.appending.edits import Edit, Rows, at_end
from eval_assets.files.csv_files import SEPARATORS, find_header, guarded
from eval_assets.files.names import Columns


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def header_names(text: str, name: str, columns: Columns) -> list[str]:
    return find_header([line + "\n" for line in text.split("\n")], name, columns).names


def csv_edits(text: str, name: str, columns: Columns, rows: Rows, separator: str = ",") -> list[Edit]:
    needed = list(dict.fromkeys(field for row in rows for field in row))
    if not text.strip():
        table: list[list[Any]] = [needed, *([row.get(field) for field in needed] for row in rows)]
        return [at_end(text, "".join(_joined(cells, separator) + "\n" for cells in table))]

    lines = [line + "\n" for line in text.split("\n")]
    ends = [end - 1 for end in accumulate(map(len, lines))]
    header = find_header(lines, name, columns)
    joint = header.separator + " " * header.padded
    quote_all = lines[header.first_line - 1].startswith('"')
    added = [field for field in needed if field not in header.names]
    names = header.names + added
    width, edits = len(names), []
    above = header.first_line - 1
    reader = csv.reader(lines[above:], delimiter=header.separator, skipinitialspace=header.padded)
    for cells in reader:
        end = ends[above + reader.line_num - 1]
        stripped = [cell.strip() for cell in cells]
        if reader.line_num <= header.last_line - above or stripped == header.names:
            if added:
                edits.append(Edit(end, joint + _joined(added, joint, quote_all)))
        elif any(stripped):
            width = max(width, len(cells))  # every row may end in a separator that the header lacks
            if added:
                edits.append(Edit(end, header.separator * (len(names) - len(cells))))
    names += [""] * (width - len(names))
    new = (_joined([row.get(field) for field in names], joint, quote_all) + "\n" for row in rows)
    return [*edits, at_end(text, "".join(new))]


def _joined(values: Sequence[Any], joint: str, quote_all: bool = False) -> str:
    # Any separator gets quotes: a spreadsheet that splits on another one would start a cell there.
    special = set(SEPARATORS + joint[0] + '"\n\r')
    cells = (guarded(cell_text(value)) for value in values)
    return joint.join(
        '"' + cell.replace('"', '""') + '"'
        if quote_all or cell != cell.strip() or special & set(cell)
        else cell
        for cell in cells
    )
