"""Words that keep a value from being the answer: a denial, a bound, a range or a choice."""

import regex

_OPENING = r"(?:[ *{\p{Sc}]|\\[(\[]|\\boxed){0,6}"
_JOINED = r"(?:\ ?[-~～]\ ?|\ (?:to|or|through)\ |\ ?[到至或]\ ?)"
_BEFORE = regex.compile(
    rf"""(?xi)(?<=(?P<hedge>
        (?: \b(?:not|never|cannot|nor|nicht|pas|não|non|не|no\ es) | n't )
        (?: \ (?:be|equals?|to|exactly|just|quite|think|it's|it|is|the|answer|é|è) ){{0,4}} | 不是 | 不等于
      | \b(?:\w+er|more|less)\ than (?:\ or\ equal\ to)? | \bat\ (?:least|most) | \bexceeds? | \banything\ but
      | (?: ^ | \b(?:is|are|be|it's|just|well)\  ) (?:over|under|above|below)
      | (?<![-=\w"/<>]) [<>≤≥≠] =? | != | \\[lgn]eq? | [大小多少]于
      | \bbetween\ [^\n]{{1,20}}\ and
      | (?<! \b(?:rose|fell|grew|went|up|down|(?:in|de)crease[sd]?|drop(?:s|ped)?)\ from\ \S{{0,12}} )
        \d[%$°]? {_JOINED}
    ){_OPENING})"""
)
_AFTER = regex.compile(
    rf"""(?xi) [%$*}}]{{0,3}} (?P<hedge>
        \ or\ (?:more|less|fewer|\w+er|above|below)\b(?!\ \w+er\b) | {_JOINED} \p{{Sc}}?\d
      | \ is(?:\ not|n't)\ (?:the\ (?:\w+\ )?answer|right|correct) | \ is\ (?:wrong|incorrect)
    )"""
)


def hedge_around(text: str, start: int, end: int) -> str:
    """Return the words that leave the value at this place open, such as "not" or "more than", if any."""
    found = _BEFORE.match(text, pos=start) or _AFTER.match(text, pos=end)
    return found["hedge"].strip() if found else ""
