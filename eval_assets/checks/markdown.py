"""A text as its reader sees it, without Markdown."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import regex

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAY_BE_MARKUP = regex.compile(r"[*_`~\[<\\&]|^[ \t]*(?:[#>+=]|-[-\s])", regex.MULTILINE)
# Markdown would turn 2*3*4 into 234, and "> 5" into 5. The parser gets noncharacters in their place.
_ARITHMETIC = regex.compile(
    r"(?<=[\d)]|\d[a-z])\*++(?=[\d(])|(?<=\d)\*(?=[a-z]\b)|^>(?= ?[-=\p{Sc}]?\d[^\n ]*+(?: \S++)?$)",
    regex.MULTILINE,
)
_HIDE, _SHOW = str.maketrans("*>", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "*>")
# CommonMark sees no emphasis in **Answer:**42 or **「全額」**返金, but the writer meant it.
_BOLD = regex.compile(r"\*\*(?=[^\s*])([^*\n]++)(?<=\S)\*\*")
# Other tags stay, since <answer> or List<int> is the text itself.
_STYLE_TAG = regex.compile(r"(?i)</?(?:a|b|i|u|s|p|em|strong|code|mark|span|del|ins|kbd|(br))(?:\s[^>]*|/)?>")


def readings(text: str) -> tuple[str, ...]:
    """Return the text as written and, if that differs, without markup."""
    return tuple(dict.fromkeys((text, without_markup(text))))


def without_markup(text: str) -> str:
    """Drop emphasis, code marks, link addresses, headings, bullets and quote marks. Lines stay lines."""
    return _rendered(text) if _MAY_BE_MARKUP.search(text) else text


@lru_cache(maxsize=16)  # each check of a case asks for the same answer
def _rendered(text: str) -> str:
    pieces: list[str] = []
    line, number = 0, ""
    for token in _parser().parse(_ARITHMETIC.sub(lambda match: match[0].translate(_HIDE), text)):
        if token.type == "list_item_open" and token.info:  # "42." is an answer as well as a list
            number += f"{token.info}{token.markup} "
        elif token.type == "list_item_close" and number:
            pieces += ["\n", number.rstrip()]
            number = ""
        elif token.type in ("inline", "fence") and token.map:
            if token.type == "fence":
                content = token.content.removesuffix("\n")
            else:
                content = "".join(_inline_texts(token.children or ()))
            pieces += ["\n\n" if token.map[0] > line else "\n", number, content]
            line, number = token.map[1], ""
    return "".join(pieces[1:]).translate(_SHOW)


def _inline_texts(tokens: Sequence["Token"]) -> Iterator[str]:
    for token in tokens:
        if token.type == "image":
            yield from _inline_texts(token.children or ())
        elif token.type in ("softbreak", "hardbreak"):
            yield "\n"
        elif token.type == "html_inline" and (tag := _STYLE_TAG.fullmatch(token.content)):
            yield "\n" if tag[1] else ""
        else:
            yield _BOLD.sub(r"\1", token.content) if token.type == "text" else token.content


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Models indent prose and wrap it in tags, and its emphasis is emphasis still.
    return MarkdownIt("commonmark").enable("strikethrough").disable(["code", "html_block"])
