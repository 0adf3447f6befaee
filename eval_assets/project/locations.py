"""Finding the project and its store."""

import os
from pathlib import Path

from eval_assets.core.errors import InputError

CONFIG_FILE = "evals.yaml"
STORE_FOLDER = ".evals"


def starting_folder() -> Path:
    """Give the folder in which the search for evals.yaml starts."""
    return Path(os.environ.get("EVAL_ASSETS_PROJECT") or Path.cwd()).resolve()


def find_root(start: Path | None = None) -> Path:
    """Find the nearest folder with an evals.yaml, from `start` or else from here upwards."""
    start = start or starting_folder()
    if root := _nearest_with(CONFIG_FILE, start=start):
        return root
    raise InputError(f"No {CONFIG_FILE} in {start} or above it. `eval-assets init` writes one.")


def store_path(root: Path) -> Path:
    """Locate the store of the project in `root`. A relative EVAL_ASSETS_STORE starts there."""
    return (root / Path(os.environ.get("EVAL_ASSETS_STORE") or STORE_FOLDER).expanduser()).resolve()


def find_store() -> Path:
    """Locate the store, for commands that need no project."""
    if os.environ.get("EVAL_ASSETS_STORE"):
        return store_path(_nearest_with(CONFIG_FILE) or starting_folder())
    return store_path(_nearest_with(CONFIG_FILE, STORE_FOLDER) or find_root())


def _nearest_with(*names: str, start: Path | None = None) -> Path | None:
    start = start or starting_folder()
    for folder in (start, *start.parents):
        if any((folder / name).exists() for name in names):
            return folder
        if (folder / ".git").exists():
            break  # a project above this repository is another project
    return None
