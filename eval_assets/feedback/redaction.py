"""Removing personal data and keys from text before it is stored."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import phonenumbers

from eval_assets.core.secrets import ISSUED_KEY

_GAP = r"[ \t\u00a0\u2009\u202f.\u2010-\u2015-]"
_START = r"(?:(?<![A-Za-z\d])|(?<=\\[nt]))"  # JSON inside a text spells a line break \n
_END = r"(?![A-Za-z\d])"
_MANY_DIGITS = re.compile(r"\d(?:\D{0,3}\d){6}")

_CARD = re.compile(
    rf"(?<!\d)(?:\d{{13,19}}|\d{{4}}(?:(?:{_GAP}{{1,3}}|[\n/,_])\d{{3,6}}){{2,4}}(?:{_GAP}\d{{1,2}})?)(?!\d)"
)
_ISSUED = re.compile(
    r"4(\d{12}|\d{15}|\d{18})|(5[0-8]|2[2-7]|220)\d{14}|3[47]\d{13}|3[0689]\d{12}|(35|6\d)\d{14,17}"
)
# Runs of digits that may hold a card's by chance.
_NO_CARD = r"\b9[1-5]\d\d(?: \d{4}){4} \d\d\b|\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
_NO_PHONE = (
    r"(?<![\d.+-])(?:(?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d"
    r"|\d\d/\d\d/\d\d|\d{3}-\d{7}-\d{7}|\d{1,3}(?:\.\d{1,3}){3})(?![.-]?\d)"
)
_CARD_SCAN = re.compile(f"(?P<other>{_NO_CARD})|{_CARD.pattern}")
_PHONE_SCAN = re.compile(
    rf"(?P<other>{_NO_CARD}|{_NO_PHONE})|{_START}(?<!\d[.:-])[+＋(]{{0,2}}\d(?:(?:{_GAP}|[()/]){{0,3}}\d){{6,16}}"
    rf"(?:{_END}|(?=x\d|ext))"
)
_AMERICAN = re.compile(
    rf"(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|\d{{3}}{_GAP}{{1,3}})\d{{3}}{_GAP}{{1,3}}\d{{4}}"
)
_AMOUNT = re.compile(r"\+?(?:\d+\.\d\d|[1-9]\d{0,2}(?:\.\d{3})+|[1-9]\d{0,2}(?: \d{3})* 000)")
_OTHER_LABEL = re.compile(
    r"(?:\b(?:order|invoice|tracking|ticket|ref|reference|account|transaction|booking|confirmation|case|id"
    r"|serial|sku|isbn|version|build|parcel|package|shipment|receipt|policy|timestamp)"
    r"(?:[ _]?(?:number|no|id|code))?(?: is| was)?[\s:.#=\"]{0,4}|[#$€£¥₹] ?|\b(?-i:[A-Z]{2,5})[-_])\Z",
    re.IGNORECASE,
)
_PHONE_LABEL = re.compile(
    r"\b(?:(?:tele)?phone|tel|mobile|cell|fax|whatsapp|sms|call|text|ring|reach|dial|contact|my number)"
    r"(?:[ _](?:me|us|back|number|no|is|at|on)){0,4}[\s:.#=\"]{0,4}\Z",
    re.IGNORECASE,
)
_TRUNK_ZERO_REGIONS = ("GB", "FR", "DE", "AU", "IN", "JP", "NL")
_LABEL_REACH = 40

_LETTER = r"A-Za-z\u00c0-\u052f"  # not \w: Chinese has no space before an address
_LOCAL = rf"[{_LETTER}0-9_.+'-]"
_EMAIL = re.compile(
    rf"(?<!{_LOCAL})('*+){_LOCAL}++(?:[@＠]|%40| ?[\[(]at[\])] ?)"
    rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}[{_LETTER}]{{2,24}}"
)
_SECRET_NAME = r"(?:(?:api|runtime|secret|private|subscription)[ _-]?key|token|secret|password|passwd)"
_NAMED_KEY = re.compile(
    rf"""((?:{_SECRET_NAME}(?:\ is)?|bearer|authorization:\ ?basic)[\s:="'`\\]{{1,8}}+)"""
    r"(?=[\w.~+/=!@#$%^*-]{0,64}(?:\d|(?-i:[a-z][A-Z]))|[a-z]{24})"  # a word is no key: "token expired"
    r"(?![\d.,/:-]{1,10}(?:\s|$))[\w.~+/=!@#$%^*-]{7,}[\w=/+]",
    re.IGNORECASE | re.ASCII,
)
_SECRET_FIELD = re.compile(rf"{_SECRET_NAME}\Z", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,64}:)[^\s/@]{1,256}(?=@)")
_NO_CARD += r"|\b(?=\d{0,31}[a-f])[0-9a-f]{24,64}\b|\b1Z[0-9A-Z]{16}\b"


