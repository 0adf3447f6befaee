"""A target behind a URL that takes one case by POST."""

import json
from urllib.parse import urlsplit

from eval_assets.core.answers import Completion
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets.core.settings import TargetConfig
from eval_assets.providers.endpoints import http_destination
from eval_assets.providers.faults import CONNECT_TIMEOUT, Complaint, Response, connection_fault
from eval_assets.providers.retries import Caller, Throttle
from eval_assets.targets.replies import parse_reply


class HttpTarget:
    """It reads no variable until it is called, so recorded answers can be reused without credentials."""

    def __init__(self, target: TargetConfig) -> None:
        self.target = target
        self._connection: _Connection | None = None

    async def complete(self, case: Case) -> Completion:
        connection = self._connection = self._connection or _Connection(self.target)
        body = json.dumps({"id": case.id, "input": case.input, "vars": case.vars}).encode()
        return await connection.caller.call(lambda: connection.send(body))

    async def aclose(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.session.close()


class _Connection:
    def __init__(self, target: TargetConfig) -> None:
        import aiohttp

        self._destination = http_destination(target)
        self._who = f"The target at {self._destination.shown}"
        self.caller = Caller(
            self._who, throttle=Throttle(target.concurrency), timeout=target.timeout, retries=target.retries
        )
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=target.concurrency),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT),
            headers=self._destination.headers,
            cookie_jar=aiohttp.DummyCookieJar(),  # a session cookie would let one case see another
            proxy=_proxy(self._destination.url),
        )

    async def send(self, body: bytes) -> Completion:
        import aiohttp

        secrets = self._destination.secrets
        try:
            async with self.session.post(self._destination.url, data=body, allow_redirects=False) as reply:
                text = await reply.text(errors="replace")
        except aiohttp.ClientError as error:
            raise connection_fault(error, secrets) from None
        if reply.status >= 300:
            raise Complaint.read(Response(reply.status, reply.headers, text), secrets).failure(self._who)
        try:
            value = json.loads(text) if reply.content_type.endswith("json") else text
            return parse_reply(value)
        except (ValueError, RecursionError) as error:
            raise CallFailed(f"{self._who} gave a reply that cannot be read: {error}") from None


def _proxy(url: str) -> str | None:
    """Looked up once: aiohttp's `trust_env` does it on every call, and also sends logins from .netrc."""
    from urllib.request import getproxies, proxy_bypass

    address = urlsplit(url)
    return None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)
