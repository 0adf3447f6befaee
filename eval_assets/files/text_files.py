"""A user's file as text, and the limits on its size."""

from pathlib import Path

from eval_assets.core.errors import InputError
from eval_assets.core.scalars import MEGABYTE

MAX_FILE_BYTES = 256 * MEGABYTE

# What YAML aliases may add to a file. Each value counts as its text plus a fixed cost.
MAX_ALIAS_BYTES = 64 * MEGABYTE
ALIAS_BYTES_PER_VALUE = 32

# How far down a table its header may stand.
MAX_TITLE_ROWS = 50


def read_text(path: Path, name: str) -> str:
    """The text of a UTF-8 file, with every line ending as \\n. Messages call the file `name`."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("this is not a file. Give the path of a file.", file=name)
        if size > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than {MAX_FILE_BYTES // MEGABYTE} MB. Split it.", file=name)
        text = path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        raise InputError("there is no such file. Create it, or correct the path.", file=name) from None
    except OSError as error:
        problem = f"the file cannot be read ({error.strerror}). Check its path and permissions."
        raise InputError(problem, file=name) from None
    except UnicodeDecodeError as error:
        form = "CSV UTF-8" if path.suffix.lower() in (".csv", ".tsv") else "UTF-8"
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(f"this is not UTF-8 text. Save the file as {form}.", file=name, line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def refuse_fence(text: str, name: str) -> None:
    if text.lstrip().startswith("```"):
        raise InputError("the file is inside a Markdown fence. Remove the ``` lines.", file=name, line=1)
