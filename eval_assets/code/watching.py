"""Making sure that answers come from the files that they are filed under."""

import asyncio
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from eval_assets.code.history import InputHistory
from eval_assets.code.listing import stamp, tracked_names
from eval_assets.code.versions import CodeInputs
from eval_assets.code.workspace import Workspace
from eval_assets.errors import RunStopped
from eval_assets.reports.figures import some_of


@dataclass(frozen=True)
class VersionedCode:
    """A code target's inputs as they were when its version was taken."""

    inputs: CodeInputs
    history: InputHistory
    read_again: Callable[[], CodeInputs]


class Watch:
    """Watches the working tree, which its user may edit or switch to another branch while a run goes on."""

    def __init__(self, workspace: Workspace, code: VersionedCode) -> None:
        self._repository, self._code, self._now = workspace.repository, code, code.inputs
        self._version, self._is_spoiled = code.history.version_of(code.inputs), False
        self._tracked = tracked_names(self._repository)
        self._looking, self._looked, self._rest = asyncio.Lock(), 0.0, 0.0

    def after_setup(self) -> None:
        """Take the files that `setup` has made as part of the same version."""
        before, self._now = self._now, self._code.read_again()
        edited = {name for name, _ in before.files.items() ^ self._now.files.items()}
        self._stop_for(edited & (before.fixed | self._now.fixed) & tracked_names(self._repository))
        if self._now.digest != before.digest:
            self._code.history.file_under(self._now, self._version)

    async def confirm(self) -> None:
        """Raise RunStopped unless the files are still as they were. Answers that come together share a look."""
        asked = time.monotonic()
        async with self._looking:
            if self._looked < asked:
                await asyncio.sleep(self._rest)
                started = time.monotonic()
                await asyncio.to_thread(self._look)
                self._looked, self._rest = started, time.monotonic() - started

    def _look(self) -> None:
        now = self._now
        changed = {name for name, was in now.stamps.items() if stamp(self._repository / name) != was}
        self._stop_for(
            (changed & now.fixed) | (tracked_names(self._repository) - self._tracked - now.files.keys())
        )
        if changed and not self._is_spoiled:
            # Most likely the target's own log or cache. The run stands, but no later one may build on it.
            self._is_spoiled = True
            for inputs in (self._code.inputs, now):
                self._code.history.file_under(inputs, uuid.uuid4().hex[:16])

    def _stop_for(self, changed: set[str]) -> None:
        if changed:
            raise RunStopped(
                f"{some_of(sorted(changed))} changed while the run was going, so later answers were not kept. "
                "Run again. If the target itself writes there, take the file out of git and `depends_on`."
            )
