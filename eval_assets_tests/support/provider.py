"""A provider whose models change behind their names, and a clock that a test can move on."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from eval_assets.store import tables
from eval_assets_tests.support.model_server import Reply
from eval_assets_tests.support.project import number_of, section, span, verdict


@dataclass
class Provider:
    """Each set holds the numbers of the cases that one of its models now spoils, whatever the prompt says.

    A prompt's "break 0-5" spoils those cases too. An answer quotes its prompt, so no two share a verdict.
    """

    bot_fails: set = field(default_factory=set)
    judge_fails: set = field(default_factory=set)
    customer_quits: set = field(default_factory=set)
    fingerprint: str | None = "fp_1"
    refusals: dict = field(default_factory=dict)  # the HTTP status, by model

    def __call__(self, request):
        if status := self.refusals.get(request.model):
            return Reply(status=status, error=f"The model {request.model} is gone.")
        return Reply(self._text(request), fingerprint=self.fingerprint)

    def _text(self, request):
        number = number_of(request)
        if request.model.startswith("grader"):
            return verdict(number not in self.judge_fails and "item" in section(request, "answer"))
        if request.model == "customer":
            is_done = number in self.customer_quits or "Which one?" not in request.last
            return "###STOP###" if is_done else f"The first one, of question {number}."
        if "Ask first." in request.text and "The first one" not in request.text:
            return "Which one?"
        is_wrong = number in self.bot_fails | span("break", request.text)
        return (
            f"{'No idea.' if is_wrong else f'It is item {number}.'} ({request.messages[0]['content'][:60]})"
        )


def let_days_pass(monkeypatch, days=1.1):
    later = tables.now() - datetime.now(tables.UTC) + timedelta(days)

    class Later(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + later

    monkeypatch.setattr(tables, "datetime", Later)
