"""The workbench as an application."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from eval_assets.errors import EvalAssetsError
from eval_assets.runs.engine import Engine
from eval_assets.web import guards
from eval_assets.web.access import Access
from eval_assets.web.pages import calibration, costs, curation, labelling, overview, reviews, runs
from eval_assets.web.rendering import html
from eval_assets.web.workbench import Visit, explained

TITLES = {400: "That did not work", 403: "Refused", 404: "Not found"}


def create_app(engine: Engine, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None)  # which also turns off the docs pages, whose scripts come from a CDN
    app.state.engine, app.state.access = engine, access
    app.middleware("http")(guards.guard)
    app.include_router(guards.router)
    for part in (overview, runs, reviews, curation, labelling, calibration, costs):
        app.include_router(part.router, dependencies=[Depends(guards.require_form_key)])
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (HTTPException, RequestValidationError, EvalAssetsError, OSError):
        app.add_exception_handler(kind, _problem_page)
    return app


def _problem_page(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, problem = error.status_code, error.detail.replace("Not Found", "There is no such page.")
    elif isinstance(error, RequestValidationError):
        status, problem = 400, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    else:
        status, problem = explained(error)
    facts = {"title": TITLES.get(status, "Something failed"), "message": problem}
    if status >= 500 or request.scope["path"].startswith("/static/"):  # the frame needs the store and a token
        return html("bare_problem.html", status, **facts)
    return Visit(request).page("problem.html", status, **facts)
