"""Time limits that leave out the time for which other sandboxes keep a command from the cores.

Otherwise a slow check would pass or fail by how many episodes happen to run beside it.
"""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_TICK_SECONDS = 0.25
_running = 0  # commands and agent programs, in all the sandboxes of this process


@contextmanager
def running() -> Iterator[None]:
    """Count one more command that competes for the cores."""
    global _running
    _running += 1
    try:
        yield
    finally:
        _running -= 1


async def within(seconds: float, wait: Callable[[], Awaitable[T]]) -> T:
    """Wait for a command's answer, or raise TimeoutError. `wait` must be safe to cancel."""
    loop = asyncio.get_running_loop()
    with running():
        while seconds > 0:
            began = loop.time()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds, _TICK_SECONDS)):
                    return await wait()
            seconds -= (loop.time() - began) / _slowdown()
    raise TimeoutError


def _slowdown() -> float:
    """How many times slower a command runs now than it would alone.

    That is at most the number of commands, so that none gains time by threads of its own.
    """
    if sys.platform != "linux":  # the containers' threads are out of sight
        return max(1, _running / (os.cpu_count() or 1))
    runnable = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    others = runnable - 1  # this thread is one
    return max(1, min(_running, others / len(os.sched_getaffinity(0))))
