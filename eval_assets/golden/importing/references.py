"""The files that an imported file refers to."""

from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.files.json_files import parse_json
from eval_assets.files.names import quoted
from eval_assets.files.text_files import read_text
from eval_assets.files.yaml_files import read_yaml

DATA = (".json", ".yaml", ".yml")
TEXT = (".txt", ".md", ".j2", ".njk", ".jinja", ".html", ".xml", ".csv", ".sql")


def is_reference(value: Any) -> bool:
    """Tell whether promptfoo would take a value from a file or a package."""
    return isinstance(value, str) and value.startswith(("file://", "package:"))


def load(reference: str, folder: Path) -> Any:
    """Read the data or the text that a reference names. Raises ValueError for code and for any other file."""
    if not (name := reference.lower()).endswith(DATA + TEXT):
        raise ValueError(f"{quoted(reference)} is no file of text, JSON or YAML")
    path = named_file(reference, folder)
    try:
        return read_text(path, reference).strip() if name.endswith(TEXT) else read_data(path, reference)
    except InputError as error:
        raise ValueError(str(error)) from None


def read_data(path: Path, name: str) -> Any:
    """Read a file of JSON or YAML. Raises InputError, or ValueError for bad JSON."""
    is_json = name.lower().endswith(".json")
    return parse_json(read_text(path, name)) if is_json else read_yaml(path, name).data


def named_file(reference: str, folder: Path) -> Path:
    """Find the one file that a reference names."""
    first, *others = named_files(reference, folder)
    if others:
        raise ValueError(f"{quoted(reference)} names several files")
    return first


def named_files(reference: str, folder: Path) -> list[Path]:
    """Find the files that a name or a glob matches.

    They must lie inside the folder: someone else's file must not copy any file of this machine into a golden set.
    """
    pattern, folder = Path(reference.removeprefix("file://")), folder.resolve()
    is_inside = pattern.parts and not pattern.is_absolute() and ".." not in pattern.parts
    try:
        found = folder.glob(str(pattern)) if is_inside else []
        files = sorted(file.resolve() for file in found if file.is_file())
    except OSError:  # such as a name that is too long
        files = []
    if not files or not all(file.is_relative_to(folder) for file in files):
        raise ValueError(f"{quoted(reference)} is no file in the imported file's folder or below it")
    return files
