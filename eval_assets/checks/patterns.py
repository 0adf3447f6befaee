"""Users' regular expressions, with a limit on their time."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import regex

from eval_assets.core.errors import CallFailed

TIME_LIMIT_SECONDS = 1
QUICK_SECONDS = 0.005
Found = TypeVar("Found")


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Compile a user's pattern, or raise ValueError with the cure."""
    if not pattern:
        raise ValueError("An empty pattern matches every answer. Write a regular expression.")
    try:
        return regex.compile(pattern)
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"`{pattern}` is not a regular expression ({error}). "
            "Correct it, or put a backslash before a character that is meant literally."
        ) from None


def pattern_with_group(pattern: str) -> str:
    """Return the pattern, or raise ValueError if it has no group."""
    if not compile_pattern(pattern).groups:
        raise ValueError(f"`{pattern}` has no group. Put parentheses around the part to keep.")
    return pattern


def has_match(pattern: str, text: str) -> bool:
    """Tell whether the pattern matches anywhere. Raises CallFailed past the time limit."""
    return _timed(pattern, lambda **limits: bool(regex.search(pattern, text, **limits)))


def first_groups(pattern: str, text: str) -> list[str | None]:
    """Return the first group of every match; None where that group took no part."""
    return _timed(pattern, lambda **limits: [match[1] for match in regex.finditer(pattern, text, **limits)])


def _timed(pattern: str, search: Callable[..., Found]) -> Found:
    """Only a quick search may hold the interpreter: a slow one would freeze every other thread."""
    with suppress(TimeoutError):
        return search(timeout=QUICK_SECONDS, concurrent=False)
    timeout, used = TIME_LIMIT_SECONDS * 1.1, 0.0
    while used < TIME_LIMIT_SECONDS:  # the library's clock also counts the work of other threads
        started = time.thread_time()
        with suppress(TimeoutError):
            return search(timeout=timeout, concurrent=True)
        timeout, used = timeout * 2, time.thread_time() - started
    raise CallFailed(
        f"The pattern `{pattern}` took over {TIME_LIMIT_SECONDS} s on this answer. "
        "Rewrite it without nested or overlapping repeats."
    )
