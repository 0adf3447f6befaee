"""Users' regular expressions, under a time limit."""

import regex

from eval_assets.errors import CallFailed

TIME_LIMIT_SECONDS = 1


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    if not pattern:
        raise ValueError("An empty pattern matches every answer. Write a regular expression.")
    try:
        return regex.compile(pattern)
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"`{pattern}` is not a regular expression ({error}). "
            "Correct it, or put a backslash before a character that is meant literally."
        ) from None


def valid_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


def pattern_with_group(pattern: str) -> str:
    if not compile_pattern(pattern).groups:
        raise ValueError(f"`{pattern}` has no group. Put parentheses around the part to keep.")
    return pattern


# Both searches hold the interpreter (`concurrent=False`), so other threads do not use up their limit.
def has_match(pattern: str, text: str) -> bool:
    try:
        return bool(regex.search(pattern, text, timeout=TIME_LIMIT_SECONDS, concurrent=False))
    except TimeoutError:
        raise _too_slow(pattern) from None


def first_groups(pattern: str, text: str) -> list[str | None]:
    """The first group of every match; None where that group took no part."""
    try:
        matches = regex.finditer(pattern, text, timeout=TIME_LIMIT_SECONDS, concurrent=False)
        return [match[1] for match in matches]
    except TimeoutError:
        raise _too_slow(pattern) from None


def _too_slow(pattern: str) -> CallFailed:
    return CallFailed(
        f"The pattern `{pattern}` took over {TIME_LIMIT_SECONDS} s on this answer. "
        "Rewrite it without nested or overlapping repeats."
    )
