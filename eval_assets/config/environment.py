"""Values that come from the environment, and keeping the secret ones out of what is stored or shown."""

import os
import re
from collections.abc import Iterable

from eval_assets.errors import InputError

VARIABLE = re.compile(r"\$\{(\w+)\}")
CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|passw|cookie|credential|signature|^sig$|^code$", re.I)
SHORTEST_SECRET = 8  # shorter values, such as "true", would blank out ordinary text


def expand(text: str) -> str:
    """Fill in each ${VARIABLE}."""

    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise InputError(f"the environment variable {match[1]} is not set. Set it.", file="evals.yaml")
        return os.environ[match[1]]

    return VARIABLE.sub(value, text)


class Secrets:
    """Blanks out known secrets in text that a server or user code wrote."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        named = [value for name, value in os.environ.items() if _holds_a_secret(name)]
        values = {value.strip() for value in [*known, *named]}
        self._values = sorted((v for v in values if len(v) >= SHORTEST_SECRET), key=len, reverse=True)

    def scrub(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[secret]")
        return text


def _holds_a_secret(variable: str) -> bool:
    return re.search(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", variable, re.I) is not None
