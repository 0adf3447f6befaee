"""Which checks a case meets, and whether it can be scored at all."""

from eval_assets.checks import Check, parse_check
from eval_assets.checks.tool_calls import ToolCallCheck
from eval_assets.errors import InputError
from eval_assets.golden.cases import Case
from eval_assets.runs.suite import Rules, Yardstick
from eval_assets.scorers import BUILT_IN


def checks_for(case: Case, rules: Rules) -> list[Check]:
    """The suite's checks that the case has the fields for, then its own."""
    checks = [check for check in rules.checks if not check.missing(case)]
    checks += map(parse_check, case.checks)
    # A check that lists calls of its own does not look at the case's.
    if case.expected_tools and not any(isinstance(c, ToolCallCheck) and c.value is None for c in checks):
        checks.append(parse_check({"type": "tool_call"}))
    return checks


def scorer_for(case: Case, rules: Rules) -> str | None:
    return None if rules.scorer in BUILT_IN and not case.expected else rules.scorer


def is_judged(case: Case, yardstick: Yardstick) -> bool:
    return yardstick.judge is not None and (bool(case.expected) or not yardstick.judge.is_entailment)


def require_scorable(yardstick: Yardstick, golden_file: str) -> None:
    """Refuse, before any call, a case that would pass or fail whatever its answer."""
    for case in yardstick.golden.cases:
        if problem := _problem(case, yardstick):
            raise InputError(
                f'the case "{case.id}" cannot be scored. {problem}', file=golden_file, line=case.line
            )


def _problem(case: Case, yardstick: Yardstick) -> str | None:
    rules, checks = yardstick.rules, checks_for(case, yardstick.rules)
    if problem := next(filter(None, (check.problem(case) for check in checks)), None):
        return problem
    if case.checks or case.expected_tools or is_judged(case, yardstick):
        return None
    # Nothing else covers this case, so a rule that skips it would leave a silent gap.
    if any(check.missing(case) == "expected" for check in rules.checks) or (
        not case.expected and (rules.scorer in BUILT_IN or yardstick.judge)
    ):
        return "The suite compares answers with `expected`. Give the case one, or checks of its own."
    if not checks and not rules.scorer:
        return "No check, scorer or judge applies to it. Give the suite one, or the case checks of its own."
    return None
