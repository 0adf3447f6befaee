"""The fields of a case, and the unknown ones that were probably meant as one of them."""

from difflib import SequenceMatcher
from functools import lru_cache

from eval_assets.files.names import fold

FIELDS = (
    "id",
    "input",
    "expected",
    "expected_output",
    "bucket",
    "group",
    "tags",
    "vars",
    "checks",
    "expected_tools",
    "metadata",
)

# What other tools and data sets call these fields, folded.
OTHER_NAMES = {
    "input": ("question", "prompt", "query", "messages"),
    "expected": (
        "__expected",
        "answer",
        "answers",
        "correctanswer",
        "expectedanswer",
        "expectedanswers",
        "expectedresponse",
        "expectedresult",
        "gold",
        "goldanswer",
        "groundtruth",
        "ideal",
        "idealanswer",
        "output",
        "reference",
        "referenceanswer",
        "references",
        "target",
    ),
    "checks": ("assert", "asserts", "assertions"),
    "expected_tools": ("expectedtoolcalls",),
    "vars": ("variables",),
}


@lru_cache(maxsize=4096)
def misspelt_field(name: str) -> str | None:
    """The field that an unknown name is a slip of the keys away from."""
    typed = fold(name)
    # `id` is too short to tell a slip from another word, such as `uid`.
    likeness = {field: _likeness(typed, fold(field)) for field in FIELDS if field != "id"}
    closest = max(likeness, key=likeness.__getitem__)
    return closest if likeness[closest] >= 0.8 else None


@lru_cache(maxsize=4096)
def renamed_field(name: str) -> str | None:
    """The field that an unknown name stands for elsewhere."""
    return next((field for field, names in OTHER_NAMES.items() if fold(name) in names), None)


def _likeness(typed: str, known: str) -> float:
    if abs(len(typed) - len(known)) > 2:
        return 0
    return 1 if sorted(typed) == sorted(known) else SequenceMatcher(None, typed, known).ratio()
