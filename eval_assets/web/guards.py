"""What every request must pass, and what every response carries."""

from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from eval_assets.web.access import Access, same
from eval_assets.web.rendering import html

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
SESSION_COOKIE = "eval_assets_session"
LARGEST_FORM = 1_000_000  # bytes
router = APIRouter()


async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuse a request that may not pass, and add the security headers to every response."""
    response = _refusal(request, request.app.state.access) or await proceed(request)
    response.headers.update(HEADERS)
    return response


async def require_form_key(request: Request) -> None:
    """Refuse a form that this process did not serve."""
    if request.method == "POST":
        given = (await request.form()).get("form_key")
        if not same(str(given), request.app.state.access.form_key):
            raise HTTPException(
                403, "This form is from before a restart, or from elsewhere. Reload its page."
            )


@router.post("/sign-in")
def sign_in(
    request: Request, token: Annotated[str, Form()] = "", to: Annotated[str, Form()] = ""
) -> Response:
    """Trade the token for a session cookie."""
    access: Access = request.app.state.access
    if not access.is_token(token):
        return html("sign_in.html", 401, to=to, problem="That is not the token.")
    response = RedirectResponse("/" + to.lstrip("/\\"), 303)  # two slashes would name another site
    is_https = request.url.scheme == "https"
    response.set_cookie(SESSION_COOKIE, access.session_key, httponly=True, samesite="lax", secure=is_https)
    return response


def _refusal(request: Request, access: Access) -> Response | None:
    headers, path = request.headers, request.scope["path"]
    if not access.knows(headers.get("host", "")):
        return PlainTextResponse("The workbench does not go by this host name. --allow-host adds one.", 400)
    if request.method not in ("GET", "HEAD"):
        if _is_cross_site(request):
            return PlainTextResponse("The workbench takes forms only from its own pages.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_FORM:
            return PlainTextResponse(f"A form states its length, of {LARGEST_FORM:,} bytes at most.", 413)
    is_open = not access.needs_token or path == "/sign-in" or path.startswith("/static/")
    has_session = same(request.cookies.get(SESSION_COOKIE, ""), access.session_key)
    if is_open or has_session or access.is_token(headers.get("authorization", "").removeprefix("Bearer ")):
        return None
    wanted = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
    return html("sign_in.html", 401, to=wanted, problem=None)


def _is_cross_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and urlsplit(origin).netloc != request.headers["host"]
