"""What the reader of each format hands over, and where the rows are in a JSON or YAML document."""

from collections.abc import Mapping
from typing import Any

from eval_assets.errors import InputError
from eval_assets.files.names import Columns

# A line number with the value that starts there, or the reason why one row cannot be read.
Record = tuple[int, Any] | InputError

# Beside a list of rows, these describe the file. Any other known field was meant for the rows.
ABOUT_THE_FILE = ("id", "metadata")


def key_of_rows(document: Mapping[str, Any], columns: Columns, name: str, line: int) -> str | None:
    """The key of the list that an object wraps, or None where the object is itself a row."""
    known = [key for key in document if columns.match(key)]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and key not in known}
    with_rows = [key for key, items in lists.items() if any(_is_row(item, columns) for item in items)]
    if len(with_rows) > 1:
        problem = f"both `{with_rows[0]}` and `{with_rows[1]}` hold rows. Join them into one list."
        raise InputError(problem, file=name, line=line)
    if not with_rows:
        return next(iter(lists)) if len(lists) == 1 and not known else None
    if ignored := [key for key in known if columns.match(key) not in ABOUT_THE_FILE]:
        problem = (
            f"`{ignored[0]}` stands beside the list `{with_rows[0]}`, where it has no effect. "
            "Move it into each row. If this object is one row, put it in a list."
        )
        raise InputError(problem, file=name, line=line)
    return with_rows[0]


def _is_row(value: object, columns: Columns) -> bool:
    return isinstance(value, dict) and any(map(columns.match, value))
