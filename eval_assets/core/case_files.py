"""A file that a case names, and the parts of a chat message that carry files."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from typing_extensions import TypedDict

from eval_assets.core.errors import CallFailed

Part = dict[str, Any]

PDF = "application/pdf"
# Browsers run no script in any of these.
PICTURES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
# The other parts that have no text. Any that is not listed may be a file, so it is never dropped.
NOT_FILES = ("tool_use", "tool_result", "thinking", "redacted_thinking", "reasoning", "refusal")
ENCODED_FILE = re.compile(r"(data:[^,]{0,200};base64,)?([A-Za-z0-9+/_-]{4096,}+={0,2})")


class CaseFile(TypedDict):
    """A case's reference to a file."""

    path: str  # from the folder of the file that holds the case
    sha256: str  # of its bytes; empty until the file has been found


def name_of(file: CaseFile) -> str:
    """Give a file's name, without its folders."""
    return PurePath(file["path"]).name


def model_type(name: str) -> str | None:
    """Give the media type of a picture or a PDF, and None for any other file."""
    return {**PICTURES, ".pdf": PDF}.get(PurePath(name).suffix.lower())


def contents_of(files: Sequence[CaseFile]) -> list[Any]:
    """Give what files add to the hash of a question. That is nothing where there are none."""
    return [{"files": [file["sha256"] for file in files]}] if files else []


def in_key(files: Sequence[CaseFile]) -> list[Any]:
    """Give what files add to the key of a call, whose receiver learns their names too."""
    return [{"files": [[name_of(file), file["sha256"]] for file in files]}] if files else []


def data_url(media_type: str, content: bytes) -> str:
    """Write a file as a `data:` URL."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def without_bytes(text: str) -> str:
    """Put a hash in place of a text that is a file in base64. What is left still reads as base64."""
    if not (found := ENCODED_FILE.fullmatch(text)):
        return text
    return f"{found[1] or ''}sha256/{hashlib.sha256(found[2].encode()).hexdigest()}="


def as_part(name: str, content: bytes) -> Part:
    """Write a picture or a PDF as a part of a chat message, or raise CallFailed."""
    if (media_type := model_type(name)) is None:
        kinds = ", ".join([*PICTURES, ".pdf"])
        raise CallFailed(f"A model cannot take the file {name}. It takes only {kinds}.")
    if media_type == PDF:
        return {"type": "file", "file": {"filename": name, "file_data": data_url(PDF, content)}}
    return {"type": "image_url", "image_url": {"url": data_url(media_type, content)}}


def inline_files(messages: Iterable[dict[str, Any]]) -> list[Part]:
    """List the parts of a conversation that hold or point to a file."""
    contents = (message.get("content") for message in messages)
    parts = (part for content in contents if isinstance(content, list) for part in content)
    return [part for part in parts if "text" not in part and part.get("type") not in NOT_FILES]


def with_parts(messages: list[dict[str, Any]], parts: Sequence[Part]) -> list[dict[str, Any]]:
    """Add parts to the user's last message."""
    if not parts:
        return messages
    users = [place for place, message in enumerate(messages) if message["role"] == "user"]
    if not users:
        return [*messages, {"role": "user", "content": [*parts]}]
    place = users[-1]
    content = messages[place].get("content") or []
    own = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*messages[:place], {**messages[place], "content": [*own, *parts]}, *messages[place + 1 :]]
