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
