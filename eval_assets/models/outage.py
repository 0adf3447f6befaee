"""Telling a server that is down from one that is slow, unlucky or upset by a few cases."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from eval_assets.models.faults import PassingFault, RateLimited, Unreachable

DOWN_SECONDS = 5.0
DOWN_CALLS = 8
RATE_LIMITED_SECONDS = 120.0  # limits are mostly per minute


class OutageWatch:
    """Follows the attempts that began after the server's last answer."""

    def __init__(self) -> None:
        self.answers = 0
        self._attempts = 0
        self._in_flight: dict[int, None] = {}  # oldest first
        self._reset()

    def _reset(self) -> None:
        self._attempts_at_answer = self._attempts
        self._failing_since: float | None = None
        self._rate_limited: bool = False
        self._failed_calls: dict[object, int] = {}  # the number of each call's first failed attempt

    @contextmanager
    def attempt(self, call: object) -> Iterator[None]:
        self._attempts += 1
        number = self._attempts
        self._in_flight[number] = None
        try:
            yield
        except PassingFault as fault:
            if number > self._attempts_at_answer:
                self._failing_since = self._failing_since or time.monotonic()
                self._rate_limited |= isinstance(fault, RateLimited)
                self._failed_calls.setdefault(call, number)
            raise
        else:
            self.answers += 1
            self._reset()
        finally:
            del self._in_flight[number]

    def looks_down(self, fault: PassingFault) -> bool:
        # A server that limits the rate is there, so it gets longer whatever else it says.
        limited = self._rate_limited and not isinstance(fault, Unreachable)
        patience = RATE_LIMITED_SECONDS if limited else DOWN_SECONDS
        if self._failing_since is None or time.monotonic() - self._failing_since < patience:
            return False
        # Faults come back sooner than answers: they count only once every earlier attempt has ended.
        oldest = next(iter(self._in_flight), self._attempts + 1)
        failed = sum(number < oldest for number in self._failed_calls.values())
        return failed >= (1 if isinstance(fault, Unreachable) else DOWN_CALLS)
