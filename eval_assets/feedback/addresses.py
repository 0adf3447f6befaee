"""Finding postal addresses. A model knows the names in an address, but not its numbers, nor where it ends.

So a text is cut into runs of names, numbers and words for streets. A run is an address if it has a street with a
house number, or a name with a postcode. A city alone is none.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from eval_assets.providers.local_entities import Entity

_STREET_LAST = (
    "street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|parkway|pkwy|highway|hwy|crescent|marg|nagar"
)
_STREET_FIRST = (
    "rue|avenue|av|avda|boulevard|bd|chemin|allée|impasse|quai|calle|avenida|paseo|camino|carrer|plaza|ronda|rua"
    "|praça|travessa|alameda|estrada|rodovia|viale|piazza|corso|vicolo|glorieta|pasaje|strada|ul|ulica|aleja|jalan"
    "|plac|calzada|callejón|privada|borgo|contrada|postfach|postbus|(?-i:Via)"
)
_STREET_IN_ONE = (
    r"[\w-]*(?:stra(?:ß|ss)e|gasse|platz|allee|straat|gracht|plein|gatan|vägen|veien|katu)"
    r"|[\w-]{3,}(?:str|weg|damm|ufer|laan|dreef|singel|steeg|vej|gade|gata|hof|baan|stigen|torget|gränd|vegen|-ring)"
)
_STREET = re.compile(f"{_STREET_LAST}|{_STREET_FIRST}|{_STREET_IN_ONE}", re.IGNORECASE)
# These are everyday words too, and count only beside a name.
_PART = re.compile(
    "apt|apartment|suite|ste|unit|flat|floor|studio|level|box|po|[adf]po|psc|nr|piso|puerta|depto|edif"
    "|(?:drive|dr|way|court|ct|place|pl|square|sq|close|circle|terrace|trail|row|walk|garden|grove|hill|mews"
    "|alley|parade|heights|loop|crossing|quay|green|ridge"
    "|bridge|brook|bypass|canyon|causeway|cent(?:er|re)|cliff|common|corner|cove|creek|crest|dale|estate|expressway"
    "|fall|ferry|field|ford|forest|forge|fork|freeway|gateway|glen|harbou?r|haven|hollow|island|isle|junction|knoll"
    "|lake|landing|lodge|manor|meadow|mill|mount|mountain|orchard|park|pass|passage|path|pike|pine|plain|point|ranch"
    "|river|route|run|shore|spring|spur|summit|trace|track|turnpike|valley|view|village|vista|well)s?",
    re.IGNORECASE,
)
_PARTICLE = re.compile("de|del|della|di|da|do|dos|das|du|des|la|le|les|los|el|van|der|den|am|an|im|upon|sur")
_LETTERED_POSTCODE = r"[a-z]{1,2}\d[a-z\d]? \d(?!st|[nr]d|th)[abd-hjlnp-uw-z]{2}\b|[a-z]\d[a-z] ?\d[a-z]\d\b"
_POSTCODE = re.compile(
    rf"(?!(?:19|20)\d\d$)\d{{4,8}}|\d{{2,5}}-\d{{3,4}}|\d{{4}}[a-z]{{2}}|{_LETTERED_POSTCODE}", re.I
)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|march|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|(?:sept?|oct|nov|dec)(?:[eo]m?ber)?)"
)
_TOKEN = re.compile(
    # First what is never part of an address: placeholders, dates, times, amounts and labelled numbers.
    rf"(?P<other>\[[A-Z]+\]|\d\d?(?:st|nd|rd|th)? {_MONTH}\b(?! (?:{_STREET_LAST})\b)(?:,? \d{{4}})?"
    rf"|{_MONTH} \d{{1,4}}\b(?:, \d{{4}})?|\d{{4}}-\d\d-\d\d\b|\d\d?[/.]\d\d?[/.]\d{{4}}|\d\d?:\d\d"
    r"|[$€£]\s?[\d.,]+|\d[\d.,]* ?(?:[$€£%]|(?:eur|euros?|usd|gbp|dollars?|pounds?|[ap]m|km|miles?|gb|tb|kg"
    r"|minutes?|hours?|days?|weeks?|months?|years?|nights?|people|tickets?|times)\b)"
    r"|(?:order|invoice|flight|ticket|booking|ref|version) #?[\w-]*\d[\w-]*)"
    rf"|{_LETTERED_POSTCODE}|(?:[^\W\d]|st|dr|mt|apt|ste|no|nr|ul|al|pl|edif|depto|av|avda|\w[\w-]*str)\."
    r"|\w[\w'’/-]*|[^\s,#()/-]|\n\s*\n| - |\((?=\d)|(?<=\d)\)",
    re.IGNORECASE,
)
_HOUSE = r"\b\d{1,5}[a-z]?(?:[/-]\d{1,5})?\b"
_NAME = r"[\w'’.-]+"
# The forms that are an address whatever the model says of their words.
_SURE = re.compile(
    rf"{_HOUSE},?\s(?:{_NAME} ){{1,4}}(?:{_STREET_LAST})\b|{_HOUSE},? (?:{_STREET_FIRST})\b\.? \w"
    rf"|\b(?:{_STREET_FIRST})\.? (?:{_NAME},? ){{1,5}}{_HOUSE}|\b(?:{_STREET_IN_ONE})\.? {_HOUSE}"
    rf"|\b(?:p\.? ?o\.? box|postfach|postbus) \d|\b(?:{_LETTERED_POSTCODE})"
    r"|(?:\w, (?!id)(?-i:[A-Z]{2})|\b[adf]po a[aep]),? \d{5}\b|\b(?:nsw|vic|qld|tas|(?-i:ACT|NT|SA|WA)),? \d{4}\b",
    re.IGNORECASE,
)
_ANNOUNCEMENT = re.compile(
    r"(?:\baddress(?: \w+){0,2}|\b(?:live[sd]?|living|resid\w+|located) (?:at|on)|\bmov(?:ed|ing) to"
    r"|\b(?:ship|deliver)\w* (?:\w+ ){0,2}to)[\s:]*\Z",
    re.IGNORECASE,
)
_PREPOSITION = re.compile(r"(?:\b(?:at|from|in|near|on|outside|to)|:)\s+\Z", re.IGNORECASE)
_LONGEST_GAP = 2  # plain words in a row
_MOST_WORDS = 40

Kind = Literal["street", "part", "postcode", "number", "place", "person", "name", "plain"]
_NUMBERS = ("number", "postcode")


@dataclass(frozen=True)
class _Word:
    start: int
    end: int
    kind: Kind


def find_addresses(
    text: str, entities: Sequence[Entity], stop_words: Collection[str]
) -> list[tuple[int, int]]:
    """List the start and end of each postal address. `entities` are the words that a model found named."""
    runs = (_trimmed(text, run) for run in _runs(text, entities, stop_words))
    return [(words[0].start, words[-1].end) for words in runs if words and _is_address(text, words)]


def _is_address(text: str, words: list[_Word]) -> bool:
    start, count = words[0].start, Counter(word.kind for word in words)
    before, written = text[max(0, start - 40) : start], text[start : words[-1].end]
    numbers, known = count["number"] + count["postcode"], count["place"] + count["person"]
    if _SURE.search(written):
        return True
    if not 0 < numbers < len(words):
        return False
    if _ANNOUNCEMENT.search(before):
        return True
    touching = (pair for pair in pairwise(words) if not text[pair[0].end : pair[1].start].strip(" .,#\n"))
    if not any(word.kind in _NUMBERS for pair in touching for word in pair):  # Tom Hill owes 250
        return False
    # Numbers and capitals alone are also a product, such as "2 USB drive" or "Dell XPS 13 9310".
    has_parts = numbers > 1 and re.search("[,\n]", written)
    if count["street"] or count["part"]:
        return bool(
            known or (count["name"] and (count["street"] or has_parts or _PREPOSITION.search(before)))
        )
    if count["postcode"] and known and (has_parts or known + numbers > 2):
        return True
    # After a preposition, two names beside a number are a street, in a language whose word for one is not listed.
    has_house = re.search(rf"\A{_HOUSE}|{_HOUSE}\Z", written) and not re.search(r"\b(?:19|20)\d\d\b", written)
    return bool(known and known + count["name"] > 1 and has_house and _PREPOSITION.search(before))


def _trimmed(text: str, run: list[_Word]) -> list[_Word]:
    """Leave out the addressee before an address, and the sentence that goes on after it."""
    words = [word for word in run if word.kind != "plain"]
    firm = [place for place, word in enumerate(words) if word.kind not in ("person", "name")]
    if not firm:
        return []
    first, last = firm[0], firm[-1]
    gaps = [text[one.end : other.start] for one, other in pairwise(words)] + ["\n"]
    # A street's name comes before its number only where no other name follows that.
    is_house = words[first].kind in _NUMBERS and gaps[first] == " " and words[first + 1].kind not in _NUMBERS
    if not is_house and first and gaps[first - 1] == ", " and words[first].kind == "number":
        first -= 1  # Borgo Mauro, 857
    while not is_house and first and not re.search("[,\n]", gaps[first - 1]):
        first -= 1
    while gaps[last].strip(" ,") in ("", "/", "("):
        last += 1
    return words[first : last + 1]


def _runs(text: str, entities: Sequence[Entity], stop_words: Collection[str]) -> Iterator[list[_Word]]:
    named = {entity.start: entity.kind for entity in entities}
    run: list[_Word] = []
    for token in _TOKEN.finditer(text):
        start, word = token.start(), token[0].removesuffix(".") or "."
        if kind := None if token["other"] else _kind(word, named.get(start), stop_words):
            run.append(_Word(start, start + len(word), kind))
        has_strayed = all(each.kind == "plain" for each in run[-_LONGEST_GAP - 1 :])
        if not kind or has_strayed or len(run) == _MOST_WORDS:
            yield run
            run = []
    yield run


def _kind(word: str, named: str | None, stop_words: Collection[str]) -> Kind | None:
    """Classify a word, or give None for one that ends an address."""
    if _POSTCODE.fullmatch(word):
        return "postcode"
    if re.match(r"[A-Za-z]{0,2}\d", word):
        return "number"
    if _STREET.fullmatch(word):
        return "street"
    if _PART.fullmatch(word):
        return "part"
    if named == "place":
        return "place"
    if _PARTICLE.fullmatch(word.lower()):
        return "name" if named else "plain"
    is_state = len(word) == 2 and word.isupper()
    if not word[0].isalpha() or (re.split("['’]", word.lower())[0] in stop_words and not is_state):
        return None
    return "person" if named == "person" else "name" if named or word[0].isupper() else "plain"
