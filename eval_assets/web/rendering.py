"""Templates, in which every value is escaped, and a gate's report as one HTML file."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from eval_assets.core import formatting
from eval_assets.core.cases import message_text
from eval_assets.core.secrets import Secrets
from eval_assets.gate.report import GRAVEST_FIRST, Outcome
from eval_assets.judge import calibration as judge_text
from eval_assets.reports import blame_text, exports, gate_text, metric_tables
from eval_assets.reports.case_lists import CasePair
from eval_assets.reports.differences import gate_diff, marked_lines, marked_words
from eval_assets.store.store import Store
from eval_assets.web.fitting import fitted

if TYPE_CHECKING:
    from fastapi import Response


TEMPLATES = Environment(
    loader=PackageLoader("eval_assets.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False}

MOST_CASES = 100
REPORT_ROOM = 900_000  # bytes, besides the style
STYLE = Path(__file__).parent / "static" / "workbench.css"


@dataclass(frozen=True)
class Paged:
    """One page of a list."""

    rows: Sequence[Any]
    number: int
    pages: int
    start: int
    total: int


def paged(rows: Sequence[Any], number: int, size: int) -> Paged:
    """Cut out the page with this number, or the nearest one that exists."""
    pages = max(1, ceil(len(rows) / size))
    number = min(max(number, 1), pages)
    start = (number - 1) * size
    return Paged(rows[start : start + size], number, pages, start, len(rows))


def link(path: str, **query: object) -> str:
    """Build an address from a path and the query values that are not empty."""
    given = {name: value for name, value in query.items() if value}
    return quote(path) + (f"?{urlencode(given)}" if given else "")


def render(template: str, **facts: Any) -> bytes:
    """Fill in a template."""
    page = TEMPLATES.get_template(template).render(facts)
    if (secrets := Secrets()).is_in(page):  # value by value, so that no mask takes markup with it
        masking = TEMPLATES.overlay(finalize=partial(_withheld, secrets), cache_size=50)
        page = masking.get_template(template).render(facts)
    return page.encode(errors="replace")  # a model may write half of a surrogate pair


def _withheld(secrets: Secrets, value: object) -> object:
    masked = secrets.withhold(str(value))
    return Markup(masked) if isinstance(value, Markup) else masked


def html(template: str, status: int, **facts: Any) -> "Response":
    """Fill in a template as a response."""
    from fastapi.responses import HTMLResponse  # the static report needs no server

    return HTMLResponse(render(template, **facts), status)


def _prose(text: str) -> Markup:
    """A message, with what it has in backticks set as code."""
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in enumerate(parts))


def _when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


TEMPLATES.filters.update(
    points=formatting.points,
    signed=formatting.signed_points,
    money=formatting.money,
    counted=formatting.counted,
    snippet=formatting.snippet,
    percent=judge_text.percent,
    number="{:,}".format,
    message_text=message_text,
    indented_json=partial(json.dumps, indent=2, ensure_ascii=False),
    prose=_prose,
    when=_when,
    fitted=lambda page: Markup(fitted(page.encode(errors="replace"), REPORT_ROOM).decode()),
)
TEMPLATES.globals.update(
    link=link,
    zip=zip,
    marked_words=marked_words,
    marked_lines=marked_lines,
    gate_text=gate_text,
    blame_text=blame_text,
    metric_tables=metric_tables,
    judge_text=judge_text,
    cost_text=exports,
    bill_lines=gate_text.bill_lines,
)


def gate_html(outcomes: Sequence[Outcome], store: Store, time: datetime) -> bytes:
    """Render gates, gravest first, as one HTML file of less than 1 MB."""

    def section(outcome: Outcome) -> dict[str, object]:
        failing = outcome.run.worst() if outcome.run else []
        return {
            "report": outcome.report,
            "versions": outcome.versions,
            "is_measured": outcome.run is not None,
            "diff": gate_diff(store, outcome.report),
            "failing": [CasePair(result, None) for result in failing[:MOST_CASES]],
            "failing_count": len(failing),
        }

    outcomes = sorted(outcomes, key=lambda outcome: GRAVEST_FIRST.index(outcome.report.verdict))
    style = STYLE.read_text(encoding="utf-8")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return render(
        "report.html",
        reports=[outcome.report for outcome in outcomes],
        time=time,
        sections=[*map(section, outcomes)],
        style=Markup(style),
        style_hash=style_hash,
    )
