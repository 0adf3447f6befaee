"""Taking e-mail addresses, keys, card numbers and phone numbers out of users' text.

Every repeat is bounded, or is possessive behind a guard on its first character, so time is linear.
"""

import re
from typing import Any

from eval_assets.config.environment import ISSUED_KEY
from eval_assets.feedback.redaction_numbers import without_numbers

_LETTER = r"A-Za-z\u00c0-\u052f"  # not \w: Chinese has no space before an address
_LOCAL = rf"[{_LETTER}0-9_.+'-]"
_EMAIL = re.compile(
    rf"(?<!{_LOCAL})('*+){_LOCAL}++(?:[@＠]|%40| ?[\[(]at[\])] ?)"
    rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}[{_LETTER}]{{2,24}}"
)
_SECRET_NAME = r"(?:(?:api|access|secret|private|subscription)[ _-]?key|token|secret|password|passwd)"
_NAMED_KEY = re.compile(
    rf"""((?:{_SECRET_NAME}(?:\ is)?|bearer|authorization:\ ?basic)[\s:="'`\\]{{1,8}}+)"""
    r"(?=[\w.~+/=!@#$%^*-]{0,64}(?:\d|(?-i:[a-z][A-Z]))|[a-z]{24})"  # a word is no key: "token expired"
    r"(?![\d.,/:-]{1,10}(?:\s|$))[\w.~+/=!@#$%^*-]{7,}[\w=/+]",
    re.IGNORECASE | re.ASCII,
)
_SECRET_FIELD = re.compile(rf"{_SECRET_NAME}\Z", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,64}:)[^\s/@]{1,256}(?=@)")


def redact(text: str) -> str:
    text = _URL_PASSWORD.sub(r"\1[KEY]", text)
    text = _EMAIL.sub(r"\1[EMAIL]", text)
    text = _NAMED_KEY.sub(r"\1[KEY]", ISSUED_KEY.sub("[KEY]", text))
    return without_numbers(text)


def redact_value(value: Any) -> Any:
    """A JSON value with every text, name and number in it redacted."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [redact_value(item) for item in value]
    if isinstance(value, dict):
        return {
            redact(name): "[KEY]" if _SECRET_FIELD.search(name) else redact_value(item)
            for name, item in value.items()
        }
    if isinstance(value, int) and (redacted := redact(str(value))) != str(value):
        return redacted
    return value


def redact_message(message: str) -> str:
    """A reader's message may quote part of a value, and half a card number matches no pattern."""
    message = re.sub(r'(?<=backslashes) at ".*"', " there", message)
    return redact(re.sub(r'"[^"]*…"|(?<=holds )".*"(?= and has no name)', '"…"', message))