def _without_numbers(text: str) -> str:
    if not _MANY_DIGITS.search(text):
        return text
    return _replace(_replace(text, _CARD_SCAN, _card_length, "[CARD]"), _PHONE_SCAN, _phone_length, "[PHONE]")


def _replace(text: str, scan: re.Pattern[str], measure: Callable[[str, str], int], mark: str) -> str:
    """A run of digits may go on into an expiry date or a second number, so `measure` says where one ends."""
    parts, kept, position = [], 0, 0
    while found := scan.search(text, position):
        start = found.start()
        if found["other"]:
            position = found.end()
        elif length := measure(found[0], text[max(kept, start - _LABEL_REACH) : start]):
            parts += [text[kept:start], mark]
            kept = position = start + length
        else:
            position = start + 1
    return "".join(parts) + text[kept:]


def _beginnings(run: str) -> list[tuple[str, str]]:
    """The run up to the end of each group, with its digits. Longest first."""
    found, digits = [], ""
    for group in re.finditer(r"\d+", run):
        digits += group[0] if group[0].isascii() else phonenumbers.normalize_digits_only(group[0])
        found.append((run[: group.end()], digits))
    return found[::-1]


def _card_length(run: str, _before: str) -> int:
    cards = (typed for typed, digits in _beginnings(run) if _ISSUED.fullmatch(digits) and _luhn(digits))
    return len(next(cards, ""))


def _luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in weighted) % 10 == 0


def _phone_length(run: str, before: str) -> int:
    international = "+" in run or "＋" in run
    announced = bool(_PHONE_LABEL.search(before))
    if _AMOUNT.fullmatch(run) and not announced:
        return 0
    if _OTHER_LABEL.search(before) and not (announced or international or run.startswith("(")):
        return 0
    options = [(typed, digits) for typed, digits in _beginnings(run) if 7 <= len(digits) <= 17]
    for typed, digits in options:
        if _AMERICAN.fullmatch(typed) or _is_in_use(digits, international):
            return len(typed)
    # A mistyped number still points at a person.
    likely = (typed for typed, digits in options if len(digits) <= 15 and (announced or len(digits) > 8))
    return len(next(likely, "")) if announced or international else 0


@lru_cache(maxsize=4096)
def _is_in_use(digits: str, international: bool) -> bool:
    if international or (digits.startswith("00") and len(digits) > 11):
        return _is_valid("+" + digits.removeprefix("00"), None)
    if re.fullmatch(r"0[1-9]\d{8,10}", digits):
        return any(_is_valid(digits, region) for region in _TRUNK_ZERO_REGIONS)
    return bool(re.fullmatch(r"1?[2-9]\d{9}", digits)) and _is_valid(digits, "US")


def _is_valid(number: str, region: str | None) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False


def redact(text: str) -> str:
    """Replace keys, email addresses, and card and phone numbers with placeholders."""
    text = _URL_PASSWORD.sub(r"\1[KEY]", text)
    text = _EMAIL.sub(r"\1[EMAIL]", text)
    text = _NAMED_KEY.sub(r"\1[KEY]", ISSUED_KEY.sub("[KEY]", text))
    return _without_numbers(text)


def redact_value(value: Any) -> Any:
    """Redact every text, name and number in a JSON value."""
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
    """Redact a reader's message. It may quote part of a value, and half a card number matches no pattern."""
    message = re.sub(r'(?<=backslashes) at ".*"', " there", message)
    return redact(re.sub(r'"[^"]*…"|(?<=holds )".*"(?= and has no name)', '"…"', message))
