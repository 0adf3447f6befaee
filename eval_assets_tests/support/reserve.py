"""A suite with a reserve, and model swaps on it."""

from eval_assets_tests.support.project import cases, number_of

RESERVE = "golden/reserve.jsonl"
SIZE = 300
BASE = "break 0-6 break 1000-1020"
# Each swap mends the base's cases, and breaks others.
UNLUCKY = "break 10-22 break 1020-1040"  # 6 points down on the golden set, and level on the reserve
HARMFUL = "break 10-18 break 1020-1065"  # 2 points down on the golden set, and 8 on the reserve


def with_reserve(project, golden=None, reserve=None, prompt=BASE, **settings):
    project.write_jsonl(RESERVE, reserve or cases(range(1000, 1000 + SIZE)))
    project.start_from(golden or cases(100), prompt, **{"judge": None, "reserve": RESERVE, **settings})


def gate_of(project, prompt, *arguments):
    project.prompt(prompt)
    return project.gate(*arguments)


def reserve_calls(project):
    return sum(number_of(request) >= 1000 for request in project.server.requests)
