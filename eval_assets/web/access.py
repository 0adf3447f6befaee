"""Who may reach the workbench, and under which names."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import socket
from collections.abc import Collection

from eval_assets.core.errors import InputError

SHORTEST_TOKEN = 16
HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")


class Access:
    """The token and the host names that the workbench accepts."""

    def __init__(self, host: str, token: str | None, names: Collection[str] = ()) -> None:
        """`names` are further host names that browsers may use, such as a proxy's."""
        self.host, self._token = host, (token or "").strip()
        self._is_local = _is_loopback(host)
        if not self._token and not (self._is_local and all(map(_is_loopback, names))):
            raise InputError(
                f"Other machines could reach the workbench at {', '.join([host, *names])}, and approve changes "
                "in it. Set EVAL_ASSETS_UI_TOKEN or give --token, or keep to 127.0.0.1."
            )
        if self._token and len(self._token) < SHORTEST_TOKEN:
            raise InputError(f"The token could be guessed. Give it {SHORTEST_TOKEN} characters or more.")
        own = [] if self._is_local else [host, socket.gethostname()]
        self._names = {name.lower() for name in (*names, *own)}
        # New at each start. The cookie is not the token, since a host's other ports get cookies too.
        self.form_key, self.session_key = secrets.token_urlsafe(), secrets.token_urlsafe()

    @property
    def needs_token(self) -> bool:
        return bool(self._token)

    def is_token(self, typed: str) -> bool:
        """Tell whether a visitor gave the token."""
        return self.needs_token and same(typed.strip(), self._token)

    def knows(self, host_header: str) -> bool:
        """Tell whether a Host header is ours. Under a stranger's name, their page could read ours."""
        if not (found := HOST_HEADER.fullmatch(host_header.lower())):
            return False
        name = found[1] or found[2]
        return _is_loopback(name) or name in self._names or bool(not self._is_local and _address(name))


def same(given: str, secret: str) -> bool:
    """Compare a text with a secret in constant time."""
    first, second = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (given, secret))
    return hmac.compare_digest(first, second)


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
