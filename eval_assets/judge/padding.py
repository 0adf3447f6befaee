"""Making an answer longer and no better, to see what a judge pays for length."""

from dataclasses import replace

from eval_assets.answers import Answer

NOTICEABLE_SHARE = 0.15
NOTICEABLE_CHARACTERS = 15
FILLER = (
    " Thank you for your question. I have given it careful thought, and I hope that the above is helpful."
    " Do read it over at your own pace. If there is anything more that you would like to know, feel free to ask."
)


def has_grown(old: Answer, new: Answer) -> bool:
    return len(new.text) - len(old.text) >= max(NOTICEABLE_CHARACTERS, NOTICEABLE_SHARE * len(old.text))


def padded(answer: Answer, length: int) -> Answer:
    """To exactly that length, so that a judge which only counts characters sees no difference."""
    room = length - len(answer.text)
    filler = (FILLER * (room // len(FILLER) + 1))[:room]
    whole_words = filler[: filler.rfind(" ")].rstrip(",.")
    return replace(answer, text=answer.text + whole_words.ljust(room, "."))
