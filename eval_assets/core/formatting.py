"""Numbers and snippets as every report spells them. Scores are shown in points, from 0 to 100."""

import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from eval_assets.core.secrets import Secrets

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def points(score: float | None) -> str:
    """Format a score from 0 to 1 in points: 0.825 is "82.5"."""
    return "none" if score is None else f"{score * 100:.1f}"


def signed_points(delta: float | None) -> str:
    """Format a difference in points, with its sign."""
    return "none" if delta is None else f"{round(delta * 100, 1) or 0:+.1f}"


def money(dollars: float | None) -> str:
    """Format dollars, with four decimals below $1."""
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.0001:
        return "under $0.0001"
    return f"${dollars:,.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def dollars_an_answer(dollars: float | None) -> str:
    """Format a small amount with three significant digits, such as "$0.000125"."""
    return "unknown" if dollars is None else f"${Decimal(f'{dollars:.3g}'):f}"


def seconds(time: float | None) -> str:
    """Format a time, such as "1.25 s" or "40 ms"."""
    return "unknown" if time is None else f"{time:.2f} s" if time >= 0.1 else f"{time * 1000:.0f} ms"


def counted(number: int, noun: str) -> str:
    """Format a number with its noun, such as "1 case" or "2 cases"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def defused(text: str) -> str:
    """Break up the workflow commands of GitHub Actions in a text."""
    return text.replace("##[", "#\u200b#[").replace("::", ":\u200b:")


def snippet(text: str | None, length: int = 160) -> str:
    """Cut someone else's text to one line, with nothing that a terminal or a CI log would obey."""
    line = defused(" ".join(CONTROL_CHARACTERS.sub(" ", text or "").split()))
    if len(line) > length:  # the start of a secret could not be found afterwards
        line = Secrets().withhold(line)
    return line if len(line) <= length else f"{line[: length - 1]}…"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """List the first names, and count the rest."""
    shown = ", ".join(snippet(name, 40) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def setting_text(value: object) -> str:
    """Spell a setting's value as it could be typed."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def settings_text(settings: Mapping[str, object]) -> str:
    """Spell a variant's settings, such as "target.model=small, repeats=2"."""
    return ", ".join(f"{key}={setting_text(value)}" for key, value in settings.items())


def with_interval(delta: float, low: float, high: float) -> str:
    """Format a difference with its interval, which is wider than 95% where there are several metrics."""
    return f"{signed_points(delta)} points (interval {signed_points(low)} to {signed_points(high)})"
