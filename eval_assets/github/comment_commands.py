"""What people ask for in a pull request's comments."""

import re
from dataclasses import dataclass, replace

from eval_assets.gate.report import GateReport
from eval_assets.gate.reviews import TOTAL, Terms, record_review, terms_of
from eval_assets.github.client import Comment, GitHub, Pull
from eval_assets.reports.figures import signed_points
from eval_assets.store.gates import Decision
from eval_assets.store.store import Store

PREFIX = "/eval-assets"
# A ticket names the change and the difference that was shown, so a comment stands without any store.
TICKET = r"([0-9a-f]{16}):(none|[-+]?\d+(?:\.\d+)?)"
VERDICT = re.compile(rf"{PREFIX}\s+(approve|reject)((?:\s+{TICKET})+)\s+(?P<reason>\S.*)", re.I | re.S)
ALLOW = re.compile(rf"{PREFIX}\s+allow\s+([0-9a-f]{{40,64}})\b", re.I)
PLACEHOLDER = "YOUR REASON"


def source_of(repository: str, pull: int) -> str:
    return f"{repository}#{pull}"


def is_command(comment: Comment) -> bool:
    return comment.body.lstrip().lower().startswith(PREFIX)


def is_allow(body: str) -> bool:
    return ALLOW.match(body.strip()) is not None


def is_verdict(body: str) -> bool:
    return VERDICT.match(body.strip()) is not None


def ticket_of(report: GateReport) -> str:
    is_undecided = report.measured_verdict == "undecided"
    return f"{report.change}:{'none' if is_undecided else signed_points(report.delta or 0)}"


def is_allowed(github: GitHub, pull: Pull) -> bool:
    """Whether the pull request's code may run with our secrets."""
    if not pull.is_fork:
        return True
    for comment in github.comments(pull.number):
        found = ALLOW.match(comment.body.strip())
        if (
            found
            and found[1].lower() == pull.head
            and not comment.is_edited
            and github.can_write(comment.author)
        ):
            return True
    return False


def read_reviews(github: GitHub, store: Store, pull: Pull) -> list[str]:
    """Record the verdicts in the comments. Gives the reason why the latest command had no effect, if so."""
    recorded = {review.id for review in store.reviews.of()}
    refusals: list[str] = []
    for comment in filter(is_command, github.comments(pull.number)):
        if not is_allow(comment.body):
            refusal = _Verdict(github, store, pull, comment).record(recorded)
            refusals = [f"The comment by {comment.author} was not taken: {refusal}."] if refusal else []
    return refusals


@dataclass(frozen=True)
class _Verdict:
    github: GitHub
    store: Store
    pull: Pull
    comment: Comment

    def record(self, recorded: set[str]) -> str | None:
        for command in re.split(rf"\n(?=\s*{PREFIX}\s)", self.comment.body.strip(), flags=re.I):
            found = VERDICT.match(command.strip())
            if found is None or found["reason"].strip() == PLACEHOLDER:
                return "copy the command from this comment, and end it with your reason"
            decision: Decision = "approve" if found[1].lower() == "approve" else "reject"
            for change, shown in re.findall(TICKET, found[2].lower()):
                name = f"{self.github.repository}/comments/{self.comment.id:020}/{change}"
                if name not in recorded and (
                    refusal := self._record_one(name, decision, change, shown, found["reason"])
                ):
                    return refusal
        return None

    def _record_one(self, name: str, decision: Decision, change: str, shown: str, reason: str) -> str | None:
        comment = self.comment
        if comment.is_edited:  # anyone with write access can edit another's comment
            return "it was edited, so write a new one"
        if not self.github.can_write(comment.author):
            return "a review needs write access"
        source = source_of(self.github.repository, self.pull.number)
        gates = [gate for gate in self.store.gates.of_change(change) if gate.source == source]
        seen = [gate for gate in gates if gate.time.replace(microsecond=0) <= comment.created]
        held = (gate for gate in [*seen, *reversed(gates)] if terms_of(self.store, gate).verdict != "pass")
        if (gate := next(held, None)) is None:
            return (
                None if gates else "it names another change than this one, which may have been edited since"
            )
        terms, by_author = terms_of(self.store, gate), comment.author.lower() == self.pull.author.lower()
        if by_author and not terms.allows_self_review:
            return "the author cannot review their own change, unless the base sets gate.self_review"
        record_review(
            self.store, gate, decision, comment.author, reason,
            by_author=by_author, name=name, time=comment.created, terms=_as_shown(terms, shown),
        )  # fmt: skip
        return None


def _as_shown(terms: Terms, shown: str) -> Terms:
    if shown == "none":
        return replace(terms, verdict="undecided", deltas={})
    verdict = "review" if terms.verdict == "undecided" else terms.verdict
    return replace(terms, verdict=verdict, deltas=terms.deltas | {TOTAL: float(shown) / 100})
