"""The value of each field of a case, the same from every format. A bad one raises ValueError."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eval_assets.checks import parse_check
from eval_assets.conversations.parts import Unreadable
from eval_assets.conversations.reading import ROLES, read_messages, role_of
from eval_assets.conversations.stored import as_stored
from eval_assets.core.case_files import CaseFile
from eval_assets.core.cases import BUCKETS, Bucket, Message
from eval_assets.core.scalars import Cell, as_text, is_blank, json_as_text, kind_of, plain
from eval_assets.files.csv_files import cell_json, cell_json_or_text
from eval_assets.files.names import quoted

_CONVERSATION = re.compile(r"""\s*\[\s*\{.*?["']role["']\s*:""", re.DOTALL)


def parse_field(name: str, parser: Callable[[Any], Any], value: Any) -> Any:
    """Run a parser on a field's value, and name the field in its error."""
    try:
        return parser(value)
    except ValueError as error:
        raise ValueError(f"in `{name}`, {error}") from None


def parse_name(value: Any) -> str:
    """Parse a scalar as its typed text, without outer whitespace."""
    return as_text(value).strip()


def parse_input(value: Any) -> str | list[Message]:
    """Parse text or a list of chat messages."""
    if isinstance(value, Cell) and _CONVERSATION.match(value):
        value = cell_json(value)
    if isinstance(value, Mapping):
        raise ValueError("give text or a list of chat messages, and put named values under `vars`.")
    if not isinstance(value, list | tuple):
        return as_text(value)
    if not value:
        raise ValueError('the conversation is empty. Add a message, or write "" for an empty input.')
    return as_stored([_message(message, number) for number, message in enumerate(value, start=1)])


def parse_expected(value: Any) -> tuple[str, ...]:
    """Parse one accepted answer or a list of them. An object is the JSON that the answer must be."""
    # In a cell, only a JSON list of texts is a list of answers. Any other JSON is the answer itself.
    listed = cell_json_or_text(value)
    if isinstance(listed, list) and all(isinstance(item, str) for item in listed):
        value = listed
    # A blank answer is no answer: every output would contain it.
    return tuple(answer for answer in map(parse_name, items_of(json_as_text(value))) if answer)


def parse_bucket(value: Any) -> Bucket:
    """Parse a bucket's name, in any letter case."""
    for bucket in BUCKETS:
        if bucket == parse_name(value).lower():
            return bucket
    raise ValueError(f"{quoted(as_text(value))} is not a bucket. Use one of {', '.join(BUCKETS)}.")


def parse_tags(value: Any) -> tuple[str, ...]:
    """Parse a list, or comma-separated text, into sorted tags."""
    return tuple(sorted({tag for tag in map(parse_name, _listed(value)) if tag}))


def parse_sources(value: Any) -> tuple[str, ...]:
    """Parse a list, or text split by commas, semicolons or lines, into sorted source names."""
    value = cell_json(value)
    return parse_tags(re.split(r"[,;\n]", value) if isinstance(value, str) else value)


def parse_files(value: Any) -> tuple[CaseFile, ...]:
    """Parse one path or a list of them. A cell may also have a path on each line."""
    listed = cell_json_or_text(value)
    paths = map(parse_name, listed.splitlines() if isinstance(listed, str) else items_of(listed))
    return tuple(CaseFile(path=path, sha256="") for path in paths if path)


def parse_checks(value: Any) -> tuple[dict[str, Any], ...]:
    """Parse one check or a list of them into their stored form."""
    return tuple(parse_check(check).to_json() for check in items_of(cell_json(value)))


def parse_tools(value: Any) -> tuple[dict[str, Any], ...]:
    """Parse expected tool calls, each a name or an object with `name` and `arguments`."""
    return tuple(_tool(tool) for tool in _listed(value) if not is_blank(tool))


def parse_object(value: Any) -> dict[str, Any]:
    """Parse an object, which a cell spells in JSON."""
    members = plain(cell_json(value))
    if not isinstance(members, dict):
        raise ValueError(f'this is {kind_of(members)}. Give an object, such as {{"name": "value"}}.')
    return members


def items_of(value: Any) -> Sequence[Any]:
    """Return a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _listed(value: Any) -> Sequence[Any]:
    value = cell_json(value)
    return value.split(",") if isinstance(value, str) else items_of(value)


def _message(raw: Any, number: int) -> Any:
    """Spell a message's texts as they were typed, so that `content: 1.10` is no number."""
    if not isinstance(raw, Mapping) or not (isinstance(raw.get("role"), str) or role_of(plain(raw))):
        raise ValueError(f'message {number} has no role. Write it as {{"role": "user", "content": "..."}}.')
    message: Message = plain(raw)
    if isinstance(raw.get("role"), str):
        message["role"] = parse_name(raw["role"]).lower()
        if message["role"] not in ROLES:
            cure = "Use system, developer, user, assistant or tool."
            raise ValueError(f"message {number} has the role {quoted(raw['role'])}. {cure}")
    content = raw.get("content")
    if isinstance(content, list | tuple):
        message["content"] = [_content_part(part) for part in content]
    elif content is not None:
        message["content"] = as_text(content)
    try:
        turns = read_messages([message])
    except Unreadable as error:
        raise ValueError(f"message {number}: {error} Write it as an OpenAI chat message.") from None
    if content is None and not any(turn.parts for turn in turns):
        raise ValueError(f"message {number} has no `content`. Add its text.")
    return message


def _content_part(part: Any) -> Any:
    is_text = isinstance(part, Mapping) and "text" in part
    return {**plain(part), "text": as_text(part["text"])} if is_text else plain(part)


def _tool(raw: Any) -> dict[str, Any]:
    if not isinstance(raw, Mapping):
        return {"name": parse_name(raw)}
    if is_blank(raw.get("name")) or set(raw) - {"name", "arguments"}:
        raise ValueError("give each tool as its name, or as an object with only `name` and `arguments`.")
    tool: dict[str, Any] = {"name": parse_name(raw["name"])}
    if (arguments := raw.get("arguments")) is not None:
        # Copied from an API's reply, arguments are JSON inside a text.
        tool["arguments"] = parse_object(Cell(arguments) if isinstance(arguments, str) else arguments)
    return tool
