"""A target behind a URL that takes one case by POST."""

import json
from urllib.parse import urlsplit

from eval_assets.core.answers import Completion
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets.core.settings import TargetConfig
from eval_assets.providers.endpoints import http_endpoint
from eval_assets.providers.faults import CONNECT_TIMEOUT, ErrorReply, connection_fault
from eval_assets.providers.retries import Retrier
from eval_assets.targets.replies import parse_reply


class HttpTarget:
    """Posts cases to a URL. It reads no variable until then, so reused answers need no credentials."""

    def __init__(self, target: TargetConfig) -> None:
        self.target = target
        self._connection: _TargetConnection | None = None

    async def complete(self, case: Case) -> Completion:
        """Post a case, and try again after each fault that may pass."""
        connection = self._connection = self._connection or _TargetConnection(self.target)
        body = json.dumps({"id": case.id, "input": case.input, "vars": case.vars}).encode()
        return await connection.retrier.call(lambda: connection.send(body))

    async def aclose(self) -> None:
        """Close the connections to the server."""
        connection, self._connection = self._connection, None
        if connection:
            await connection.session.close()


class _TargetConnection:
    def __init__(self, target: TargetConfig) -> None:
        import aiohttp

        self._endpoint = http_endpoint(target)
        self._who = f"The target at {self._endpoint.shown}"
        self.retrier = Retrier(self._who, target)
        # httpx2 takes four times the CPU for each call.
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=target.concurrency),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT),
            headers=self._endpoint.headers,
            cookie_jar=aiohttp.DummyCookieJar(),  # a session cookie would let one case see another
            proxy=_proxy(self._endpoint.url),
        )

    async def send(self, body: bytes) -> Completion:
        import aiohttp

        try:
            async with self.session.post(self._endpoint.url, data=body, allow_redirects=False) as reply:
                text = await reply.text(errors="replace")
        except aiohttp.ClientError as error:
            raise connection_fault(error) from None
        if reply.status >= 300:
            raise ErrorReply.read(reply.status, reply.headers, text).failure(self._who)
        try:
            return parse_reply(json.loads(text) if reply.content_type.endswith("json") else text)
        except (ValueError, RecursionError) as error:
            raise CallFailed(f"{self._who} gave a reply that cannot be read: {error}") from None


def _proxy(url: str) -> str | None:
    """Looked up once: aiohttp's `trust_env` does it on every call, and also sends logins from .netrc."""
    from urllib.request import getproxies, proxy_bypass

    address = urlsplit(url)
    return None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)
