"""Requests to one GitHub API: the token, retries, rate limits, ETags and pages."""

import hashlib
import re
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode, urljoin

import httpx2

from eval_assets.core.errors import EvalAssetsError, InputError
from eval_assets.core.secrets import map_texts, storable

BACKOFF_SECONDS = (0.25, 1.0, 3.0)
TIMEOUT_SECONDS = 30
PAGE_SIZE = 100
MOST_REDIRECTS = 5
MOST_READINGS = 3
CACHED_REPLIES = 256
HEADERS = {"Accept": "application/vnd.github+json", "User-Agent": "eval-assets"}
ACCESS_CURE = " Check the token, its permissions and the repository's name."

# Shared by the process, because a sensor makes a new client at each tick. Least recently used first.
_replies: dict[tuple[str, bytes], "_Page"] = {}
_replies_lock = threading.Lock()


class GitHubError(EvalAssetsError):
    """GitHub refused or failed. `status` is the HTTP status, or None if no reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_transient(self) -> bool:
        return self.status is None or self.status >= 500


class GitHubRateLimited(GitHubError):
    """GitHub takes no more requests before `until`, in epoch seconds."""

    def __init__(self, until: float, status: int = 429) -> None:
        when = datetime.fromtimestamp(until, UTC)
        super().__init__(f"GitHub's rate limit is spent. Try again after {when:%H:%M:%S} UTC.", status)
        self.until = until


@dataclass(frozen=True)
class _Page:
    data: Any
    next_url: str | None = None
    etag: str | None = None


class GitHubApi:
    """Sends requests to one API, and its token to no other server."""

    def __init__(self, api_url: str, token: str, patience: float) -> None:
        if not re.fullmatch(r"https?://[^/\\?#@\s]+(/[^?#\s]*)?", api_url):
            raise InputError("GitHub's API URL must look like https://api.github.com or https://HOST/api/v3.")
        self._token = token.strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise InputError("The GitHub token is empty, or has a space or a stray character. Set it again.")
        self._api_url, self._patience = api_url, patience
        self._http = httpx2.Client(
            headers=HEADERS | {"Authorization": f"Bearer {self._token}"}, timeout=TIMEOUT_SECONDS
        )

    def get(self, path: str) -> Any:
        """Fetch a path's JSON. A reply that has not changed costs none of the rate limit."""
        return self._get(self._api_url + path).data

    def get_all(self, path: str, **query: str) -> list[Any]:
        """Fetch a whole list. An item that leaves between pages hides another, so long lists are re-read."""
        url = f"{self._api_url}{path}?{urlencode({**query, 'per_page': PAGE_SIZE})}"
        items: dict[int, Any] = {}
        for _ in range(MOST_READINGS):
            pages = self._pages(url)
            before, items = items, {item.get("id", id(item)): item for page in pages for item in page}
            if len(pages) == 1 or before.keys() == items.keys():
                break
        return list(items.values())

    def write(self, method: str, path: str, body: Any = None, *, repeatable: bool = True) -> None:
        """Send a change. One that is not `repeatable` is not retried, since it may have taken effect."""
        self._request(method, self._api_url + path, map_texts(body, storable), {}, repeatable)

    def _pages(self, first: str) -> list[Any]:
        pages: dict[str, Any] = {}
        url: str | None = first
        while url and url not in pages:
            reply = self._get(url)
            if not isinstance(reply.data, list):
                raise GitHubError(f"{url} did not give a list. Check GitHub's API URL.", 200)
            pages[url], url = reply.data, reply.next_url
        return list(pages.values())

    def _get(self, url: str) -> _Page:
        key = (url, hashlib.sha256(self._token.encode()).digest())
        with _replies_lock:
            reply = _replies.pop(key, None)
        headers = {"If-None-Match": reply.etag} if reply and reply.etag else {}
        response = self._request("GET", url, None, headers)
        if reply is None or response.status_code != 304:
            reply = _read(response)
        # A full last page keeps its ETag when a further page appears, so a 304 would hide that page.
        may_grow = isinstance(reply.data, list) and len(reply.data) >= PAGE_SIZE and not reply.next_url
        if reply.etag and not may_grow:
            with _replies_lock:
                _replies[key] = reply
                if len(_replies) > CACHED_REPLIES:
                    del _replies[next(iter(_replies))]
        return reply

    def _request(
        self, method: str, url: str, body: Any, headers: dict[str, str], repeatable: bool = True
    ) -> httpx2.Response:
        pauses = list(BACKOFF_SECONDS) if repeatable else []
        patience = self._patience
        while True:
            try:
                return self._attempt(method, url, body, headers)
            except GitHubRateLimited as limit:
                wait = max(limit.until - time.time(), BACKOFF_SECONDS[0])
                if wait > patience:
                    raise
                patience -= wait
                time.sleep(wait)
            except GitHubError as error:
                if not (error.is_transient and pauses):
                    raise
                time.sleep(pauses.pop(0))

    def _attempt(self, method: str, url: str, body: Any, headers: dict[str, str]) -> httpx2.Response:
        # Redirects are followed here, as httpx2 would go to any server and turn a POST into a GET.
        for _ in range(MOST_REDIRECTS + 1):
            try:
                if _origin(url) != _origin(self._api_url):
                    problem = f"{self._api_url} pointed to another server, {url}. Check GitHub's API URL."
                    raise self._error(problem, 302)
                response = self._http.request(method, url, json=body, headers=headers)
            except (httpx2.RequestError, httpx2.InvalidURL) as fault:
                raise self._error(f"No reply from GitHub to {method} {url}: {fault}", None) from None
            if not response.has_redirect_location:
                break
            url = urljoin(url, response.headers["location"])
        status = response.status_code
        if status < 300 or status == 304:
            return response
        if until := _limited_until(response):
            raise GitHubRateLimited(until, status)
        cure = ACCESS_CURE if status in (401, 403, 404) else ""
        said = " ".join(response.text.replace(self._token, "***").split())[:300]
        raise self._error(f"GitHub answered {status} to {method} {url}: {said}{cure}", status)

    def _error(self, message: str, status: int | None) -> GitHubError:
        return GitHubError(message.replace(self._token, "***"), status)


def _origin(url: str) -> tuple[str, str, int | None]:
    address = httpx2.URL(url)
    return address.scheme, address.host.lower(), address.port


def _read(response: httpx2.Response) -> _Page:
    try:
        data = response.json()
    except ValueError:
        raise GitHubError("The reply is not JSON. Check GitHub's API URL.", response.status_code) from None
    link = response.links.get("next")
    return _Page(
        data, urljoin(str(response.url), link["url"]) if link else None, response.headers.get("etag")
    )


def _limited_until(response: httpx2.Response) -> float | None:
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return time.time() + int(seconds)
    # Every reply has a reset time, a plain refusal too. It counts only when nothing remains.
    remaining, reset = headers.get("x-ratelimit-remaining"), headers.get("x-ratelimit-reset", "")
    if not (response.status_code == 429 or remaining == "0" or "rate limit" in response.text.lower()):
        return None
    return float(reset) if reset.isdecimal() and remaining in ("0", None) else time.time() + 60
