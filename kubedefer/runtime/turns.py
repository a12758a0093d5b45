"""Lets only a few costly requests be under way at once. No I/O."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

LONGEST_TURN_SECONDS = 3
"""A request that takes longer goes on out of turn, so that a kind whose server hangs holds up no other."""


class Turns:
    """First come, first served."""

    def __init__(self, at_once: int) -> None:
        self._free = asyncio.Semaphore(at_once)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        await self._free.acquire()
        held = True

        def give_up() -> None:
            nonlocal held
            if held:
                held = False
                self._free.release()

        timer = asyncio.get_running_loop().call_later(LONGEST_TURN_SECONDS, give_up)
        try:
            yield
        finally:
            timer.cancel()
            give_up()
