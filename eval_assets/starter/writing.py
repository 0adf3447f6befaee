"""Writing the starter's files, over nothing of the user's."""

import json
from pathlib import Path

from eval_assets.core.errors import InputError
from eval_assets.project.config import ProjectConfig
from eval_assets.project.locations import CONFIG_FILE

FILES = Path(__file__).parent / "files"
STARTER = (CONFIG_FILE, "starter_agent.py", "golden/starter.jsonl")
SCHEMA_FILE = "evals.schema.json"


def write_starter(root: Path) -> list[str]:
    """Write the starter, and return its files' names. A project that exists only gets the editors' schema."""
    names = [] if (root / CONFIG_FILE).exists() else list(STARTER)
    if taken := [name for name in names if (root / name).exists()]:
        raise InputError("the starter would overwrite this file. Move it away first.", file=taken[0])
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes((FILES / name).read_bytes())
    (root / SCHEMA_FILE).write_text(json.dumps(ProjectConfig.model_json_schema(), indent=1) + "\n")
    return [*names, SCHEMA_FILE]
