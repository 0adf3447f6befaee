"""A Python function as the target."""

from dataclasses import replace

from eval_assets.answers import Completion
from eval_assets.code.worker import PythonWorker
from eval_assets.code.workspace import Workspace
from eval_assets.config.environment import Secrets
from eval_assets.config.schema import TargetConfig
from eval_assets.errors import CallFailed
from eval_assets.golden.cases import Case
from eval_assets.targets.replies import parse_reply


class PythonTarget:
    def __init__(self, target: TargetConfig, workspace: Workspace, secrets: Secrets | None = None) -> None:
        assert target.python is not None
        secrets = secrets or Secrets()
        self._function = target.python
        self._worker = PythonWorker(
            workspace, concurrency=target.concurrency, timeout=target.timeout, secrets=secrets
        )

    async def complete(self, case: Case) -> Completion:
        reply, seconds = await self._worker.timed_call(self._function, case.input, vars=case.vars, id=case.id)
        try:
            return replace(parse_reply(reply), latency=seconds)
        except ValueError as error:
            raise CallFailed(f"{self._function}: {error}") from error

    async def aclose(self) -> None:
        await self._worker.aclose()
