"""A `python` or `command` target in one version of a project."""

from eval_assets.answers import Completion
from eval_assets.code.setup import Setup
from eval_assets.code.workspace import Workspace
from eval_assets.config.environment import Secrets
from eval_assets.config.schema import TargetConfig
from eval_assets.golden.cases import Case
from eval_assets.targets.command import CommandTarget
from eval_assets.targets.python import PythonTarget


class CodeTarget:
    """Runs `setup` before the first case."""

    def __init__(self, target: TargetConfig, workspace: Workspace, secrets: Secrets | None = None) -> None:
        self._setup = Setup(workspace, target.setup, secrets or Secrets())
        self._target = (PythonTarget if target.python else CommandTarget)(target, workspace, secrets)

    async def complete(self, case: Case) -> Completion:
        await self._setup.done()
        return await self._target.complete(case)

    async def aclose(self) -> None:
        await self._setup.aclose()
        await self._target.aclose()
