"""Removing personal data and keys from text before it is stored."""

import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from stdnum import luhn, numdb
from stdnum.iso7064 import mod_97_10

from eval_assets.core.hashing import digest
from eval_assets.core.secrets import ISSUED_KEY

_GAP = r"[ \t\u00a0\u2009\u202f.\u2010-\u2015-]"
_START = r"(?:(?<![A-Za-z\d])|(?<=\\[nt]))"  # JSON inside a text spells a line break \n
_END = r"(?![A-Za-z\d])"
_MANY_DIGITS = re.compile(r"\d(?:\D{0,3}\d){6}")

_CARD = re.compile(
    rf"(?<!\d)(?:\d{{12,19}}|\d{{4}}(?:(?:{_GAP}{{1,3}}|[\n/,_])\d{{3,6}}){{2,4}}(?:{_GAP}\d{{1,2}})?)(?!\d)"
)
_ISSUED = re.compile(
    r"4(\d{12}|\d{15}|\d{18})|(5[0-8]|2[2-7]|220)\d{14}|3[47]\d{13}|3[0689]\d{12}|(35|6\d)\d{14,17}"
    r"|[12]\d{14}|(5[06-9]\d\d|6\d{3}|0604)\d{8,15}"  # airlines' cards and older ones, and Maestro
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
_MAY_HOLD_EMAIL = re.compile(r"[@＠]|%40|[\[(]at[\])]")
_SECRET_WORDS = ("key", "token", "secret", "passw", "bearer", "basic")
_HASHED_ID = re.compile(r"fb-[0-9a-f]{16}")
_DIGIT = re.compile(r"\d")

# The registry spells each country's account number as runs of characters, such as 8!n10!n.
_IBAN_LENGTHS = {
    country: 4 + sum(map(int, re.findall(r"\d+", facts["bban"])))
    for _, country, _, facts, _ in numdb.get("iban").prefixes
}
_IBAN_SCAN = re.compile(
    rf"(?:{_START}|(?<=(?i:iban)))[A-Za-z]{{2}} ?[0-9]{{2}}(?:(?:{_GAP}|\n){{0,2}}[A-Za-z0-9]){{10,32}}{_END}"
)
_HASH = re.compile(r"[a-f]{2}\d++[a-f][0-9a-f]{8}")
_IBAN_LABEL = re.compile(r"\biban\b\D{0,20}\Z", re.IGNORECASE)
# What is left of an IBAN in a stored text, where some of its groups were taken for another number.
_IBAN_REMAINS = re.compile(
    rf"{_START}(?:{'|'.join(_IBAN_LENGTHS)})\d\d(?:[ -]?[A-Z\d]{{4}}){{0,6}}[ -]?\[(?:PHONE|CARD)\]"
    r"(?:[ -](?:\[PHONE\]|(?=[A-Z]{0,3}\d)[A-Z\d]{1,4}\b)){0,5}",
    re.IGNORECASE,
)
_ORDER_LABEL = re.compile(
    r"\b(?:order|invoice|tracking|ticket|ref|reference|booking|confirmation|serial|sku|part|parcel|shipment)"
    r"(?:[ _]?(?:number|no|id|code))?(?: is| was)?[\s:.#=\"]{0,4}\Z",
    re.IGNORECASE,
)

_SSN_SCAN = re.compile(rf"{_START}(?<!\d[.-])\d{{3}}({_GAP}?)\d\d\1\d{{4}}{_END}(?![.-]\d)")
_SSN_LABEL = re.compile(r"(?:(?<![a-z])(?:ssn|itin|ss ?#)|social[ _-]?sec|\bmy social\b)\D*\Z", re.IGNORECASE)
_CODE_PREFIX = re.compile(r"(?:#|[A-Za-z]-)\Z")

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_IPV4_SCAN = re.compile(rf"{_START}(?<!\d\.){_IPV4}{_END}(?!\.\d)")
_IPV6_SCAN = re.compile(
    rf"{_START}(?:[0-9a-f]{{1,4}}|(?=::))(?::(?:{_IPV4}|[0-9a-f]{{0,4}})){{2,8}}{_END}", re.IGNORECASE
)
_IP_LABEL = re.compile(
    r"(?:(?<![a-z])(?:ip|ipv4|address|host|dns|gateway|ping|proxy)\b[^\d.,]{0,12}|://)\Z", re.IGNORECASE
)
_VERSION_LABEL = re.compile(
    r"(?:(?:version|\b(?:ver|v|build|release|firmware|patch|sdk|driver|section|clause))"
    r"(?: (?:number|is|was|from|to))?[\s:.=\"]{0,4}|\b(?:up|down)(?:grad|dat)\w+ (?:\w+ )?(?:from |to )?|[=~<>]=)\Z",
    re.IGNORECASE,
)


def _without_numbers(text: str) -> str:
    if not _MANY_DIGITS.search(text):
        return text
    text = _replace(text, _CARD_SCAN, _card_length, "[CARD]")
    text = _replace(text, _PHONE_SCAN, _phone_length, "[PHONE]")
    return _replace(text, _SSN_SCAN, _ssn_length, "[SSN]")


def _replace(text: str, scan: re.Pattern[str], measure: Callable[[str, str], int], mark: str) -> str:
    """A run of digits may go on into an expiry date or a second number, so `measure` says where one ends."""
    parts, kept, position = [], 0, 0
    while found := scan.search(text, position):
        start = found.start()
        if found.lastgroup == "other":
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
        digits += group[0] if group[0].isascii() else "".join(str(int(digit)) for digit in group[0])
        found.append((run[: group.end()], digits))
    return found[::-1]


def _card_length(run: str, before: str) -> int:
    if before.endswith("+") and len(run) == 12:  # a phone number
        return 0
    cards = (
        typed for typed, digits in _beginnings(run) if _ISSUED.fullmatch(digits) and luhn.is_valid(digits)
    )
    return len(next(cards, ""))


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
    import phonenumbers  # every command loads this module, and few redact

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False


def _iban_length(run: str, before: str) -> int:
    from phonenumbers import SUPPORTED_REGIONS

    country = run[:2].upper()
    if country not in SUPPORTED_REGIONS or _HASH.match(run):
        return 0
    options, compact = {}, ""
    for group in re.finditer(r"[A-Za-z0-9]+", run):
        compact += group[0]
        # Past the bank's code, a word with no digit is the sentence going on, unless the checksum wants it.
        is_word = group[0].isalpha() and len(compact) > 8
        if len(compact) >= 14 and sum(map(str.isdigit, compact)) >= 6:
            options[group.end()] = (mod_97_10.is_valid(compact[4:] + compact[:4]), len(compact), is_word)
        if is_word and len(group[0]) > 4:
            break
    whole = [end for end, (_, length, _) in options.items() if length == _IBAN_LENGTHS.get(country)]
    sound = [
        end for end, (adds_up, _, is_word) in options.items() if adds_up and (end in whole or not is_word)
    ]
    if sound:
        return whole[0] if whole and whole[0] in sound else sound[-1]
    # A mistyped number still points at a person.
    likely = [end for end, (_, _, is_word) in options.items() if not is_word]
    if whole and whole[0] in likely and run[2] != " " and not _ORDER_LABEL.search(before):
        return whole[0]
    return likely[-1] if likely and _IBAN_LABEL.search(before) else 0


def _ssn_length(run: str, before: str) -> int:
    if _SSN_LABEL.search(before):
        return len(run)
    is_other = run.isdigit() or _ORDER_LABEL.search(before) or _CODE_PREFIX.search(before)
    return 0 if is_other or re.search(r"\d \Z", before) else len(run)


def _ipv4_length(run: str, before: str) -> int:
    if _IP_LABEL.search(before):
        return len(run)
    parts = [int(part) for part in run.split(".")]
    # With no label, 2.1.0.14 and 120.0.0.0 are likelier versions, and 10.0.0.1 and 8.8.8.8 addresses.
    is_version = (parts[0] < 10 and max(parts) < 32 and len(set(parts)) > 1) or run.endswith(".0.0")
    return 0 if is_version or _VERSION_LABEL.search(before) or _ORDER_LABEL.search(before) else len(run)


def _ipv6_length(run: str, _before: str) -> int:
    run = run if run.endswith("::") else run.removesuffix(":")
    # A slice such as [1::2], or a C++ name, is a valid address too.
    if not (re.search(r"\w{4}", run) and _DIGIT.search(run)):
        return 0
    for typed in (run, run.rpartition(":")[0]):  # a port may follow
        with suppress(ValueError):
            ipaddress.IPv6Address(typed)
            return len(typed)
    return 0


def redact(text: str) -> str:
    """Replace keys, e-mail and IP addresses, and card, bank, phone and social security numbers."""
    # All traffic passes through here, so each pattern runs only on a text that could match it.
    if "://" in text:
        text = _URL_PASSWORD.sub(r"\1[KEY]", text)
    if _MAY_HOLD_EMAIL.search(text):
        text = _EMAIL.sub(r"\1[EMAIL]", text)
    text = ISSUED_KEY.sub("[KEY]", text)
    lower = text.lower()
    if any(word in lower for word in _SECRET_WORDS):
        text = _NAMED_KEY.sub(r"\1[KEY]", text)
    if not _DIGIT.search(text):
        return text
    text = _replace(text, _IBAN_SCAN, _iban_length, "[IBAN]")
    if "[PHONE]" in text or "[CARD]" in text:
        text = _IBAN_REMAINS.sub("[IBAN]", text)
    if text.count(":") > 1:
        text = _replace(text, _IPV6_SCAN, _ipv6_length, "[IP]")
    if text.count(".") > 2:
        text = _replace(text, _IPV4_SCAN, _ipv4_length, "[IP]")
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


def safe_id(typed: str) -> str:
    """Return an event's id, or a hash of it if it holds personal data."""
    # Many ticket numbers are also somebody's phone number.
    is_serial = typed.isdigit() and len(typed) < 13 and not typed.startswith("0")
    return typed if is_serial or _HASHED_ID.fullmatch(typed) or redact(typed) == typed else hashed_id(typed)


def hashed_id(typed: str) -> str:
    """Return what stands for an id that holds personal data."""
    return "fb-" + digest(typed)


def redact_message(message: str) -> str:
    """Redact a reader's message. A quotation that was cut goes whole, as half a card number fits no pattern."""
    return redact(re.sub(r'"[^"]*…"', '"…"', message))
