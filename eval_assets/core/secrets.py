"""Values that come from the environment, and keeping the secret ones out of what is stored or shown."""

import base64
import hashlib
import html
import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, quote_plus, unquote

from dotenv.parser import parse_stream

from eval_assets.core.errors import MissingKey

VARIABLE = re.compile(r"\$\{(\w+)\}")
# Only a name's end counts: `x-portkey-provider` and `max_tokens` shape the answer and are no secret.
CREDENTIAL_NAME = re.compile(
    r"(key|token|secret|password|passwd|auth|authorization|cookie|credentials?|signature|jwt|assertion)$"
    r"|^(sig|code)$",
    re.I,
)
SECRET_VARIABLE = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", re.I)
MASK = "[secret]"
SEAL = re.compile(r"\[secret:[0-9a-f]{16}\]")
SHORTEST_PIECE = 8  # of a secret that a quote has cut
DEEPEST_ENV_FILE = 6  # folders below the top of a project

# A key may follow an escape at once: JSON spells a line break \n, and a URL spells a space %20.
_KEY_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrtbfv])|(?<=\\u[0-9a-fA-F]{4})|(?<=\\x[0-9a-fA-F]{2})"
    r"|(?<=%[0-9a-fA-F]{2})|(?<=%25[0-9a-fA-F]{2})|(?<=\[\dm)|(?<=\[\d\dm))"
)
# People join words and numbers into names, such as sk-learn-tutorial-part-2. An issuer's key is random.
_WORD = r"(?:[a-z\d]{1,8}|\d{1,14}|(?:[A-Z]{1,15}|[a-z]{1,19}|[a-z]{0,15}(?:[A-Z][a-z]{2,15}){1,8})\d{0,4})"
_NO_NAME = rf"(?!(?:(?>{_WORD}(?![A-Za-z\d]))[-_]*+){{1,30}}+(?![\w-]))"
_NO_EXAMPLE = r"(?![\w.-]{0,200}?(?i:example))"  # the way to write a made-up key
_KEY_BODY = r"(?=[\s\S]{0,120}?[A-Za-z\d+/]{32})(?:[^-<]|-(?!----))*+"  # a header alone is no key
_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
ISSUED_KEY = re.compile(
    "(?=[-AGSeghlnprstwxy])"  # the first letters alone, which spares most of the work
    + _KEY_START
    + rf"""(?:
        sk-(?:[a-z]{{2,8}}-)?{_UUID}
      | (?:sk|glpat|xox[abeprs]|xapp|tvly)-{_NO_EXAMPLE}{_NO_NAME}[\w-]{{20,}}+
      | (?:[sr]k_(?:live|test|prod)|sk|hf|gsk|npm|whsec|r8|lsv2_[a-z]{{2}})_
        {_NO_EXAMPLE}{_NO_NAME}[A-Za-z\d]{{20}}\w*+
      | (?:gh[pousr]_|github_pat_|shp(?:at|ca|pa|ss)_|xai-|pplx-){_NO_EXAMPLE}[A-Za-z\d]{{22}}\w*+
      | (?:AKIA|ASIA){_NO_EXAMPLE}[A-Z\d]{{16}}\b
      | (?:AIza|pypi-AgE|GOCSPX-){_NO_EXAMPLE}[\w-]{{28,}}+
      | (?:ya29\.|SG\.(?=[\w-]{{22}}\.)){_NO_EXAMPLE}[\w.-]{{30,}}+
      | hooks\.slack\.com/services/T\w++/B\w++/{_NO_EXAMPLE}\w{{23,}}+
      | (?<![_-])eyJ{_NO_EXAMPLE}[\w-]{{8,}}+\.[\w-]{{2,}}+\.[\w-]*+
    )
    | -----BEGIN[A-Z ]{{1,30}}PRIVATE\ KEY(?:\ BLOCK)?-----{_KEY_BODY}(?:-----END[A-Z ]{{1,30}}-----)?""",
    re.VERBOSE | re.ASCII,
)
URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,64}:)(?!\d{1,5}[?#,)\x22\x27])([^\s/]{1,256})(?=@)")  # no port
_ANY_SHAPE = re.compile(rf"{ISSUED_KEY.pattern}|://|\[secret:", ISSUED_KEY.flags)
# A key of no known issuer, which the words before it give away.
_ANNOUNCED_KEY = re.compile(
    rf"""(?i:bearer\ |(?:(?:api|secret)[_ -]?key|(?:api|access|auth)[_ -]?token|client_secret)
    [\\"']{{0,2}}\ ?[=:]\ ?[\\"']{{0,2}})
    {_NO_EXAMPLE}{_NO_NAME}(?=[\w-]{{0,64}}\d)([\w-]{{20}}[\w.~+/=-]*+)""",
    re.VERBOSE | re.ASCII,
)
_KEY_CHARACTERS = re.sub(rb"[\w.+/-]", b"k", bytes(range(256)))  # a table for `bytes.translate`
_PLAIN_WORD = r"[A-Z]?[a-z]{1,11}"  # a password such as "production" may stand in a text by chance
_SAMPLE_PASSWORD = re.compile(rf"{_PLAIN_WORD}|(?i:[a-z_-]*(?:passw|secret)[a-z_-]*\d*|.*example.*)")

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
# The three patterns above shape stored versions. These two only choose which variables are masked.
_ANY_ONE_OF_A_KIND = re.compile(
    rf"(?:{_CREDENTIAL}|_pwd|(?:db|smtp|mail|redis|admin)_pass)(?:_(?:prod|production|stage|staging|dev|test"
    r"|development|live|qa|uat|ci|local|sandbox|old|new|backup|primary|secondary|admin|readonly|ro|rw|eu|us|uk"
    r"|base|value|v?\d+))*$"
)
_ABOUT_A_SECRET = re.compile(r"^code_(?:hash|sha)$|_(?:domain|host|issuer|audience|subject|message|label)$")
_NO_VALUE = re.compile(r"|true|false|yes|no|on|off|none|null|\d{1,3}|<.*>", re.I)
_SHORT_CHOICE = re.compile(r"(?:token|cookie) (?:[a-z_]+=)?[a-z]{1,7}")  # X-Tier-Token: gold
_LOCATION = re.compile(r"\w+://.*|[~.]*(?:/[\w.-]+)+\.\w+|~?(?:/[a-z_.-]+)+/?")
_UNLIKE_A_SETTING = re.compile(
    r"(?=[A-Za-z\d]{8})(?:[A-Za-z]++\d++[A-Za-z]|\d++[A-Za-z]++\d)|(?:[a-z]{1,3}[A-Z]{1,3}){4}|[A-Za-z\d]{24}"
    r"|^[\da-f]{8}-[\da-f-]{27}$|^sk[-_]|(?i:secret|passw)|[A-Za-z]{3}\d{6}"
)
_PAIR = re.compile(r"""(?<![\w-])([\w-]++)(?:=|"\s*:\s*")([^\s&;,"]++)""")
_PRESENTED = re.compile(r"\b(?:Bearer|Basic) ([\w.~+/=-]{8,}+)")
# Only in a URL's query is `code` a credential. Elsewhere it is an error's code, or the hash of a program.
_PRINTED_PAIR = re.compile(
    r"""(?<![\w-])(?!(?<![?&])(?i:code(?:[_-]hash)?)\b)([\w-]++)\\?["']?\ ?[=:]\ ?\\?["']?([^\s&;,"'\\]{6,512}+)"""
)
# These would blank out ordinary text, and protect nothing.
_STAND_IN = re.compile(
    r".{0,5}|[a-z]{6,7}|\d{6,7}|(?:your|my)?[_-]?(?:password|api[_-]?key)(?:[_-]here)?|anything|something|whatever"
    r"|postgres|changeme|placeholder|not[_-]needed|x+|\*+|[<\[{$].*[>\]}]",
    re.I,
)
_PLACEHOLDER = re.compile(
    r"(?:your|my|db)?[_-]?(?:pass(?:word)?|pwd?|secret)|postgres|changeme|x+|\*+|[<\[{].*[>\]}]|\$\{?\w+\}?",
    re.I,
)
_ENV_FILE = re.compile(r"(?:\.env(?:rc|[._-].*)?|.+\.env)(?<!example)(?<!sample)(?<!template)")


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every text in a JSON value, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_texts(key, change): map_texts(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [map_texts(item, change) for item in value]
    return value


def storable(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def is_credential_name(name: str) -> bool:
    """Tell whether a name may be a secret's, for when its value is not at hand."""
    return bool(_LIKELY_NAME.search(_words(name)) and not _SETTING_NAME.search(_words(name)))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z\d])", "_", name).lower()


@lru_cache(maxsize=4096)
def secrets_in(name: str, value: str) -> tuple[str, ...]:
    """Find the secrets in a variable's or a header's value, by its name and its look together."""
    value = value.strip()
    is_sure = _SURE_NAME.search(_words(name)) and not _SHORT_CHOICE.fullmatch(
        f"{_words(name).rpartition('_')[2]} {value}"
    )
    is_whole = (
        is_credential_name(name)
        and not (_NO_VALUE.fullmatch(value) or _LOCATION.fullmatch(value))
        and (is_sure or _UNLIKE_A_SETTING.search(value))
    )
    return (
        *([value] if is_whole else []),
        *(found[0] for found in ISSUED_KEY.finditer(value)),
        *(found[2] for found in URL_PASSWORD.finditer(value)),
        *(secret for pair in _PAIR.finditer(value) for secret in secrets_in(pair[1], pair[2][:512])),
    )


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
    """Keeps secrets out of text. What one instance learns holds for the whole process, as a leak would.

    A recorded answer is *sealed*: each secret in it gives way to a digest, so that a later run that
    knows the secret can put it back.
    """

    _known: ClassVar[frozenset[str]] = frozenset()
    _sealed: ClassVar[dict[str, str]] = {}  # what each seal that this process made stands for
    _unread: ClassVar[set[Path]] = set()
    _lock: ClassVar[threading.RLock] = threading.RLock()

    def __init__(self, known: Iterable[str] = (), folders: Iterable[Path | None] = ()) -> None:
        """`known` are secrets. The `.env` files of `folders` are read when text is next masked."""
        with self._lock:
            Secrets._known |= set(known)
            self._unread.update(filter(None, folders))

    def learn(self, variables: Mapping[str, str]) -> None:
        """Take note of the secrets among another process's or a file's variables."""
        with self._lock:
            Secrets._known |= _secrets_among(tuple(variables.items()))

    def scrub(self, text: str) -> str:
        """Mask a message or a log, where even a value that only looks like a secret goes."""
        text = URL_PASSWORD.sub(rf"\1{MASK}", self.mask(text))
        text = _PRESENTED.sub(lambda found: _masked_if_keylike(found, "key"), text)
        return _PRINTED_PAIR.sub(lambda found: _masked_if_keylike(found, found[1]), text)

    def mask(self, value: Any) -> Any:
        """Put `[secret]` for each secret in a text or a JSON value."""
        return self._replaced(value, lambda secret: MASK)

    def withhold(self, value: Any) -> Any:
        """Mask only what cannot be ordinary text, as suits a user's own files and a whole report."""
        if not isinstance(value, str) and not self.is_in(json.dumps(value, default=str)):  # one fast search
            return value
        return map_texts(value, lambda text: _marked(text, self._sure_places(text), lambda secret: MASK))

    def is_in(self, text: str) -> bool:
        """Tell whether `withhold` would change a text."""
        return any(self._sure_places(text))

    def before_first(self, text: str) -> str:
        """Give a text up to the first thing that `withhold` would mask."""
        return text[: min((start for start, _ in self._sure_places(text)), default=None)]

    def _sure_places(self, text: str) -> Iterator[tuple[int, int]]:
        yield from _places_of(self._unmistakable, text)
        yield from (url.span(2) for url in _url_passwords(text) if not _SAMPLE_PASSWORD.fullmatch(url[2]))
        if _has_long_word(text):
            yield from (found.span() for found in ISSUED_KEY.finditer(text))
            yield from (found.span(1) for found in _ANNOUNCED_KEY.finditer(text))

    @cached_property
    def _unmistakable(self) -> tuple[str, ...]:
        return _without_words(self._spellings())

    def seal(self, value: Any) -> Any:
        """Put a seal for each secret in a text or a JSON value."""

        def seal(secret: str) -> str:
            self._sealed[_seal_of(secret)] = secret
            return _seal_of(secret)

        return self._replaced(value, seal)

    def occur_in(self, content: bytes) -> bool:
        """Tell whether UTF-8 bytes hold a known secret, a mask or a seal."""
        return any(text.encode() in content for text in (MASK[:-1], *self._spellings()))

    def behind(self, seals: Iterable[str]) -> dict[str, str] | None:
        """Find the secret that each seal stands for. None if one is not known here."""
        found = {seal: self._sealed.get(seal, "") for seal in seals}
        for seal in [seal for seal, secret in found.items() if not secret]:
            found[seal] = next((each for each in self._spellings() if _seal_of(each) == seal), "")
        return found if all(found.values()) else None

    def _spellings(self) -> tuple[str, ...]:
        with self._lock:
            while self._unread:
                for variables in _env_files(self._unread.pop()):
                    self.learn(variables)
            return _spellings_of(self._known, self._in_environment)

    @cached_property
    def _in_environment(self) -> frozenset[str]:
        """Read once for each instance, since that takes longer than most masking."""
        return _secrets_among(tuple(os.environ.copy().items()))

    def _replaced(self, value: Any, mark: Callable[[str], str]) -> Any:
        spellings = self._spellings()
        harmless: set[str] = set()  # keys and roles come again and again

        def replaced(text: str) -> str:
            text = storable(text)
            if text in harmless or not _may_hold_any(text, spellings):
                harmless.add(text)
                return text
            return _marked(text, _places(text, spellings), mark)

        return map_texts(value, replaced)


def seals_in(value: Any) -> set[str]:
    """List the seals in a JSON value."""
    return set(SEAL.findall(str(value)))


def unsealed(value: Any, secrets: Mapping[str, str]) -> Any:
    """Put back the given secrets, by their seals, and `[secret]` for the others."""
    return map_texts(value, lambda text: SEAL.sub(lambda seal: secrets.get(seal[0], MASK), text))


def without_pieces(text: str, secrets: Iterable[str]) -> str:
    """Mask secrets in a text that may have cut them, or changed their case or their spaces."""
    hidden: set[int] = set()
    for secret in (" ".join(secret.split()) for secret in secrets):
        length = min(SHORTEST_PIECE, len(secret))
        for piece in {secret[start : start + length] for start in range(len(secret) - length + 1)}:
            for found in re.finditer(re.escape(piece), text, re.I):
                hidden.update(range(*found.span()))
    return "".join(
        letter if place not in hidden else "" if place - 1 in hidden else MASK
        for place, letter in enumerate(text)
    )


def _may_hold_any(text: str, spellings: tuple[str, ...]) -> bool:
    """Nearly no text does, and this tells it in a fraction of the time that finding the places takes."""
    return bool(_ANY_SHAPE.search(text)) or any(map(text.__contains__, spellings))


def _marked(text: str, places: Iterable[tuple[int, int]], mark: Callable[[str], str]) -> str:
    parts, done = [], 0
    for start, end in sorted(places, key=lambda place: (place[0], -place[1])):
        if end > done:
            parts += [text[done:start], mark(text[max(start, done) : end])]
            done = end
    return "".join(parts) + text[done:]


def _places(text: str, spellings: Iterable[str]) -> Iterator[tuple[int, int]]:
    yield from _places_of(spellings, text)
    yield from (found.span() for found in ISSUED_KEY.finditer(text))
    yield from (url.span(2) for url in _url_passwords(text))
    yield from (found.span() for found in SEAL.finditer(text))  # text that imitates one


def _places_of(spellings: Iterable[str], text: str) -> Iterator[tuple[int, int]]:
    for spelling in spellings:
        if spelling in text:
            yield from (found.span() for found in re.finditer(re.escape(spelling), text))


def _has_long_word(text: str) -> bool:
    """Every key has 20 of its characters in a row. This tells so ten times as fast as the patterns can."""
    return b"k" * 20 in text.encode(errors="replace").translate(_KEY_CHARACTERS)


def _url_passwords(text: str) -> Iterator[re.Match[str]]:
    return (url for url in URL_PASSWORD.finditer(text) if not _PLACEHOLDER.fullmatch(url[2]))


def _masked_if_keylike(found: re.Match[str], name: str) -> str:
    value = found.groups()[-1]
    is_secret = MASK not in value and is_credential_name(name) and _UNLIKE_A_SETTING.search(value)
    return found[0].removesuffix(value) + MASK if is_secret and secrets_in(name, value) else found[0]


@lru_cache(maxsize=16)
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    return frozenset(secret for name, value in variables for secret in secrets_in(_kind_of(name), value))


def _kind_of(variable: str) -> str:
    """Give the plain name of a credential for one such as DB_PASSWORD_READONLY, and none for AUTH_DOMAIN."""
    words = _words(variable)
    if _ANY_ONE_OF_A_KIND.search(words) and is_credential_name(words) and not _SURE_NAME.search(words):
        return "password"
    return "" if _ABOUT_A_SECRET.search(words) else variable


@lru_cache(maxsize=16)
def _spellings_of(*secrets: frozenset[str]) -> tuple[str, ...]:
    spellings = set()
    for whole in (storable(secret.strip()) for each in secrets for secret in each):
        for secret in {whole, unquote(whole), re.sub(r"^(?:Bearer|Basic|Token) ", "", whole, flags=re.I)}:
            if _STAND_IN.fullmatch(secret):
                continue
            escaped, encoded = json.dumps(secret)[1:-1], quote(secret, safe="")
            spellings |= {
                secret, escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1],
                json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1], repr(secret.encode())[2:-1],
                encoded, re.sub("%..", lambda code: code[0].lower(), encoded), quote(encoded), quote(secret),
                quote_plus(secret), html.escape(secret), base64.b64encode(secret.encode()).decode().rstrip("="),
            }  # fmt: skip
    return tuple(sorted(spellings))


@lru_cache(maxsize=16)
def _without_words(spellings: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for each in spellings if not re.fullmatch(_PLAIN_WORD, each))


@lru_cache(maxsize=4096)
def _seal_of(secret: str) -> str:
    """A slow digest, since a password may be weak. It is stored, so its recipe must not change."""
    return f"[secret:{hashlib.pbkdf2_hmac('sha256', secret.encode(), b'eval-assets seal', 10_000, 8).hex()}]"


def _env_files(top: Path) -> Iterator[dict[str, str]]:
    paths = [folder / ".env" for folder in top.parents]  # where load_dotenv() looks too
    for folder, folders, files in os.walk(top):
        is_deepest = len(Path(folder).relative_to(top).parts) == DEEPEST_ENV_FILE
        skipped = folders if is_deepest or "pyvenv.cfg" in files else [".git", "node_modules"]
        folders[:] = [name for name in folders if name not in skipped]
        paths += [Path(folder, name) for name in files if "env" in name and _ENV_FILE.fullmatch(name)]
    for path in filter(os.path.isfile, paths):  # a named pipe would block
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            yield {line.key: line.value for line in parse_stream(file) if line.key and line.value}
