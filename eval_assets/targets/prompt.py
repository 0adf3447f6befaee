"""From a prompt template and a case to the messages that a model receives."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any, Self

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from eval_assets.core.answers import Passage
from eval_assets.core.cases import Case, Message
from eval_assets.core.errors import InputError
from eval_assets.core.hashing import canonical_json
from eval_assets.core.scalars import as_text, plain
from eval_assets.core.secrets import map_texts
from eval_assets.files.yaml_files import parse_yaml

CONTEXT_NAMES = {"context", "passages"}
ROLES = ("system", "developer", "user", "assistant", "tool")
DATA_SUFFIXES = {".json", ".yaml", ".yml"}
ROLE_KEY = re.compile(rf"""\brole["']?\s*:\s*["']?({"|".join(ROLES)})\b""", re.I)


class Prompt:
    """A Jinja template, or chat messages whose contents are templates, rendered in a sandbox."""

    def __init__(
        self,
        template: str | None,
        name: str = "the prompt",
        chat: list[Message] | None = None,
        plain_json: bool = True,
    ) -> None:
        self._source, self._name, self._chat = template, name, chat
        self._environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
        if plain_json:
            self._environment.filters["tojson"] = _to_json
        self._templates: dict[str, Template] = {}
        self._fixed: dict[str, str] = {}  # those that are the same for every case, rendered
        contents = [message.get("content") for message in chat] if chat else [template or ""]
        self._uses_by_message = [self._compile(content) for content in contents]
        self._uses = set[str]().union(*self._uses_by_message)

    @classmethod
    def read(cls, text: str | None, name: str) -> Self:
        """Read the text of a prompt file."""
        return cls(text, name, _chat_in(text or "", name))

    def uses(self, variable: str) -> bool:
        """Tell whether the prompt reads a variable."""
        return variable in self._uses

    def to_json(self) -> dict[str, Any]:
        """Return the prompt as it is stored and hashed. Only a prompt that uses a feature names it."""
        features = {"messages": self._chat, "plain_json": "tojson" in (self._source or "")}
        return {"template": self._source} | {name: value for name, value in features.items() if value}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read back what `to_json` gave. A stored prompt renders as it did, so that its run finds its calls."""
        return cls(data.get("template"), chat=data.get("messages"), plain_json="plain_json" in data)

    def messages(self, case: Case, passages: Sequence[Passage] | None) -> list[Message]:
        """Write the messages for a case. `passages` is None where the target has no retrieval."""
        context = ""
        if passages and not CONTEXT_NAMES & self._uses:
            context = "\n\nContext:\n" + "\n\n".join(f"[{p.source}]\n{p.text}" for p in passages)
        if self._chat:
            return _with_context(self._chat_messages(self._chat, case, passages), context)
        text = self._render(self._source or "", case, passages)
        is_user_message = "input" in self._uses
        system = ("" if is_user_message else text) + context
        turns = _with_last_user_turn(case.messages, text) if is_user_message else case.messages
        return [{"role": "system", "content": system.lstrip("\n")}, *turns] if system.strip() else turns

    def _chat_messages(
        self, chat: list[Message], case: Case, passages: Sequence[Passage] | None
    ) -> list[Message]:
        turns = [{**turn, "content": self._render(turn.get("content"), case, passages)} for turn in chat]
        for at in reversed(range(len(turns))):
            if turns[at]["role"] == "user" and "input" in self._uses_by_message[at]:
                asked = _with_last_user_turn(case.messages, turns[at]["content"])
                return [*turns[:at], *asked, *turns[at + 1 :]]
        return [*turns, *case.messages]

    def _compile(self, content: object) -> set[str]:
        """Compile each text in a message's content, and give the variables that they use."""
        uses: set[str] = set()

        def compile_text(text: str) -> str:
            syntax = self._environment.parse(text)
            uses.update(meta.find_undeclared_variables(syntax))
            self._templates[text] = self._environment.from_string(syntax)
            if "{" not in text:
                self._fixed[text] = self._templates[text].render()
            return text

        try:
            map_texts(content, compile_text)
        except TemplateSyntaxError as error:
            cure = "To keep braces as text, put them between {% raw %} and {% endraw %}."
            raise self._error(f"{error.message}. {cure}", error.lineno) from None
        return uses

    def _render(self, content: object, case: Case, passages: Sequence[Passage] | None) -> Any:
        # Keys in one order, since their order in the file is outside the golden set's version.
        values = {**(case.vars and json.loads(canonical_json(case.vars))), "input": case.question}
        if passages is not None:
            values |= {"context": "\n\n".join(passage.text for passage in passages), "passages": passages}
        try:
            return map_texts(
                content, lambda text: self._fixed.get(text) or self._templates[text].render(values)
            )
        except UndefinedError as error:
            problem = f'{error.message} for the case "{case.id}". Give it under the case\'s `vars`.'
            raise self._error(problem, _template_line(error)) from None
        except Exception as error:  # a template is a program, and can fail in any way
            problem = f'the template fails on the case "{case.id}": {error}. Mend that expression.'
            raise self._error(problem, _template_line(error)) from None

    def _error(self, problem: str, line: int | None) -> InputError:
        # A line of one message is no line of the file.
        return InputError(problem, file=self._name, line=None if self._chat else line)


def _to_json(value: object, indent: int | None = None) -> str:
    """Jinja's own filter escapes for a web page, which a model would read as it stands."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, indent=indent)


def _chat_in(text: str, name: str) -> list[Message] | None:
    """The messages that a prompt file lists. They are parsed before they are filled, so no case can add one."""
    if not ROLE_KEY.search(text):
        return None
    try:
        data = _parsed(text, name)
        listed = data.get("messages") if isinstance(data, dict) else data
        if not isinstance(listed, list):
            return None
        return [_message(item, number, name) for number, item in enumerate(listed, 1)] or None
    except InputError:
        if DATA_SUFFIXES & {suffix.lower() for suffix in PurePath(name).suffixes}:
            raise
        return None


def _parsed(text: str, name: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    try:
        return parse_yaml(text, name).data
    except InputError as error:
        cure = 'In a list of chat messages, template syntax goes inside a quoted text: "{{ input }}".'
        raise InputError(f"{error.problem} {cure}", file=name, line=error.line) from None


def _message(item: Any, number: int, name: str) -> Message:
    role = str(item.get("role")).lower() if isinstance(item, dict) else None
    if role not in ROLES or (item.get("content") is None and not item.get("tool_calls")):
        raise InputError(
            f"message {number} needs a `content`, and a `role` among {', '.join(ROLES)}.", file=name
        )
    content = item.get("content")
    if isinstance(content, dict) or (
        isinstance(content, list) and not all(isinstance(p, dict) for p in content)
    ):
        raise InputError(f"the `content` of message {number} is not a text. Put it in quotes.", file=name)
    is_scalar = content is not None and not isinstance(content, list)
    return {**plain(item), "role": role, "content": as_text(content) if is_scalar else plain(content)}


def _with_context(messages: list[Message], context: str) -> list[Message]:
    if not context:
        return messages
    first, *rest = messages
    if first["role"] in ("system", "developer") and isinstance(first["content"], str):
        return [{**first, "content": first["content"] + context}, *rest]
    return [{"role": "system", "content": context.lstrip("\n")}, *messages]


def _with_last_user_turn(messages: list[Message], content: str | list[Any]) -> list[Message]:
    users = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if not users:
        return [*messages, {"role": "user", "content": content}]
    turn = messages[users[-1]]
    parts = turn["content"] if isinstance(turn.get("content"), list) else []
    if attachments := [part for part in parts if "text" not in part]:
        content = [
            *([{"type": "text", "text": content}] if isinstance(content, str) else content),
            *attachments,
        ]
    return [*messages[: users[-1]], {**turn, "content": content}, *messages[users[-1] + 1 :]]


def _template_line(error: Exception) -> int | None:
    line, frame = None, error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == "<template>":
            line = frame.tb_lineno
        frame = frame.tb_next
    return line
