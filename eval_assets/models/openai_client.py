"""The `openai` client, held to what evals.yaml says. Slow to import: load it at the first call."""

import aiohttp
import httpx2
import openai

from eval_assets.models.endpoints import Destination
from eval_assets.models.faults import CONNECT_TIMEOUT, Response, connection_fault


class ChatClient(openai.AsyncOpenAI):
    def __init__(self, destination: Destination, concurrency: int) -> None:
        super().__init__(
            api_key="unused",  # given, so that the environment's is not read
            base_url=destination.shown,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_TIMEOUT),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False, limits=httpx2.Limits(max_connections=concurrency)
            ),
        )
        self._destination = destination
        self._options: openai.RequestOptions = {
            "headers": {"authorization": openai.omit, **destination.headers}
        }

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The usual ones describe this machine, and carry OPENAI_ORG_ID and its kin to any server.
        return {"Accept": "application/json", "User-Agent": self.user_agent}

    async def send(self, body: bytes) -> Response:
        """One raw request. The typed call costs a third more CPU, and checks nothing that we need."""
        try:
            reply = await self.post(
                self._destination.url, cast_to=httpx2.Response, content=body, options=self._options
            )
        except openai.APIStatusError as error:
            reply = error.response
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            raise connection_fault(_first_cause(error), self._destination.secrets) from None
        return Response(reply.status_code, reply.headers, reply.text)


def _first_cause(error: BaseException) -> BaseException:
    """The client's own exceptions call every broken connection a timeout."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    return error
