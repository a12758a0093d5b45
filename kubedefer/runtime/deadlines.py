"""Time limits that share one timer. No I/O.

`asyncio.timeout` sets and cancels a timer each time, which is a twentieth of a reconcile that writes once.
"""

from __future__ import annotations

import asyncio
import math
from types import TracebackType


class Deadlines:
    """For one event loop at a time. It suits limits that are long, and seldom reached."""

    def __init__(self) -> None:
        self._open: set[Limit] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._next = math.inf

    def _move_to(self, loop: asyncio.AbstractEventLoop) -> None:
        """An earlier loop's timer will never ring, and its tasks will never run."""
        self._open.clear()
        self._loop, self._next, self._timer = loop, math.inf, None

    def _wake_at(self, loop: asyncio.AbstractEventLoop, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._next, self._timer = when, loop.call_at(when, self._ring, loop)

    def _ring(self, loop: asyncio.AbstractEventLoop) -> None:
        now = max(loop.time(), self._next)  # a timer may ring a little early
        self._next, self._timer = math.inf, None
        for limit in [each for each in self._open if each.when <= now]:
            self._open.remove(limit)
            limit.expired = True
            limit.task.cancel()
        if (when := min((each.when for each in self._open), default=math.inf)) < math.inf:
            self._wake_at(loop, when)


class Limit:
    """As `asyncio.timeout_at`, for a plain `with`. `when` is by the loop's clock, and may be infinite."""

    __slots__ = ("_cancels", "_deadlines", "expired", "task", "when")

    def __init__(self, deadlines: Deadlines, when: float) -> None:
        task = asyncio.current_task()
        assert task
        self._deadlines, self.when, self.task, self.expired = deadlines, when, task, False
        self._cancels = task.cancelling()

    def __enter__(self) -> None:
        deadlines, loop = self._deadlines, self.task.get_loop()
        if loop is not deadlines._loop:
            deadlines._move_to(loop)
        deadlines._open.add(self)
        if self.when < deadlines._next:
            deadlines._wake_at(loop, self.when)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if not self.expired:
            self._deadlines._open.discard(self)
        elif self.task.uncancel() <= self._cancels and kind is asyncio.CancelledError:
            raise TimeoutError from error
