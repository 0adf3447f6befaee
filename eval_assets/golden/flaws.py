"""What makes a golden set measure less than it seems to."""

from collections import defaultdict
from dataclasses import dataclass

import regex

from eval_assets.checks.normalize import normalize, split_words
from eval_assets.checks.text import find_phrase
from eval_assets.feedback.texts import text_key
from eval_assets.golden.cases import BUCKETS, Case
from eval_assets.golden.versions import GoldenSet
from eval_assets.hashing import canonical_json

_TEMPLATE_CODE = regex.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", regex.DOTALL)
SHORTEST_WORD = 8
CASES_OF_A_LABEL = 3


@dataclass(frozen=True)
class Flaws:
    empty_buckets: list[str]
    duplicates: list[list[str]]  # the ids of each group of equal cases
    answers_in_prompt: list[str]

    def __bool__(self) -> bool:
        return any(vars(self).values())


def flaws_of(golden: GoldenSet, template: str | None) -> Flaws:
    filled = {case.bucket for case in golden.cases}
    groups = defaultdict(list)
    for case in golden.cases:
        groups[text_key(case.input), normalize(canonical_json(case.vars))].append(case.id)
    return Flaws(
        [bucket for bucket in BUCKETS if bucket not in filled],
        [ids for ids in groups.values() if len(ids) > 1],
        _given_away(golden.cases, normalize(_TEMPLATE_CODE.sub(" | ", template))) if template else [],
    )


def _given_away(cases: tuple[Case, ...], prompt: str) -> list[str]:
    by_answer = defaultdict(list)
    for case in cases:
        for answer in _answers(case):
            by_answer[answer].append(case)
    found = set()
    for answer, sharing in by_answer.items():
        if answer not in prompt or not find_phrase(answer, prompt):
            continue
        # A classifier's prompt must list its labels.
        is_label = len(sharing) >= CASES_OF_A_LABEL and len(split_words(answer)) <= 3
        is_telling = not is_label and _is_distinctive(answer)
        found |= {case.id for case in sharing if is_telling or _is_asked(case, prompt)}
    return [case.id for case in cases if case.id in found]


def _answers(case: Case) -> set[str]:
    wanted = (check.get("value", ()) for check in case.checks if check["type"] in ("equals", "contains"))
    texts = (*case.expected, *(text for values in wanted for text in values))
    return {normalize(text).rstrip(".!。") for text in texts} - {""}


def _is_distinctive(answer: str) -> bool:
    return len(answer) >= SHORTEST_WORD or (len(answer) >= 5 and len(split_words(answer)) > 1)


def _is_asked(case: Case, prompt: str) -> bool:
    """Beside its own question, as in a worked example, even "yes" is given away."""
    question = normalize(case.question).rstrip(" .!?。")
    return len(split_words(question)) >= 3 and question in prompt and find_phrase(question, prompt)
