"""One running worker or program on this machine, from its fork until all its processes are gone."""

import asyncio
import contextlib
import os
import signal
import socket
from dataclasses import dataclass

MAX_OUTPUT_BYTES = 16 << 20
KEPT_BYTES = 16 << 10  # of the output's head, and of its tail


class HostLost(Exception):
    """A fork server, or the machine that it ran on, is gone. That is no fault of the candidate's."""


@dataclass(frozen=True)
class Completed:
    status: int  # negative for a signal
    output: str  # standard output and error together, with the middle left out if it is long
    stopped: str | None = None  # the limit that ended it, in words
    timed_out: bool = False

    @property
    def ending(self) -> str:
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Process:
    def __init__(self, lifeline: socket.socket, output: int, folder: str) -> None:
        self.folder = folder
        self.pid: int | None = None
        self.started, self.gone = asyncio.Event(), asyncio.Event()
        self._lifeline, self._output = lifeline, output
        self._reports = self._head = self._tail = b""
        self._printed = 0
        self._stopped: str | None = None
        self._loop = asyncio.get_running_loop()
        os.set_blocking(output, False)
        self._loop.add_reader(output, self._collect)
        self._loop.add_reader(lifeline, self._hear)

    def stop(self, why: str | None = None) -> None:
        self._stopped = self._stopped or why
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    async def finish(self) -> Completed:
        """End it if it still runs, and wait until nothing is left of it."""
        self.stop()
        await self.gone.wait()
        if len(reports := self._reports.split()) < 2:
            raise HostLost("the fork server ended")
        skipped = self._printed - len(self._head) - len(self._tail)
        gap = f"\n[{skipped:,} bytes left out]\n".encode() if skipped else b""
        return Completed(int(reports[1]), (self._head + gap + self._tail).decode(errors="replace"), self._stopped)

    def _hear(self) -> None:
        self.started.set()
        with contextlib.suppress(ConnectionError):
            if report := self._lifeline.recv(64):
                self._reports += report
                self.pid = int(self._reports.split()[0])
                return
        while self._printed <= MAX_OUTPUT_BYTES and self._collect():
            pass
        self._loop.remove_reader(self._lifeline)
        self._loop.remove_reader(self._output)
        self._lifeline.close()
        os.close(self._output)
        self.pid = None
        self.gone.set()

    def _collect(self) -> bool:
        try:
            data = os.read(self._output, 1 << 16)
        except BlockingIOError:
            return False
        room = KEPT_BYTES - len(self._head)
        self._head, self._tail = self._head + data[:room], (self._tail + data[room:])[-KEPT_BYTES:]
        self._printed += len(data)
        if self._printed > MAX_OUTPUT_BYTES:
            self.stop(f"It printed more than {MAX_OUTPUT_BYTES >> 20} MB.")
        if not data or self._printed > MAX_OUTPUT_BYTES:
            self._loop.remove_reader(self._output)
        return bool(data)
