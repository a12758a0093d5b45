"""From the lines of a watch to its events."""

from __future__ import annotations

import asyncio
import math
import re
from collections.abc import AsyncGenerator, AsyncIterator

import msgspec

from kubedefer.runtime import wire
from kubedefer.runtime.errors import DecodeError, error_from
from kubedefer.runtime.scope import Head

GATHER_SECONDS = 0.025
BACKLOG_BYTES = 100_000  # a little less than aiohttp holds for a reader that pauses
_OPENING = re.compile(rb'\{"type":"(ADDED|MODIFIED|DELETED)","object":')


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


async def gathered(batches: AsyncIterator[list[bytes]]) -> AsyncGenerator[list[bytes], None]:
    """Lets a steady trickle gather between reads, since events cost less together than one by one.

    An event after a quiet spell is not held back, and neither is a backlog.
    """
    clock, ready = asyncio.get_running_loop().time, -math.inf
    async for lines in batches:
        is_trickle = clock() - ready < GATHER_SECONDS and sum(map(len, lines)) < BACKLOG_BYTES
        yield lines
        if is_trickle:
            await asyncio.sleep(GATHER_SECONDS)
        ready = clock()


def read_event(line: bytes) -> tuple[str, bytes, Head]:
    """An event's type, its object and that one's head. A line of the usual form is scanned only once."""
    if opening := _OPENING.match(line):
        raw = line[opening.end() : -1]
        try:
            return opening[1].decode(), raw, wire.parse(Head, raw)
        except DecodeError:
            pass
    event = wire.parse(_Event, line)
    raw = bytes(event.object)
    if event.type == "ERROR":
        raise error_from(0, raw)
    return event.type, raw, wire.parse(Head, raw)
