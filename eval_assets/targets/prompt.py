"""From a prompt template and a case to the messages that a model receives."""

import json
from collections.abc import Sequence

from jinja2 import StrictUndefined, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from eval_assets.core.answers import Passage
from eval_assets.core.cases import Case, Message
from eval_assets.core.errors import InputError
from eval_assets.core.hashing import canonical_json

CONTEXT_NAMES = {"context", "passages"}


class Prompt:
    """A Jinja template, rendered in a sandbox."""

    def __init__(self, template: str | None, name: str = "the prompt") -> None:
        self._name = name
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
        try:
            syntax = environment.parse(template or "")
            self._uses = meta.find_undeclared_variables(syntax)
            self._template = environment.from_string(syntax)
        except TemplateSyntaxError as error:
            cure = "To keep braces as text, put them between {% raw %} and {% endraw %}."
            raise InputError(f"{error.message}. {cure}", file=name, line=error.lineno) from None

    def messages(self, case: Case, passages: Sequence[Passage] | None) -> list[Message]:
        """Write the messages for a case. `passages` is None where the target has no retrieval."""
        text = self._render(case, passages)
        is_user_message = "input" in self._uses
        system = "" if is_user_message else text
        if passages and not CONTEXT_NAMES & self._uses:
            system += "\n\nContext:\n" + "\n\n".join(f"[{p.source}]\n{p.text}" for p in passages)
        turns = _with_last_user_turn(case.messages, text) if is_user_message else case.messages
        return [{"role": "system", "content": system.lstrip("\n")}, *turns] if system.strip() else turns

    def _render(self, case: Case, passages: Sequence[Passage] | None) -> str:
        # Keys in one order, since their order in the file is outside the golden set's version.
        values = {**json.loads(canonical_json(case.vars)), "input": case.question}
        if passages is not None:
            values |= {"context": "\n\n".join(passage.text for passage in passages), "passages": passages}
        try:
            return self._template.render(values)
        except UndefinedError as error:
            problem = f'{error.message} for the case "{case.id}". Give it under the case\'s `vars`.'
            raise InputError(problem, file=self._name, line=_template_line(error)) from None
        except Exception as error:  # a template is a program, and can fail in any way
            problem = f'the template fails on the case "{case.id}": {error}. Mend that expression.'
            raise InputError(problem, file=self._name, line=_template_line(error)) from None


def _with_last_user_turn(messages: list[Message], text: str) -> list[Message]:
    users = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if not users:
        return [*messages, {"role": "user", "content": text}]
    turn = messages[users[-1]]
    parts = turn["content"] if isinstance(turn.get("content"), list) else []
    attachments = [part for part in parts if "text" not in part]
    content = [{"type": "text", "text": text}, *attachments] if attachments else text
    return [*messages[: users[-1]], {**turn, "content": content}, *messages[users[-1] + 1 :]]


def _template_line(error: Exception) -> int | None:
    line, frame = None, error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == "<template>":
            line = frame.tb_lineno
        frame = frame.tb_next
    return line
