from eval_assets.checks import parse_check
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case


def check(settings, answer, **case):
    """The result of a check, given as a user writes it, on a text or an Answer."""
    answer = Answer(answer) if isinstance(answer, str) else answer
    return parse_check(settings).evaluate(Case("case", "question", **case), answer)
