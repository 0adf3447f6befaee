"""A `python` or `command` target in one version of a project."""

import asyncio

from eval_assets.answers import Completion
from eval_assets.code.setup import run_setup
from eval_assets.code.watching import VersionedCode, Watch
from eval_assets.code.workspace import Workspace
from eval_assets.config.environment import Secrets
from eval_assets.config.schema import TargetConfig
from eval_assets.golden.cases import Case
from eval_assets.targets.command import CommandTarget
from eval_assets.targets.python import PythonTarget


class CodeTarget:
    """Runs `setup` before the first case, and gives no answer that came from other files than `code` names."""

    def __init__(
        self,
        target: TargetConfig,
        workspace: Workspace,
        secrets: Secrets | None = None,
        code: VersionedCode | None = None,
    ) -> None:
        self._setup, self._workspace, self._secrets = target.setup, workspace, secrets
        self._target = (PythonTarget if target.python else CommandTarget)(target, workspace, secrets)
        self._watch = Watch(workspace, code) if code and workspace.origin is None else None
        self._ready: asyncio.Task[None] | None = None

    async def complete(self, case: Case) -> Completion:
        self._ready = self._ready or asyncio.create_task(self._set_up())
        await asyncio.shield(self._ready)
        completion = await self._target.complete(case)
        if self._watch:
            await self._watch.confirm()
        return completion

    async def aclose(self) -> None:
        if self._ready:
            self._ready.cancel()
            await asyncio.gather(self._ready, return_exceptions=True)
        await self._target.aclose()

    async def _set_up(self) -> None:
        await run_setup(self._workspace, self._setup, self._secrets)
        if self._watch and self._setup:
            await asyncio.to_thread(self._watch.after_setup)
