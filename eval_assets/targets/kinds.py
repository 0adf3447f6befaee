"""What a run asks of any target, and the kinds of target that are a service."""

from typing import Any, Protocol

from eval_assets.core.answers import Completion
from eval_assets.core.cases import Case
from eval_assets.core.settings import TargetConfig
from eval_assets.targets.http import HttpTarget


class Target(Protocol):
    """An application that answers whole cases. It connects at its first call."""

    async def complete(self, case: Case) -> Completion:
        """Answer, without a look at `expected`. CallFailed puts one case in error, and RunStopped ends the run."""

    async def aclose(self) -> None:
        """Close the connections, and end the processes."""


class Service(Target, Protocol):
    """A target that runs elsewhere, and so can change unseen. Its answers are reused only under a `version`."""

    def __init__(self, target: TargetConfig) -> None: ...

    @staticmethod
    def identity(target: TargetConfig) -> dict[str, Any]:
        """Describe all that shapes its answers, with its address as "endpoint", and nothing secret."""


SERVICES: dict[str, type[Service]] = {"http": HttpTarget}  # by the key that names the kind in evals.yaml
