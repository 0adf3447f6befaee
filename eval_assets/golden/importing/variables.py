"""promptfoo's variables: filling them in, and telling those for the model from those for grading."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, Undefined, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import MAX_CASE_BYTES, plain
from eval_assets.files.names import fold
from eval_assets.files.text_files import read_text
from eval_assets.golden.importing.references import named_file
from eval_assets.golden.importing.samples import text_of, usual_input

_OPENING = re.compile(r"\{[{%]")
_TAG = re.compile(r"\{[{%]((?:(?!\{[{%]).)*?)[%}]\}", re.DOTALL)
_IN_CODE = re.compile(r"""\b(?:vars|variables)\b["'\]]*(?:,\s*\{\})?\)?\??(?:\.get\(|\.|\[)\s*["']?(\w+)""")
_UNPACKED = re.compile(r"\{([^{}]*)\}\s*=\s*(?:\w+\.)?vars\b")
_CODE_FILE = re.compile(r"file://.*?\.(?:py|[cm]?js|ts|rb)\b")
# Folded names that say that a value is the answer, or how to grade one.
_TELLING = re.compile(
    r"_*(expect|ideal|groundtruth|gold|correct|reference(answer|output|response|summary)|rubric|grading).*"
    r"|answers?|references?|labels?|solution|criteria|target|output|.*(expected|rubric)"
)


class _Nunjucks(ImmutableSandboxedEnvironment):
    """The part of Jinja that means the same in Nunjucks, promptfoo's template language."""

    intercepted_binops = frozenset({"*", "**", "%"})  # each can fill the memory

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, finalize=_printed, keep_trailing_newline=True)
        alike = ("upper", "lower", "capitalize", "trim", "join", "length", "first", "last", "default", "safe")
        self.filters = {name: self.filters[name] for name in (*alike, "replace")} | {"dump": _dumped}
        self.globals, self.binop_table = {}, {}


def _printed(value: Any) -> str:
    if isinstance(value, Undefined):
        return str(value)  # raises, naming the variable
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return ",".join(map(_printed, value))
    return "" if value is None else text_of(value)


def _dumped(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False, separators=(",", ":"))


_ENGINE = _Nunjucks()


@lru_cache(maxsize=1024)
def _compiled(text: str) -> tuple[Template, set[str]]:
    syntax = _ENGINE.parse(text)
    return _ENGINE.from_string(syntax), meta.find_undeclared_variables(syntax)


def rendered(value: Any, variables: Mapping[str, Any], within: tuple[str, ...] = ()) -> Any:
    """Fill in the templates of a value, and those of the variables that it names. Raises ValueError."""
    if isinstance(value, list):
        return [rendered(item, variables, within) for item in value]
    if isinstance(value, dict):
        return {key: rendered(item, variables, within) for key, item in value.items()}
    if not isinstance(value, str) or not _OPENING.search(value):
        return value
    try:
        template, names = _compiled(value)
        if looping := names & set(within):
            raise ValueError(f"`{min(looping)}` holds itself")
        named = {
            name: rendered(variables[name], variables, (*within, name)) for name in names & set(variables)
        }
        text = template.render(named)
    except ValueError:
        raise
    except Exception as error:  # a template is a program, and can fail in any way
        raise ValueError(f"its template cannot be filled in from the test's `vars` ({error})") from None
    if len(text) > MAX_CASE_BYTES:
        raise ValueError("its template gives too long a text")
    return text


def texts_in(value: Any) -> Iterator[str]:
    """List every text in a value, however deep."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def names_in(value: Any, folder: Path | None = None) -> set[str]:
    """Collect the words of a value's template tags, and the variables that its code reads.

    With a folder, files that the value names are searched too.
    """
    names: set[str] = set()
    for text in texts_in(value):
        if folder and text.startswith("file://"):
            code = _CODE_FILE.match(text)  # without the function's name that may follow
            with suppress(ValueError, InputError):
                names |= names_in(read_text(named_file(code[0] if code else text, folder), text))
        names.update(re.findall(r"\w+", " ".join(_TAG.findall(text) + _UNPACKED.findall(text))))
        names.update(_IN_CODE.findall(text))
    return names


def for_grading(
    names: Collection[str], prompted: Collection[str], asserted: Collection[str], compared: Collection[str]
) -> list[str]:
    """Pick the variables that may give the answer away, where not every prompt can be read.

    They are those that no known prompt uses, and whose name says so or that an assertion uses. The model was
    asked something, so if that leaves none, those that only a rubric names stay, and then those that are `compared`.
    """
    asked = usual_input(names)
    unclaimed = [name for name in names if name not in prompted and name != asked]
    for used in (asserted, compared, ()):
        picked = [name for name in unclaimed if name in used or _TELLING.fullmatch(fold(name))]
        if len(picked) < len(names):
            break
    return picked
