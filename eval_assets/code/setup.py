"""A target's `setup` command."""

from eval_assets.code.launch import command_for
from eval_assets.code.processes import Process
from eval_assets.code.workspace import Workspace
from eval_assets.config.environment import Secrets
from eval_assets.errors import RunStopped

SETUP_TIMEOUT = 30 * 60


async def run_setup(
    workspace: Workspace, setup: list[str] | str | None, secrets: Secrets | None = None
) -> None:
    if not setup:
        return
    command = command_for(workspace, ["/bin/sh", "-e", "-c", setup] if isinstance(setup, str) else setup)
    try:
        process = await Process.start(workspace, command)
    except OSError as error:
        raise RunStopped(f"`setup` could not start {command[0]!r}: {error.strerror}.") from error
    in_time = await process.finish(SETUP_TIMEOUT)
    if not in_time or process.exit_code:
        fault = f"ended with {process.ending()}" if in_time else f"took over {SETUP_TIMEOUT // 60} minutes"
        raise RunStopped(f"`setup` {fault}.{process.last_words(secrets or Secrets())}")
