"""A target behind a URL that takes one case by POST."""

import base64
import json
import mimetypes
import re
from pathlib import Path
from typing import Any

from eval_assets.core.answers import Completion
from eval_assets.core.case_files import model_type
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed
from eval_assets.core.settings import TargetConfig
from eval_assets.providers.connection import Connection
from eval_assets.providers.endpoints import http_endpoint, http_identity
from eval_assets.providers.retries import Retrier
from eval_assets.targets.replies import parse_reply

_FIRST_EVENT = re.compile(r"\s*((data|event|id|retry)?:.*\n)+\r?\n")


class HttpTarget:
    """Posts cases to a URL. It reads no variable until then, so reused answers need no credentials."""

    @staticmethod
    def identity(target: TargetConfig) -> dict[str, Any]:
        """Describe what shapes its answers."""
        return http_identity(target)

    def __init__(self, target: TargetConfig) -> None:
        self.target = target
        self._connection: _TargetConnection | None = None

    async def complete(self, case: Case) -> Completion:
        """Post a case, and try again after each fault that may pass."""
        connection = self._connection = self._connection or _TargetConnection(self.target)
        body: dict[str, Any] = {"id": case.id, "input": case.input, "vars": case.vars}
        if case.files:
            body["files"] = [_in_body(Path(file["path"])) for file in case.files]
        return await connection.retrier.call(lambda: connection.send(body))

    async def aclose(self) -> None:
        """Close the connections to the server."""
        connection, self._connection = self._connection, None
        if connection:
            await connection.aclose()


def _in_body(path: Path) -> dict[str, str]:
    media_type = model_type(path.name) or mimetypes.guess_type(path)[0] or "application/octet-stream"
    return {
        "name": path.name,
        "media_type": media_type,
        "base64": base64.b64encode(path.read_bytes()).decode(),
    }


class _TargetConnection(Connection):
    def __init__(self, target: TargetConfig) -> None:
        self._endpoint = http_endpoint(target)
        self._who = f"The target at {self._endpoint.shown}"
        self.retrier = Retrier(self._who, target)
        super().__init__(self._endpoint, target.concurrency)

    async def send(self, body: object) -> Completion:
        reply = await self.post(self._endpoint.url, body)
        if reply.status >= 300:
            raise reply.error.failure(self._who)
        if reply.content_type == "text/event-stream" or _FIRST_EVENT.match(reply.text):
            cure = "Have it send the whole `reply` at once, as text or as JSON."
            raise CallFailed(f"{self._who} streams server-sent events, which are not an answer. {cure}")
        try:
            return parse_reply(json.loads(reply.text) if reply.content_type.endswith("json") else reply.text)
        except (ValueError, RecursionError) as error:
            raise CallFailed(f"{self._who} gave a reply that cannot be read: {error}") from None
