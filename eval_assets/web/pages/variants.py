"""The comparisons that `compare` and `judge compare` have made."""

from fastapi import APIRouter, HTTPException, Response

from eval_assets.gate.ranking import rankings_of
from eval_assets.reports import variant_tables
from eval_assets.web.workbench import Visiting

MOST_LISTED = 20
router = APIRouter()


@router.get("/variants")
def comparison(visit: Visiting, id: str = "") -> Response:
    """Show a comparison, by default the latest, with its quality plotted against its cost."""
    rankings = rankings_of(visit.store, visit.suite)
    shown = next((each for each in rankings if id in ("", each.id)), None)
    if id and shown is None:
        raise HTTPException(404, "This suite has no such comparison.")
    return visit.page(
        "variants.html",
        shown=shown,
        others=[each for each in rankings if each is not shown][:MOST_LISTED],
        run_ids=visit.store.run_records.ids(),
        tables=variant_tables,
    )
