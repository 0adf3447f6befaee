"""Who may reach the workbench: what every request must pass, and what every response carries."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import socket
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from urllib.parse import quote, urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.exceptions import HTTPException

from eval_assets.core.errors import InputError
from eval_assets.web.forms import PageAgain, SentForm, own_address
from eval_assets.web.rendering import html

SHORTEST_TOKEN = 16
HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
LARGEST_FORM = 1_000_000  # bytes
SIGN_IN_FILES = ("/static/workbench.css", "/static/icon.svg")
HELD = "held_"  # starts the fields of a form that waits inside the sign-in form


class AccessPolicy:
    """The token, the host names and the sessions that the workbench accepts."""

    def __init__(
        self, host: str, token: str | None, names: Collection[str] = (), user_header: str | None = None
    ) -> None:
        """`names` are further host names that browsers may use. In `user_header` a proxy names the visitor."""
        if token is not None and not token.strip():
            raise InputError(
                "The token is empty. Give --token or EVAL_ASSETS_UI_TOKEN a value, or leave it out."
            )
        if user_header is not None and not HEADER_NAME.fullmatch(user_header):
            raise InputError(
                "Give --user-header or EVAL_ASSETS_UI_USER_HEADER the name of a header, such as X-Forwarded-User."
            )
        self.user_header = user_header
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
        self.form_key = secrets.token_urlsafe()
        self.sessions: set[str] = set()  # a cookie is not the token, since a host's other ports get it too

    @property
    def needs_token(self) -> bool:
        return bool(self._token)

    def is_token(self, typed: str) -> bool:
        """Tell whether a visitor gave the token."""
        return self.needs_token and _is_secret(typed.strip(), self._token)

    def knows(self, host_header: str) -> bool:
        """Tell whether a Host header is ours. Under a stranger's name, their page could read ours."""
        if not (found := HOST_HEADER.fullmatch(host_header.lower())):
            return False
        name = found[1] or found[2]
        return _is_loopback(name) or name in self._names or bool(not self._is_local and _address(name))


async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuse a request that may not pass, and add the security headers to every response."""
    response = await _own_answer(request, request.app.state.access) or await proceed(request)
    response.headers.update(HEADERS)
    return response


async def require_form_key(request: Request) -> None:
    """Refuse a form that this process did not serve, unless a script sent it with the token."""
    if request.method == "POST":
        access: AccessPolicy = request.app.state.access
        request.state.sent = sent = await SentForm.read(request)
        # A proxy may add the token to a browser's requests, which still come from a page.
        is_from_page = sent.page or "origin" in request.headers or "sec-fetch-site" in request.headers
        request.state.is_script = _bears_token(request, access) and not is_from_page
        if not (request.state.is_script or _is_secret(sent.fields.get("form_key", ""), access.form_key)):
            raise HTTPException(403, "Nothing was saved, because the workbench has restarted. Send it again.")


def cookie_name(request: Request, purpose: str) -> str:
    """Name a cookie of this workbench. A browser shares its cookies among a host's ports."""
    return f"eval_assets_{purpose}_{request.headers['host'].rpartition(']')[2].partition(':')[2]}"


async def _own_answer(request: Request, access: AccessPolicy) -> Response | None:
    """Answer a request that must not reach the pages: a refusal, a sign-in or a sign-out."""
    if not access.knows(request.headers.get("host", "")):
        return PlainTextResponse("The workbench does not go by this host name. --allow-host adds one.", 400)
    path, is_reading = request.scope["path"], request.method in ("GET", "HEAD")
    if is_reading and path in SIGN_IN_FILES:
        return None
    bad_form = None if is_reading else _refusal_of_form(request)
    is_form = request.method == "POST" and not bad_form
    if access.user_header:
        request.state.user = _user(request, access.user_header)
        if not request.state.user:
            message = "The sign-in proxy did not say who you are. Open the workbench through it."
            typed = (await _read(request)).typed if is_form else {}
            return html("bare_problem.html", 403, title="Refused", message=message, typed=typed)
    if is_form and path == "/sign-in":
        return _sign_in(request, access, await _read(request))
    session = getattr(request.state, "session", request.cookies.get(cookie_name(request, "session"), ""))
    request.state.has_session = session in access.sessions
    if is_form and path == "/sign-out":
        access.sessions.discard(session)
        response = RedirectResponse("/", 303, {"Clear-Site-Data": '"cache"'})
        response.delete_cookie(cookie_name(request, "session"))
        return response
    if access.needs_token and not (request.state.has_session or _bears_token(request, access)):
        wanted = f"{quote(path)}?{request.scope['query_string'].decode('latin-1')}".rstrip("?")
        return _sign_in_page(wanted if is_reading else "/", await _read(request) if is_form else SentForm())
    return bad_form or (RedirectResponse("/", 303) if path == "/sign-in" else None)


def _refusal_of_form(request: Request) -> Response | None:
    if _is_cross_site(request):
        return PlainTextResponse("The workbench takes forms only from its own pages.", 403)
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > LARGEST_FORM:
        return PlainTextResponse(f"A form states its length, of {LARGEST_FORM:,} bytes at most.", 413)
    return None


def _user(request: Request, header: str) -> str | None:
    """Read the proxy's name for the visitor. Of two values, one may be the visitor's own, so neither counts."""
    with suppress(ValueError):  # none, several, or not UTF-8
        [value] = request.headers.getlist(header)
        name = " ".join(value.encode("latin-1").decode().split())
        return name if name.isprintable() else None
    return None


async def _read(request: Request) -> SentForm:
    with suppress(HTTPException):  # the body is no form
        return await SentForm.read(request)
    return SentForm()


def _sign_in_page(to: str, held: SentForm, problem: str | None = None) -> Response:
    fields = {HELD + name: value for name, value in held.fields.items() if held.page}
    return html("sign_in.html", 401, to=to, held=fields, problem=problem)


def _sign_in(request: Request, access: AccessPolicy, sent: SentForm) -> Response:
    """Trade the token for a session, and go back to the page or the form that asked for it."""
    to = own_address(sent.fields.get("to", ""))
    held = SentForm({name.removeprefix(HELD): v for name, v in sent.fields.items() if name.startswith(HELD)})
    if access.needs_token and not access.is_token(sent.fields.get("token", "")):
        return _sign_in_page(to, held, "That is not the token.")
    response: Response = RedirectResponse(to, 303)
    if held.page:
        response = PageAgain(held, 200, "Nothing was saved, because you were signed out. Send it again.")
    if access.needs_token:
        request.state.session = session = secrets.token_urlsafe()
        access.sessions.add(session)
        is_https = request.url.scheme == "https"
        response.set_cookie(cookie_name(request, "session"), session, httponly=True, secure=is_https)
    return response


def _bears_token(request: Request, access: AccessPolicy) -> bool:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and access.is_token(token)


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_cross_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and urlsplit(origin).netloc != request.headers["host"]


def _is_secret(given: str, secret: str) -> bool:
    """Compare a text with a secret in constant time."""
    first, second = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (given, secret))
    return hmac.compare_digest(first, second)
