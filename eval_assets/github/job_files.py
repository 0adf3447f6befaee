"""What a job leaves on its runner: the summary, and a note of the status that it has left pending."""

import json
import os
import tempfile
from pathlib import Path

from eval_assets.github.posting import Posting


def summarize(markdown: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8") as summary:
            summary.write(markdown)


def note_pending(posting: Posting | None) -> None:
    if posting:
        _note().write_text(json.dumps(vars(posting)))
    else:
        _note().unlink(missing_ok=True)


def left_pending() -> Posting | None:
    return Posting(**json.loads(_note().read_bytes())) if _note().exists() else None


def _note() -> Path:
    job = "-".join(os.environ.get(name, "") for name in ("GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT"))
    return Path(os.environ.get("RUNNER_TEMP") or tempfile.gettempdir()) / f"eval-assets-pending-{job}.json"
