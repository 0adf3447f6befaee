"""A model must not grade its own answers, whatever name it goes by."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from eval_assets.core.errors import SelfJudging
from eval_assets.core.formatting import snippet

_BEDROCK_VENDOR = re.compile(
    r"^((us|us-gov|eu|apac|au|jp|ca|global)\.)?"
    r"(ai21|amazon|anthropic|cohere|deepseek|google|meta|mistral|openai|qwen|writer)\.(?=[a-z])"
)
_BRAND = re.compile(
    r"(claude|codestral|command|deepseek|devstral|gemini|gemma|glm|gpt|grok|kimi|llama|magistral"
    r"|ministral|mistral|mixtral|nova|o[0-9]|phi|pixtral|qwen)(?![a-z])"
)
_MONTH, _DAY = "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
_SPELLINGS = (
    (r"^(ollama|openai|azure|anthropic|bedrock|google|groq):(?=[a-z])", ""),
    (r"(\.(gguf|ggml|bin|safetensors|llamafile))+$", ""),
    (r":(free|nitro|floor|online|beta|extended|thinking)$", ""),  # OpenRouter's routes
    (r"^claude-v2:1", "claude-2.1"),  # the one Bedrock name whose suffix is the model's own version
    (r"-v[0-9]+:[0-9]+(:[0-9]+k)?$|-v[0-9]+(?=@)", ""),  # Bedrock's and Vertex's revisions
    (r"(?<=[0-9])p(?=[0-9])", "."),  # Fireworks writes 3.1 as v3p1
    (r"[\s_:@]+", "-"),
    (r"^meta-(?=llama)|^chat(?=gpt)", ""),
    (r"^gpt-?35", "gpt-3.5"),  # Azure
    (r"^(llama|claude)-v(?=[0-9])", r"\1-"),
    (r"^deepseek-(?=deepseek)", ""),
    (rf"-20[0-9]{{2}}-?{_MONTH}-?{_DAY}\b|-0[1-9]{_DAY}\b", ""),
    (r"[-.](i?q[1-8](-(k|[01]|xxs|xs|s|m|l|xl|nl))*|(b?f|fp|nf|mxfp|int)(4|8|16|32)|[2-8]-?bit)\b", ""),
    (r"(?<=-instruct)-(turbo|lite)\b|(?<=[0-9]b)-(versatile|instant|it)\b", ""),  # how a host serves it
    (r"-(latest|preview|instruct|chat|hf|gguf|awq|gptq|mlx|bnb|exl2)\b", ""),
)
# Under a name of the user's own, such as bot-1106, these digits may be all that tells two models apart.
_SNAPSHOT = re.compile(rf"-({_MONTH}-?{_DAY}|2[3-9]{_MONTH}|{_MONTH}-20[0-9]{{2}}|00[0-9]|exp)(?=-|$)")
_SIZE = re.compile(
    r"-([ae]?([0-9]+x)?[0-9]+(\.[0-9]+)?[bm]|[0-9]+[ek]|nano|micro|tiny|mini|small|medium|large|xl|lite"
    r"|flash|turbo|plus|pro|max|ultra|premier|haiku|sonnet|opus|scout|maverick)(?=-|$)"
)
_WORD = re.compile(r"[^\W\d]+|\d+")

CURE = "Models favour their own answers. Set `judge.model` to another model, best of another family."


def same_model(a: str, b: str) -> bool:
    """Tell whether the names differ only in host, spelling, date or packaging."""
    return _identity(a) == _identity(b)


def same_family(a: str, b: str) -> bool:
    """Tell whether one is another size, tier or fine-tune of the other. False for the same model."""
    first, second = _identity(a), _identity(b)
    return first != second and first.family == second.family


def ids_of(model: dict[str, Any]) -> list[str]:
    """Return the configured ids behind a judge, or behind any kind of target."""
    if name := model.get("model") or model.get("local"):
        return [name]
    declared = model.get("models", [])
    return [name for each in declared for name in ([each] if isinstance(each, str) else ids_of(each))]


def refuse_self_judging(
    judges: Iterable[str | None], targets: Iterable[str | None], whose: str = "the"
) -> None:
    """Raise SelfJudging if a judge is a model under test."""
    for judge, target in product(filter(None, judges), filter(None, targets)):
        if same_model(judge, target):
            raise SelfJudging(
                f"the judge, {snippet(judge)}, is {whose} model under test, {snippet(target)}. {CURE}"
            )


def family_note(judges: Iterable[str | None], targets: Iterable[str | None]) -> str | None:
    """Word a warning if a judge is of the same family as a model under test."""
    for judge, target in product(filter(None, judges), filter(None, targets)):
        if same_family(judge, target):
            return f"The judge, {judge}, is of the same family as the model under test, {target}, and may favour it."
    return None


@dataclass(frozen=True)
class _Identity:
    family: tuple[str, ...]
    size: frozenset[str]
    fine_tune: str


def _identity(typed: str) -> _Identity:
    name = typed.strip().casefold().rstrip("/").rpartition("/")[2]
    fine_tune = ""
    if name.startswith("ft:"):
        name, _, fine_tune = name.removeprefix("ft:").partition(":")
    elif ".ft-" in name:  # Azure
        name, _, fine_tune = name.partition(".ft-")
    name = _BEDROCK_VENDOR.sub(lambda found: "deepseek-" if found[3] == "deepseek" else "", name)
    for pattern, replacement in _SPELLINGS:
        name = re.sub(pattern, replacement, name)
    if _BRAND.match(name):
        name = _SNAPSHOT.sub("", name)
    family = tuple(_WORD.findall(_SIZE.sub("", name))) or (typed,)
    if family[0] == "claude" and family[-1] == "0":  # claude-sonnet-4-0 is claude-sonnet-4
        family = family[:-1]
    return _Identity(family, frozenset(size[1] for size in _SIZE.finditer(name)), fine_tune)
