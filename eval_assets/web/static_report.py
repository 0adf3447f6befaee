"""A gate's result as one HTML file, with no script and nothing to fetch."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from eval_assets.gate.report import Outcome
from eval_assets.reports.differences import part_edits
from eval_assets.reports.run_view import CasePair
from eval_assets.store.store import Store
from eval_assets.web.rendering import render

MOST_CASES = 100
STYLE = Path(__file__).parent / "static" / "workbench.css"


def gate_html(outcomes: Sequence[Outcome], store: Store) -> bytes:
    """Render gates as one HTML file."""

    def section(outcome: Outcome) -> dict[str, object]:
        base = store.run_records.find(outcome.report.base_run_id or "")
        failing = outcome.run.worst() if outcome.run else []
        return {
            "report": outcome.report,
            "versions": outcome.versions,
            "is_measured": outcome.run is not None,
            "base_versions": base and base.versions,
            "edits": part_edits(store.snapshots, base.versions, outcome.versions) if base else {},
            "failing": [CasePair(result, None) for result in failing[:MOST_CASES]],
            "failing_count": len(failing),
        }

    style = STYLE.read_text(encoding="utf-8")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return render(
        "report.html", sections=[*map(section, outcomes)], style=Markup(style), style_hash=style_hash
    )
