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
    def __init__(self, seconds: float | None) -> None:
        self.seen = time.monotonic()
        self.deadline = self.seen + (seconds or math.inf)
        self.busy_left = math.inf if seconds else RUNAWAY_SECONDS

    def overdue(self) -> bool:
        """Asked whenever the cell is seen running."""
        now = time.monotonic()
        self.busy_left -= min(now - self.seen, _TICK)
        self.seen = now
        return now > self.deadline or self.busy_left < 0


class _WatchdogThread:
    """One thread for all the cells that are running. With one each, their cost would grow as their number squared."""

    def __init__(self) -> None:
        self._watches: dict[int, _Watch] = {}  # by the id of the cell's globals
        self._lock, self._idle = threading.Lock(), threading.Event()
        self._on_main_thread = 0

    @contextmanager
    def watching(self, namespace: dict[str, Any], seconds: float | None) -> Iterator[None]:
        with self._lock:
            if not self._watches:
                self._idle = threading.Event()
                threading.Thread(target=self._walk, args=[self._idle], name="nooa cell watchdog", daemon=True).start()
            self._watches[id(namespace)] = _Watch(seconds)
        try:
            with self._signals():
                yield
        finally:
            with self._lock:
                del self._watches[id(namespace)]
                if not self._watches:
                    self._idle.set()

    @contextmanager
    def _signals(self) -> Iterator[None]:
        if not _HAS_SIGNALS or threading.current_thread() is not threading.main_thread():
            yield
            return
        if not self._on_main_thread:
            # The handler stays: a signal that is still on its way would otherwise end the process.
            signal.signal(signal.SIGVTALRM, self._on_signal)
            signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
        self._on_main_thread += 1
        try:
            yield
        finally:
            self._on_main_thread -= 1
            if not self._on_main_thread:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _overdue_at(self, frame: FrameType | None) -> bool:
        """Whether this stack is running a cell, and should not be."""
        while frame:
            if (watch := self._watches.get(id(frame.f_globals))) and watch.overdue():
                return True
            frame = frame.f_back
        return False

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._overdue_at(frame):
            raise CellTimeout

    def _walk(self, idle: threading.Event) -> None:
        while not idle.wait(_TICK):
            for thread, frame in sys._current_frames().items():
                if self._overdue_at(frame):
                    self._interrupt(thread)

    def _interrupt(self, thread: int) -> None:
        if thread == threading.main_thread().ident and self._on_main_thread:
            signal.pthread_kill(thread, signal.SIGVTALRM)  # which also ends a sleep
        else:
            import ctypes

            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(CellTimeout))


_patrol = _WatchdogThread()


@asynccontextmanager
async def time_limit(namespace: dict[str, Any], seconds: float | None) -> AsyncIterator[None]:
    """Raises CellTimeout in, or out of, the code that runs in `namespace`."""
    try:
        with _patrol.watching(namespace, seconds):
            async with asyncio.timeout(seconds) as waiting:
                yield
    except TimeoutError:
        if waiting.expired():
            raise CellTimeout from None
        raise
