"""Reading a judge's reply. What cannot be read with certainty is never a verdict."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from eval_assets.core.thinking import split_tagged
from eval_assets.judge.rubric import Rubric

Reading = TypeVar("Reading")
Grade = dict[str, Any]  # {"criterion": name or None, "score": 0 to 1, "reason": text}

VERDICT_KEY = re.compile(r'"(?:verdict|score|winner)"\s*:', re.I)
REASON_START = re.compile(r'"(?:reason|reasoning|explanation)"\s*:\s*"', re.I)
# The quote before the verdict, or the last of a criterion or of the reply.
REASON_END = re.compile(rf'"(?=\s*,\s*{VERDICT_KEY.pattern}|\s*\}}(?:\s*,\s*\{{|\s*\]|[^"]*\Z))', re.I)
OBJECT_START = re.compile(r'\{\s*"')
MOST_ATTEMPTS_TO_DECODE = 2000  # each may scan the whole text
VERDICT_KEYS = {"verdict", "score", "winner", "criteria"}
WINNERS = {"a": "A", "b": "B", "tie": "tie"}


class Unreadable(ValueError):
    """A reply holds no certain verdict. The message completes "the judge's reply ..."."""


def grades_schema(rubric: Rubric, scale: int | None) -> dict[str, Any]:
    """Describe the reply that `read_grades` reads, for a server with structured output."""
    grade = {"score": {"type": "integer"}} if scale else {"verdict": _one_of("pass", "fail")}
    if not rubric.criteria:
        return _object_of(reason={"type": "string"}, **grade)
    entry = _object_of(name={"type": "string"}, reason={"type": "string"}, **grade)
    return _object_of(criteria={"type": "array", "items": entry})


def winner_schema() -> dict[str, Any]:
    """Describe the reply that `read_winner` reads, for a server with structured output."""
    return _object_of(reason={"type": "string"}, winner=_one_of(*WINNERS.values()))


def read_grades(reply: str, shown: Iterable[str], rubric: Rubric, scale: int | None) -> list[Grade]:
    """Read a grade for each criterion. A verdict that the `shown` texts hold does not count."""

    def grades(found: dict[str, Any]) -> list[Grade]:
        if not rubric.criteria:
            return [_grade(found, None, scale)]
        entries = _entries_by_name(found.get("criteria"))
        if missing := [c.name for c in rubric.criteria if c.name.casefold() not in entries]:
            raise Unreadable(f"has no verdict for {', '.join(missing)}")
        return [_grade(entries[c.name.casefold()], c.name, scale) for c in rubric.criteria]

    return _only_reading(reply, shown, grades, lambda reading: [grade["score"] for grade in reading])


def read_winner(reply: str, shown: Iterable[str]) -> dict[str, str]:
    """Read the winner of a pair. A verdict that the `shown` texts hold does not count."""

    def winner(found: dict[str, Any]) -> dict[str, str]:
        if (name := WINNERS.get(str(found.get("winner")).strip().casefold())) is None:
            raise Unreadable('has no "winner" of "A", "B" or "tie"')
        return {"winner": name, "reason": _reason(found)}

    return _only_reading(reply, shown, winner, lambda reading: reading["winner"])


def _object_of(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _one_of(*words: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(words)}


def _only_reading(
    reply: str,
    shown: Iterable[str],
    read: Callable[[dict[str, Any]], Reading],
    outcome: Callable[[Reading], object],
) -> Reading:
    found = [item for item in _final_objects(reply) if VERDICT_KEYS & item.keys()]
    if not found:
        raise Unreadable("holds no JSON object with a verdict")
    quoted = [item for text in shown for _, _, item in _objects(text)]
    own = [item for item in found if item not in quoted]
    if not own:
        raise Unreadable("only repeats a verdict that the graded text holds")
    readings = [read(item) for item in own]
    if any(outcome(reading) != outcome(readings[-1]) for reading in readings):
        raise Unreadable("holds verdicts that disagree")
    return readings[-1]


def _final_objects(reply: str) -> list[dict[str, Any]]:
    """The objects outside the judge's thinking, with their reasons mended if a verdict stands outside them."""
    text, _, is_open = split_tagged(reply)
    if is_open:
        raise Unreadable("ends inside its thinking")
    objects = list(_objects(text))
    if any(not any(a < key.start() < b for a, b, _ in objects) for key in VERDICT_KEY.finditer(text)):
        text = _with_reasons_escaped(text)
        objects = list(_objects(text))
    if objects and VERDICT_KEY.search(text, objects[-1][1]):
        raise Unreadable("holds a verdict outside its JSON object")
    return [item for _, _, item in objects]


def _with_reasons_escaped(text: str) -> str:
    """Escape each reason that holds bare quotes or backslashes. One that may hold a verdict stays broken."""
    pieces, position = [], 0
    while (start := REASON_START.search(text, position)) and (end := REASON_END.search(text, start.end())):
        reason = text[start.end() : end.start()]
        if VERDICT_KEY.search(reason):
            return text
        try:
            reason = json.loads(f'"{reason}"', strict=False)
        except ValueError:
            reason = reason.replace('\\"', '"')
        pieces += [text[position : start.end() - 1], json.dumps(reason)]
        position = end.end()
    return "".join([*pieces, text[position:]])


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_letter_case)
    position = 0
    for _ in range(MOST_ATTEMPTS_TO_DECODE):
        if not (start := OBJECT_START.search(text, position)):
            return
        try:
            item, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # Past the broken part: an object nested in it is a fragment, not a reply.
            position = max(error.pos, start.end())
        except (ValueError, RecursionError):
            return
        else:
            yield start.start(), position, item


def _without_letter_case(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    item: dict[str, Any] = {}
    for key, value in pairs:
        name = key.strip().casefold()
        item[name] = value if item.get(name, value) == value else None  # two values for one key are none
    return item


def _entries_by_name(criteria: object) -> dict[str, dict[str, Any]]:
    if isinstance(criteria, dict):
        return {
            name: entry if isinstance(entry, dict) else {"verdict": entry, "score": entry}
            for name, entry in criteria.items()
        }
    entries = [entry for entry in criteria if isinstance(entry, dict)] if isinstance(criteria, list) else []
    by_name = {str(entry.get("name")).strip().casefold(): entry for entry in entries}
    if len(by_name) < len(entries):
        raise Unreadable("grades one criterion twice")
    return by_name


def _grade(entry: dict[str, Any], criterion: str | None, scale: int | None) -> Grade:
    score = _scaled(entry.get("score"), scale) if scale else _passed(entry.get("verdict"))
    return {"criterion": criterion, "score": score, "reason": _reason(entry)}


def _reason(entry: dict[str, Any]) -> str:
    return str(entry.get("reason") or "").encode(errors="replace").decode()  # JSON allows half a character


def _passed(verdict: object) -> float:
    word = verdict.strip().casefold() if isinstance(verdict, str) else None
    if word not in ("pass", "fail"):
        raise Unreadable('has no "verdict" of "pass" or "fail"')
    return float(word == "pass")


def _scaled(score: object, scale: int) -> float:
    try:
        number = float(str(score))
    except ValueError:
        number = 0
    if not 1 <= number <= scale:
        raise Unreadable(f'has no "score" from 1 to {scale}')
    return (number - 1) / (scale - 1)
