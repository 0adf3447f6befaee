"""Where each event stands. Decisions belong to events, so they outlast any clustering."""

from typing import Literal

from eval_assets.store.store import Store
from eval_assets.store.tables import now

State = Literal["open", "promoted", "dismissed", "deferred"]
STATES: dict[str, State] = {
    "promote": "promoted",
    "dismiss": "dismissed",
    "defer": "deferred",
    "reopen": "open",
}


def states_of(store: Store, suite: str) -> dict[str, State]:
    """By event id. A text that was dismissed stays so when it comes again, unless as an incident."""
    today = now()
    decided: dict[str, State] = {
        decision.feedback_id: "open"
        if decision.until and decision.until <= today
        else STATES[decision.action]
        for decision in store.feedback.decisions(suite)
    }
    events = store.feedback.briefs(suite)
    dismissed = {event.text_key for event in events if decided.get(event.id) == "dismissed"}
    return {
        event.id: decided.get(event.id)
        or ("dismissed" if event.text_key in dismissed and event.source != "incident" else "open")
        for event in events
    }
