"""Times, as people and spreadsheets spell them."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, cast

from dateutil import parser  # type: ignore[import-untyped]

from eval_assets.core.scalars import as_text
from eval_assets.files.names import quoted

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([-/. ]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?![\d:])")
_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS |= {"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST = 80


class Times:
    """Reads the times of one file, which together settle whether the day or the month comes first."""

    def __init__(self, values: Iterable[Any], shown: Callable[[str], str]) -> None:
        """`values` are read only if some date leaves it open. `shown` makes a cell fit to quote in a message."""
        self._values, self._shown = values, shown

    @cached_property
    def _day_first(self) -> set[bool]:
        texts = (value for value in self._values if isinstance(value, str))
        pairs = ((int(found[1]), int(found[3])) for found in map(_DAY_AND_MONTH.search, texts) if found)
        return {first > 12 for first, second in pairs if (first > 12) != (second > 12)}

    def read(self, value: Any) -> datetime:
        """Parse one of the file's times. Raises ValueError."""
        text = value.isoformat() if isinstance(value, date) else as_text(value).strip()
        day_first = self._is_day_first(text)
        try:
            time = _parse(text, day_first)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except (ValueError, ArithmeticError):
            raise ValueError(
                f"{quoted(self._shown(text))} is not a time. Write it as 2025-03-31 or 2025-03-31T14:05:00Z."
            ) from None

    def _is_day_first(self, text: str) -> bool:
        if not (found := _DAY_AND_MONTH.search(text)):
            return False
        first, second = int(found[1]), int(found[3])
        if max(first, second) > 12 or first == second:
            return first > 12
        if len(self._day_first) == 1:
            return True in self._day_first
        if found[2] == "." and not self._day_first:  # no country writes month.day.year
            return True
        raise ValueError(
            f"{quoted(found[0])} may have the day or the month first, and the other rows do not settle it. "
            "Write dates as 2025-03-31."
        )


def _parse(text: str, day_first: bool) -> datetime:
    if len(text) > _LONGEST:
        raise ValueError(text)
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86_400))
    if found := re.fullmatch(r"(\d{9,10})((?:\d{3}){0,3})(\.\d+)?", text):  # seconds, down to nanoseconds
        return datetime.fromtimestamp(float(text) / 10 ** len(found[2]), UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        # dateutil reads GMT+2 as POSIX does, two hours behind.
        text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\([A-Za-z ]+\)$", "", text)
    # It also fills in what is missing, so two defaults show whether the date was whole.
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if first != second:
        raise ValueError(text)
    return cast(datetime, first)


def _offset(zone: str | None, seconds: int | None) -> int:
    if seconds is None and zone and zone not in _HOURS:
        raise ValueError(zone)
    return seconds if seconds is not None else _HOURS[zone or "UTC"] * 3600
