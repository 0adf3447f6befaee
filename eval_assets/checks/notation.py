"""Reading the numbers in a text, in any common notation."""

import unicodedata
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cache, reduce

import regex

from eval_assets.checks.hedges import hedge_around
from eval_assets.checks.markdown import without_markup
from eval_assets.checks.normalize import plain_characters

# No traps: an absurdly long number becomes infinity, which equals nothing.
ARITHMETIC = Context(prec=100, traps=[])

# For each power of ten: its words, then its signs in scripts that put no space after a word.
_SCALES = {
    1: ("", "十(?!分)|십"),
    2: ("hundred", "百(?![分帕])|백|ร้อย"),
    3: (
        r"thousand|tausend|mil|mille|mila|duizend|tysi[ąę]c[ey]?|nghìn|ngàn|ribu|тыс(?:яч\w*)?|тисяч\w*"
        r"|हज़?ार|হাজার|[أا]لف(?:اً?)?|آلاف|هزار|אלף|אלפים|χιλιάδες",
        "千(?![克米瓦卡焦帕伏赫字])|천|พัน",  # 千克 is a unit, the kilogram
    ),
    4: ("", "[万萬만]|หมื่น"),
    5: ("lakhs?|लाख|লাখ|লক্ষ", "แสน"),
    6: (
        r"million(?:s|en)?|mill[oó]n(?:es)?|milh(?:ão|ões)|milion(?:[eiy]|ów)?|miljoen|milyon|mio|mln|triệu|juta"
        r"|млн|миллион\w*|мільйон\w*|मिलियन|مليون|ملايين|میلیون|מיליון|εκατομμύρι[οα]",
        "ล้าน",
    ),
    7: ("crores?|करोड़|কোটি", ""),
    8: ("", "[亿億억]"),
    9: (
        r"billion|bn|milliard(?:s|en?)?|miliard[iyo]?|miljard|milyar|miliar|bilh(?:ão|ões)|mrd|tỷ|млрд"
        r"|миллиард\w*|мільярд\w*|अरब|مليار(?:ات)?|میلیارد|מיליארד",
        "",
    ),
    12: (r"trillion|трлн|триллион\w*|تريليون", r"兆(?![瓦字赫帕])|조(?= ?[\d원]|\W*$)"),
}
_ABBREVIATIONS = {3: "[kK]", 6: "[mM]", 9: "[bB]"}  # only of money, since 5m may be metres
# The long patterns stay strings until their first use, which most commands never reach.
_compiled = cache(regex.compile)
_SCALE = "|".join(
    f"(?P<e{power}>{form})"
    for power, (words, signs) in _SCALES.items()
    for form in (
        words and rf" ?(?i:{words})\b",
        signs and f" ?(?:{signs})",
        power in _ABBREVIATIONS and rf"(?<=\p{{Sc}}[\d.,]{{1,20}}){_ABBREVIATIONS[power]}\b",
        power == 3 and r"k\b",
    )
    if form
)
_SCALE_AFTER_DIGIT = rf"(?<=\d)(?![kK]\b) ?(?:{_SCALE})"
_NUMBER = r"""(?x)
    (?P<minus> (?<![\d\p{LC}%°)\-]) - (?:\p{Sc}\ ?)? | \b(?i:negative)\ \p{Sc}? )?  # no range, no hyphen
    (?<!\d)
    (?:
        (?:(?P<units>\d+)\ )? (?<!\d/) (?P<above>\d++) [/⁄] (?P<below>(?!0)\d++) (?![/.,]\d)  # 1 1/2
      | (?:
            (?!0) (?P<whole>\d{1,3} (?:,\d\d){0,9} (?:,\d{3})+) (?!\d) (?:\.(?P<part>\d+))?   # 1,234.5
          | (?!0) (?P<whole>\d{1,3} (?:['\p{Zs}]\d{3})+) (?!\d) (?:[.,](?P<part>\d+))?        # 1 234,5
          | (?P<whole>\d{1,3} (?:\.\d{3}){1,20}) , (?P<part>\d+)                              # 1.234,5
          | (?P<whole>\d{1,3} (?:\.\d{3}){2,20}) (?!\.?\d)                                    # 1.234.567
          | (?<!\d,) (?P<whole>\d+) , (?P<part>\d++) (?![,.]\d)                               # 3,5
          | (?P<whole>\d+) (?:\.(?P<part>\d+))?
          | (?<![\w.)\]]) \. (?P<part>\d+)
        )
        (?: [eE] (?P<exponent>[-+]?\d{1,3}) (?!\d)
          | \ ?[x×*·]\ ?10\^\{? (?P<exponent>[-+]?\d{1,3}) (?!\d) )?
    )
"""
_THOUSANDS = regex.compile(r"(?<!\d[.,]?)[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
# What precedes the digits of m2, H2O or cm^2, but not those of USD25 or x^2.
_NAME_BEFORE = regex.compile(r"(?<=\p{LC}|\p{LC}\^\{?-?)(?<!\b[A-Z]{3}|\b[a-eknxyz]\^\{?-?|\\[a-z]+)")

_FRACTION_SIGN = regex.compile(r"(?<=(\d)?)[¼-¾⅐-⅞]")
_LATEX = [
    (regex.compile(pattern), plain)
    for pattern, plain in (
        (r"\{,\}|,\\[!,] ?(?=\d{3})|٬", ","),
        (r"\{\.\}|٫", "."),
        (r"\\(?:!|left\b|right\b|displaystyle\b)|\\(?=[$%])", ""),
        (r"\\[,;: ()\[\]]|(?<=\d)~(?=\d{3}\b)", " "),
        (r"\\times(?![a-z])", "×"),
        (r"\\cdot(?![a-z])", "·"),
        (r"\\(?:text(?:bf|rm|it)?|math(?:bf|rm)|mbox)\{([^{}]*)\}", r"\1"),
        (r"(?<=\d) *(?=\\[dtc]?frac)", " "),  # a mixed number
        (r"- (?=\\[dtc]?frac)(?<=[${=] ?- )", "-"),
        (r"\\[dtc]?frac *(?|\{ *(-?\d+) *\}|(\d)) *(?|\{ *(\d+) *\}|(\d))", r"\1/\2"),
        (r"(?<=\d) {2,}(?=\p{L})", " "),
    )
]

# What makes the number beside it a part of an expression.
_FUNCTION = (
    r"\\(?:sqrt|[dtc]?frac|d?binom|(?:arc)?(?:sin|cos|tan)|cot|sec|csc|log|ln|exp|pi|pm|mp|div|infty"
    r"|alpha|beta|theta|overline)(?![a-z])|[√∛∜π∞]|(?<![a-z])(?:sqrt|sin|cos|tan|log|ln|exp)(?=\()"
)
_VARIABLE = r"\b[abeiknxyz]\b|\bpi\b"
_ITEM = r"(?:[^\p{L}()\[\]\n]|\b\p{L}\b|\\[a-z]+){1,80}"
_EXPRESSION_BEFORE = rf"""(?x)(?<=
        (?: {_FUNCTION} | [\^±÷] | [\]}}]\{{ | \w_ ) [ {{(\[]{{0,4}}
      | (?: [\d)}}²³!] | {_VARIABLE} | {_FUNCTION} ) (?: \ ?[+*/×·]\ ? | \ -\ | \*\* ) [{{(]{{0,4}}
      | (?: [)}}] | \d[a-z] | {_VARIABLE} | {_FUNCTION} ) \ ?-\ ?
      | \d\ x\  | \d[:(]                                                     # 3 x 4, 3:45, 2(3)
      | (?: [(\[⟨] | (?<![a-z]\{{?)\{{ | \\boxed\{{ ) {_ITEM} [,;]\ ?          # (9, 4)
      | (?: {_VARIABLE} ) \ ?(?: [<>≤≥≠] =? | \\[lgn]eq? )\ ?    # x < 4
      | &\ ? (?=[^\n]*\\end) | \\\ ?(?=[^\n]*\\end)                          # in a matrix
    ) (?<! \b\d\d?/\d\d?/ (?=\d{{4}}\b) )                                      # a date's year is a number
"""
_EXPRESSION_AFTER = rf"""(?x)
        \ ? (?: {_FUNCTION} ) | \ ?(?:pi|dozen)\b | \}}\{{ | !\ ?[$}}]
      | \)? (?: [⁰¹²³⁴-⁹⁻] | \^ (?! \{{? (?: \\circ | o\b | st | nd | rd | th ) ) )
      | [abeinxyz]{{1,2}} (?<!in|an|by|be|ea) (?!\.?\p{{L}})
        (?! \ (?: \w+er | more | less | as | the ) \b )
      | \)? \ ?[-+*/×·÷]\ ? \(? (?: (?: {_VARIABLE} ) (?!\ \p{{L}}{{2}}) | {_FUNCTION} )
      | \( (?: {_VARIABLE} )
      | (?<= [(\[]\ ?[-\d./]{{1,40}} ) [,;] {_ITEM} [)\]]                     # (4, y)
      | (?<= \(\d+,\d\d? ) \)                                                # (9,4)
"""


@dataclass(frozen=True)
class Number:
    """A number in a text. A fragment is only a part of an expression, as the 2 is in 7√2."""

    value: Decimal
    is_fragment: bool
    hedge: str  # the words that leave it open, as in "more than 5"


def last_numbers(text: str, count: int) -> list[Number]:
    """Read the last `count` numbers of a text, as far as it has that many."""
    text = plain_characters(text)
    for pattern, plain in _LATEX:
        text = pattern.sub(plain, text)
    text = _FRACTION_SIGN.sub(lambda m: (" " if m[1] else "") + unicodedata.normalize("NFKC", m[0]), text)
    text = without_markup(text)
    groups: list[list[_Term]] = []
    for match in _compiled(_NUMBER).finditer(text):
        if not _NAME_BEFORE.match(text, match.start()):
            term = _Term.at(match)
            if groups and term.continues(groups[-1][-1]):
                groups[-1].append(term)
            else:
                groups.append([term])
    return [_number(text, terms) for terms in groups[-count:]]


def scales_as_powers(text: str) -> str:
    """Rewrite scale words in LaTeX, so that 7 million is a product. The k of 7k stays a variable."""
    text = regex.sub(r"\\text\{([^{}]*)\}", lambda m: m[1] if _compiled(_SCALE).match(m[1]) else m[0], text)
    return _compiled(_SCALE_AFTER_DIGIT).sub(lambda m: rf"\cdot10^{{{str(m.lastgroup)[1:]}}}", text)


def without_thousands_commas(text: str) -> str:
    """Rewrite 1,234 as 1234 throughout a text."""
    return _THOUSANDS.sub(lambda match: match[0].replace(",", ""), text) if "," in text else text


def offsets_inside_numbers(text: str) -> set[int]:
    """Find where a cut would change a number: within 15, 2.5 or -5, but not before the .00 of 5.00."""
    offsets: set[int] = set()
    for match in _compiled(_NUMBER).finditer(text):
        offsets.update(range(match.start() + 1, match.end()))
        if match["part"] and not match["part"].strip("0") and len(match["part"]) != 3:  # 5.000 may be 5000
            offsets.difference_update(range(match.start("part") - 1, match.end("part")))
        if match["whole"]:  # "room 5 100 times" may be two numbers
            spaces = (index for index in range(*match.span("whole")) if text[index] == " ")
            offsets.difference_update(*((i, i + 1) for i in spaces if text[i + 1] != "0"))
    return offsets


@dataclass(frozen=True)
class _Term:
    """Digits and the scale words after them. 1億2000万 is one number of two terms."""

    match: regex.Match[str]
    powers: list[int]
    end: int

    @classmethod
    def at(cls, match: regex.Match[str]) -> "_Term":
        powers, end = [], match.end()
        while scale := _compiled(_SCALE).match(match.string, pos=end):
            powers.append(int(str(scale.lastgroup)[1:]))
            end = scale.end()
        return cls(match, powers, end)

    @property
    def digits(self) -> Decimal:
        match = self.match
        if match["below"]:
            fraction = ARITHMETIC.divide(Decimal(match["above"]), Decimal(match["below"]))
            return ARITHMETIC.add(Decimal(match["units"] or 0), fraction)
        whole = regex.sub(r"\D", "", match["whole"] or "0")
        return Decimal(f"{whole}.{match['part'] or ''}e{match['exponent'] or 0}")

    def continues(self, before: "_Term") -> bool:
        if not before.powers or self.match["minus"] or self.powers == before.powers:
            return False
        gap = self.match.string[before.end : self.match.start()]
        # In "5 million 3 years ago" the 3 is another number, but not in 3만 5000.
        is_joined = not gap or (gap == " " and bool(self.powers or len(self.match[0]) >= 3))
        return is_joined and self.digits < 10 ** before.powers[-1]


def _number(text: str, terms: list[_Term]) -> Number:
    parts: list[tuple[Decimal, int]] = []
    for term in terms:
        value, power = term.digits, 0
        for power in term.powers:
            while parts and parts[-1][1] < power:  # the 万 of 2千5百万 scales both terms
                value = ARITHMETIC.add(value, parts.pop()[0])
            value = ARITHMETIC.scaleb(value, power)
        if (
            not term.powers
            and len(term.match[0]) == 1
            and term.match.string[term.match.start() - 1] in "万萬千百"
        ):
            value = ARITHMETIC.scaleb(value, parts[-1][1] - 1 if parts else 0)  # 3万5 is short for 3万5千
        parts.append((value, power))
    value = reduce(ARITHMETIC.add, (part for part, _ in parts))
    first, end = terms[0].match, terms[-1].end
    before = _compiled(_EXPRESSION_BEFORE).match(text, pos=first.start())
    is_fragment = before or _compiled(_EXPRESSION_AFTER).match(text, pos=end)
    hedge = hedge_around(text, first.start(), end)
    return Number(value.copy_negate() if first["minus"] else value, bool(is_fragment), hedge)
