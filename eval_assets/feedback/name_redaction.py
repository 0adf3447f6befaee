"""Removing people's names and postal addresses from the inputs that enter a golden file."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from eval_assets.core.cases import Message
from eval_assets.feedback.addresses import find_addresses
from eval_assets.providers.local_entities import Entity, find_entities
from eval_assets.providers.model_files import ModelSource

NAME, ADDRESS = "[NAME]", "[ADDRESS]"
# Products that are named like people.
ASSISTANTS = ("Alexa", "Bixby", "Claude", "Cortana", "Gemini", "Siri")

Input = str | list[Message]
Span = tuple[int, int, str]

_PLACEHOLDER = r"\[[A-Z]+\]"
_WITHIN_A_NAME = re.compile(r"[ '’-]?|(?<=\b\w)\. ?")
# Words that announce a name, for one that the model takes for a company or a place.
_INTRODUCED = re.compile(
    r"(?i:\b(?:my (?:full |first |last |sur)?name(?: is|'s|:)|(?:mr|mrs|mx|miss)\b\.?)) "
    r"((?:[A-ZÀ-Þ][\w'’-]+ ){0,2}[A-ZÀ-Þ][\w'’-]+)"
)
# After these, a place or a company is taken for a person.
_GREETING = re.compile(
    r"(?:\b(?:i am|i['’]m|(?:hi|hello),? this is|call me|name(?: is|['’]s)|named|(?:mrs?|ms|dr)\.?) "
    r"|\b(?:thanks|thank you|regards|sincerely|cheers|best),?\s*\n)\Z",
    re.IGNORECASE,
)
_FIELDS = {
    NAME: re.compile(r"(?:first|last|full|given|family|sur|customer)[ _-]?name", re.IGNORECASE),
    ADDRESS: re.compile(
        r"street(?:[ _-]?address)?|address[ _-]?line[ _-]?\d|(?:zip|post(?:al)?)[ _-]?code", re.I
    ),
}


@dataclass(frozen=True)
class Redacted:
    """An input, and the texts that were taken out of it."""

    input: Input
    removed: list[str]


def redact_names(model: ModelSource, inputs: Sequence[Input], keep: Collection[str] = ()) -> list[Redacted]:
    """Replace names and postal addresses in texts and conversations. The phrases in `keep` stay.

    Raises an EvalAssetsError if the model cannot be loaded.
    """
    texts = [_texts_in(each) for each in inputs]
    distinct = list(dict.fromkeys(text for each in texts for text in each))
    entities = dict(zip(distinct, find_entities(model, distinct), strict=True))
    phrases = [rf"(?<!\w){re.escape(phrase.strip())}(?!\w)" for phrase in keep if phrase.strip()]
    kept = re.compile("|".join([_PLACEHOLDER, *(f"(?i:{phrase})" for phrase in phrases)]))
    return [
        _redacted(each, {text: _spans(text, entities[text], kept) for text in own}, kept)
        for each, own in zip(inputs, texts, strict=True)
    ]


def _redacted(given: Input, spans: Mapping[str, list[Span]], kept: re.Pattern[str]) -> Redacted:
    """A name that is found once is replaced in every turn, since the model may miss it in another sentence."""
    names = (text[start:end] for text in spans for start, end, mark in spans[text] if mark == NAME)
    words = {word.capitalize() for name in names for word in re.findall(r"\w{3,}", name)}
    words -= {word.capitalize() for word in _stop_words()}
    removed: list[str] = []

    def replaced(text: str) -> str:
        again = [(*found.span(), NAME) for found in re.finditer(r"\w+", text) if found[0] in words]
        parts, position = [], 0
        for start, end, mark in _joined(text, [*spans[text], *_outside(kept, text, again)]):
            parts += [text[position:start], mark]
            removed.append(text[start:end])
            position = end
        return "".join(parts) + text[position:]

    return Redacted(_map_input(given, replaced), list(dict.fromkeys(removed)))


def _spans(text: str, entities: Sequence[Entity], kept: re.Pattern[str]) -> list[Span]:
    stop_words = _stop_words()
    addresses = [(*span, ADDRESS) for span in find_addresses(text, entities, stop_words)]
    people = _people(
        text, [each for each in entities if _outside(kept, text, [(each.start, each.end, NAME)])]
    )
    people += [(*found.span(1), NAME) for found in _INTRODUCED.finditer(text)]
    names = [
        (start, end, NAME)
        for start, end, _ in _joined(text, _outside(kept, text, people))
        # "bill me" is nobody, and "Bill" is.
        if text[start:end] not in ASSISTANTS
        and any(len(word) > 1 and word not in stop_words for word in re.findall(r"[^\W\d]+", text[start:end]))
    ]
    return _joined(text, [*_outside(kept, text, addresses), *names])


def _people(text: str, entities: Sequence[Entity]) -> list[Span]:
    """Models often label part of a foreign name as a place or a company, so named words in a row are one name."""
    starts = {entity.start for entity in entities if entity.kind == "person"}
    other = {entity.start for entity in entities if entity.kind == "other"}
    people = []
    for start, end, _ in _joined(text, [(entity.start, entity.end, NAME) for entity in entities]):
        # "Maria's Visa" is two things.
        possessive = re.search(r"['’]s\b", text[start:end])
        end = start + possessive.start() if possessive and start in starts else end
        # "I am Canadian" and "I am Amazon staff" name nobody.
        is_greeted = _GREETING.search(text[max(0, start - 20) : start]) and start not in other
        if (is_greeted and not re.match(r" (?!and |from )\w", text[end : end + 6])) or not starts.isdisjoint(
            range(start, end)
        ):
            people.append((start, end, NAME))
    return people


def _outside(kept: re.Pattern[str], text: str, spans: Sequence[Span]) -> list[Span]:
    """Drop the spans that lie wholly within a placeholder or a phrase to keep."""
    safe = [found.span() for found in kept.finditer(text)]
    return [span for span in spans if not any(start <= span[0] and span[1] <= end for start, end in safe)]


def _joined(text: str, spans: Sequence[Span]) -> list[Span]:
    """Join the spans that overlap, and the words of one name."""
    joined: list[Span] = []
    for start, end, mark in sorted(spans):
        if joined:
            first, last, earlier = joined[-1]
            if start < last or (mark == earlier == NAME and _WITHIN_A_NAME.fullmatch(text, last, start)):
                joined[-1] = (first, max(last, end), mark if mark == earlier else ADDRESS)
                continue
        joined.append((start, end, mark))
    return joined


def _stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(ENGLISH_STOP_WORDS)


def _texts_in(given: Input) -> list[str]:
    texts: list[str] = []

    def noted(text: str) -> str:
        texts.append(text)
        return text

    _map_input(given, noted)
    return texts


def _map_input(given: Input, change: Callable[[str], str]) -> Input:
    if isinstance(given, str):
        return str(_map_data(given, change))
    # A speaker's `name` is a person's, and an API would refuse a placeholder there.
    turns = [{k: v for k, v in turn.items() if k != "name" or turn["role"] != "user"} for turn in given]
    return [_map_message(turn, change) for turn in turns]


def _map_message(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """Change what a message says, and leave the fields that make it a valid request."""
    if key in ("role", "type", "id", "tool_call_id", "name", "image_url", "input_audio", "file"):
        return value
    if isinstance(value, list):
        return [_map_message(item, change) for item in value]
    if isinstance(value, dict) and key not in ("arguments", "input"):
        return {name: _map_message(item, change, name) for name, item in value.items()}
    return _map_data(value, change)


def _map_data(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """Change each text in a JSON value. A text that is itself JSON, such as a tool's arguments, stays JSON."""
    if isinstance(value, list):
        return [_map_data(item, change, key) for item in value]
    if isinstance(value, dict):
        return {name: _map_data(item, change, name) for name, item in value.items()}
    if value and (mark := next((mark for mark, field in _FIELDS.items() if field.fullmatch(key)), None)):
        return mark
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(("{", "[")):
        with suppress(json.JSONDecodeError):
            changed = _map_data(data := json.loads(value), change)
            return value if changed == data else json.dumps(changed, ensure_ascii=False)
    return change(value)
