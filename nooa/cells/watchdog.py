"""Stops a cell that runs too long, even one that never awaits.

A cell is known by its globals on a thread's stack, so no other task is ever hit. A thread looks at the stacks
a few times a second. On the main thread a timer of CPU time looks too: a signal also gets into C code that holds the
interpreter's lock, such as a regular expression. That timer is not the one that `signal.alarm` uses.
"""

import asyncio
import math
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from types import FrameType
from typing import Any

from nooa.cells.compiler import Stop

# With no `cell_timeout`, a cell may wait as long as it likes, but compute for only this many seconds.
RUNAWAY_SECONDS = 300.0
_TICK = 0.1
_HAS_SIGNALS = hasattr(signal, "setitimer")


class CellTimeout(Stop):
    """The cell's time is up."""


class _Watch:
    def __init__(self, namespace: dict[str, Any], seconds: float | None) -> None:
        self.namespace, self.seen = namespace, time.monotonic()
        self.deadline = self.seen + (seconds or math.inf)
        self.busy_left = math.inf if seconds else RUNAWAY_SECONDS
        self.over = threading.Event()

    def overdue_at(self, frame: FrameType | None) -> bool:
        """Whether this stack is running the cell, and should not be."""
        while frame and frame.f_globals is not self.namespace:
            frame = frame.f_back
        if frame is None:
            return False
        now = time.monotonic()
        self.busy_left -= min(now - self.seen, _TICK)
        self.seen = now
        return now > self.deadline or self.busy_left < 0

    def patrol(self) -> None:
        while not self.over.wait(_TICK):
            for thread, frame in sys._current_frames().items():
                if self.overdue_at(frame):
                    self._interrupt(thread)

    def _interrupt(self, thread: int) -> None:
        if thread == threading.main_thread().ident and self in _signalled:
            signal.pthread_kill(thread, signal.SIGVTALRM)  # which also ends a sleep
        else:
            import ctypes

            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(CellTimeout))


_signalled: list[_Watch] = []


def _on_signal(number: int, frame: FrameType | None) -> None:
    if any(watch.overdue_at(frame) for watch in _signalled):
        raise CellTimeout


@contextmanager
def _signals_for(watch: _Watch) -> Iterator[None]:
    if not _HAS_SIGNALS or threading.current_thread() is not threading.main_thread():
        yield
        return
    if not _signalled:
        # The handler stays: a signal that is still on its way would otherwise end the process.
        signal.signal(signal.SIGVTALRM, _on_signal)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
    _signalled.append(watch)
    try:
        yield
    finally:
        _signalled.remove(watch)
        if not _signalled:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@asynccontextmanager
async def time_limit(namespace: dict[str, Any], seconds: float | None) -> AsyncIterator[None]:
    """Raises CellTimeout in, or out of, the code that runs in `namespace`."""
    watch = _Watch(namespace, seconds)
    threading.Thread(target=watch.patrol, name="nooa cell watchdog", daemon=True).start()
    try:
        with _signals_for(watch):
            async with asyncio.timeout(seconds) as waiting:
                yield
    except TimeoutError:
        if waiting.expired():
            raise CellTimeout from None
        raise
    finally:
        watch.over.set()
