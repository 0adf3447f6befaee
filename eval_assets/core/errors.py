"""The ways that work can end early, and the exit code of each."""

from enum import IntEnum


class ExitCode(IntEnum):
    """The exit codes of every command."""

    DONE = 0
    BLOCKED = 1
    BAD_INPUT = 2
    REVIEW = 3
    NO_ANSWER = 4


class EvalAssetsError(Exception):
    """A failure whose message is all that the user needs."""

    exit_code = ExitCode.NO_ANSWER


class InputError(EvalAssetsError):
    """Bad usage, configuration or input file. The problem ends with its cure."""

    exit_code = ExitCode.BAD_INPUT

    def __init__(self, problem: str, *, file: str | None = None, line: int | None = None) -> None:
        self.problem, self.file, self.line = problem, file, line
        place = f"{file}, line {line}" if file and line else file
        super().__init__(f"{place}: {problem}" if place else problem)


class MissingKey(InputError):
    """The variable that should hold a model's key is unset or empty."""


class NotFound(InputError):
    """A server does not know a model or an address, which may have been retired."""


class RunStopped(EvalAssetsError):
    """Every further call would fail the same way: a bad key, a spent quota, a dead server."""


class CallFailed(EvalAssetsError):
    """One call gave no answer. Its case ends in error and the run goes on."""


class SelfJudging(InputError):
    """The judge is the model under test."""
