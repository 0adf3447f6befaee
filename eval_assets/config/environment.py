"""Values that come from the environment, and keeping the secret ones out of what is stored or shown."""

import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from eval_assets.errors import MissingKey

VARIABLE = re.compile(r"\$\{(\w+)\}")
# Only a name's end counts: `x-portkey-provider` and `max_tokens` shape the answer and are no secret.
CREDENTIAL_NAME = re.compile(
    r"(key|token|secret|password|passwd|auth|authorization|cookie|credentials?|signature|jwt|assertion)$"
    r"|^(sig|code)$",
    re.I,
)
SECRET_VARIABLE = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", re.I)
SHORTEST_SECRET = 8  # shorter values, such as "true", would blank out ordinary text
PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,11}")
SURROGATE = re.compile("[\ud800-\udfff]")
MASK = "[secret]"

# A key may follow an escape at once: JSON spells a line break \n, and a URL spells a space %20.
KEY_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrtbf])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9a-fA-F]{2}))"
ISSUED_KEY = re.compile(
    KEY_START
    + r"""(?:
        (?:sk|pk|rk|xai|pplx)[-_](?=[\w-]{0,80}(?:\d|[A-Z]))[\w-]{16,}+ | sk-[a-z]{20,}+
      | (?:gh[pousr]|github_pat|hf|gsk|npm|whsec|r8|shpat|lsv2)_(?=\w{0,80}[A-Za-z0-9]{16})\w++
      | (?:glpat|xox[abeprs]|xapp|pypi)-(?=[\w-]{0,80}(?:\d|[A-Z]))[\w-]{14,}+
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}+ | (?:ya29|SG)\.[\w.-]{30,}+
      | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+
    )
    | -----BEGIN[A-Z ]{1,30}PRIVATE\ KEY-----(?:[^-]|-(?!----))*+(?:-----END[A-Z ]{1,30}-----)?""",
    re.VERBOSE | re.ASCII,
)
URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,64}:)([^\s/]{1,256})(?=@)")

# The patterns for names read a name as lower-case words joined by underscores.
_CREDENTIAL = (
    r"(?:api|access|secret|private|subscription|account|master)_?key|secret|password|passwd|passphrase"
    r"|token|authorization|cookie|credentials?|jwt"
)
_SURE_NAME = re.compile(rf"(?:{_CREDENTIAL})(?:_(?:prod|production|staging|dev|test|live|old|new|\d+))*$")
_LIKELY_NAME = re.compile(
    rf"(?:{_CREDENTIAL}|key|keys|secrets|auth|signature|assertion|(?:^|_)(?:pass|pat|sig)|_pwd|^code)(?:_|$)"
)
_SETTING_NAME = re.compile(
    r"(?:^|_)(?:sort|routing|route|partition|shard|cache|primary|foreign|model|prompt|index|group|variant"
    r"|experiment|eos|bos|pad|stop|max|per)_(?:key|token)$"
    r"|_(?:file|path|dir|sock|name|env|header|type|mode|version|model)$"
)
_NO_VALUE = re.compile(r"|true|false|yes|no|on|off|none|null|\d{1,3}|<.*>", re.I)
_LOCATION = re.compile(r"\w+://.*|[~.]*(?:/[\w.-]+)+\.\w+|~?(?:/[a-z_.-]+)+/?")
_UNLIKE_A_SETTING = re.compile(
    r"(?=[A-Za-z\d]{8})(?:[A-Za-z]++\d++[A-Za-z]|\d++[A-Za-z]++\d)|(?:[a-z]{1,3}[A-Z]{1,3}){4}|[A-Za-z\d]{24}"
    r"|^[\da-f]{8}-[\da-f-]{27}$|^sk[-_]|(?i:secret|passw)|[A-Za-z]{3}\d{6}"
)
_PAIR = re.compile(r"""(?<![\w-])([\w-]++)(?:=|"\s*:\s*")([^\s&;,"]++)""")


def secrets_in(name: str, value: str) -> list[str]:
    """Find the secrets in a variable's or a header's value, by its name and its look together."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z\d])", "_", name).lower()
    value = value.strip()
    named = not (_SETTING_NAME.search(words) or _NO_VALUE.fullmatch(value) or _LOCATION.fullmatch(value))
    whole = named and (
        _SURE_NAME.search(words) or (_LIKELY_NAME.search(words) and _UNLIKE_A_SETTING.search(value))
    )
    return [
        *([value] if whole else []),
        *(found[0] for found in ISSUED_KEY.finditer(value)),
        *(found[2] for found in URL_PASSWORD.finditer(value)),
        *(secret for pair in _PAIR.finditer(value) for secret in secrets_in(pair[1], pair[2][:512])),
    ]


def without_secrets(name: str, value: str) -> str:
    """Blank what is secret in a variable's or a header's value: all of a key, the password of a URL."""
    found = secrets_in(name, value)
    if value.strip() in found:
        return MASK
    # By position, since the password "postgres" may also be the scheme and the database's name.
    value = ISSUED_KEY.sub(MASK, URL_PASSWORD.sub(rf"\1{MASK}", value))
    return _PAIR.sub(lambda pair: pair[0].removesuffix(pair[2]) + _within(pair[1], pair[2]), value)


def _within(name: str, value: str) -> str:
    return MASK if value[:512] in secrets_in(name, value[:512]) else value


def expand(text: str) -> str:
    """Fill in each ${VARIABLE}."""

    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1], "").strip()):
            raise MissingKey(f"the environment variable {match[1]} is not set. Set it.", file="evals.yaml")
        return found

    return VARIABLE.sub(value, text)


class Secrets:
    """Blanks out known secrets in text that a server or user code wrote, and makes that text storable."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        named = [value for name, value in os.environ.items() if SECRET_VARIABLE.search(name)]
        values = {SURROGATE.sub("\ufffd", value.strip()) for value in [*known, *named]}
        spellings = {form for v in values if len(v) >= SHORTEST_SECRET for form in (v, quote(v, safe=""))}
        self._all = sorted(spellings, key=len, reverse=True)
        self._unlike_words = [value for value in self._all if not PLAIN_WORD.fullmatch(value)]

    def scrub(self, text: str) -> str:
        """For a message or a log."""
        return _blank(text, self._all)

    def scrub_answer(self, value: Any) -> Any:
        """For a text or a JSON value that will be scored.

        A stand-in key such as "anything" or "password" stays: blanking the word would change scores.
        """
        if isinstance(value, str):
            return _blank(value, self._unlike_words)
        if isinstance(value, dict):
            return {self.scrub_answer(name): self.scrub_answer(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.scrub_answer(item) for item in value]
        return value


def _blank(text: str, secrets: list[str]) -> str:
    text = SURROGATE.sub("\ufffd", text)
    for secret in secrets:
        text = text.replace(secret, "[secret]")
    return text
