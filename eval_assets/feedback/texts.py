"""An event's text, and when two are the same one."""

import unicodedata

from eval_assets.golden.cases import Case, Message, message_text
from eval_assets.hashing import digest


def question_of(case_input: str | list[Message]) -> str:
    return Case("", case_input).question


def text_key(case_input: str | list[Message]) -> str:
    """Only case, spacing and closing punctuation are ignored: embeddings cannot tell a request from its reverse."""
    turns = Case("", case_input).messages
    texts = (unicodedata.normalize("NFKC", message_text(turn)).casefold() for turn in turns)
    return digest([" ".join(text.split()).rstrip(" .!?。") for text in texts])
