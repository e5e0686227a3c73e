"""One long-lived bash process that outlasts bad commands."""

import asyncio
import codecs
import os
import signal
import subprocess
import time
import weakref
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from typing import Literal

_PIPE_BYTES = 1 << 20  # the most that a pipe can hold, so one read empties it
_EXIT_POLL_SECONDS = 0.1
_REPORT = r"""{ builtin printf '%s\0%s\0' "$?" "${PWD-}"; builtin export -p; builtin printf '\0'; }"""
TIMED_OUT = 124


@dataclass(frozen=True)
class StreamEvent:
    kind: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True)
class StreamDone:
    returncode: int
    timed_out: bool = False
    kind: Literal["done"] = "done"


class Bash:
    """Commands and their input travel in files and their status in a pipe of its own.

    So nothing that a command holds, reads or prints can be mistaken for the protocol.
    """

    def __init__(self, cwd: Path) -> None:
        self.cwd = cwd
        self.exports = ""
        readers, writers = zip(*(os.pipe() for _ in range(3)), strict=True)
        self._readers: tuple[int, ...] = readers
        self._writers: tuple[int, ...] = writers
        try:
            self._process = subprocess.Popen(
                ["bash", "--noprofile", "--norc"],
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=writers,
                start_new_session=True,
                bufsize=0,
            )
        except OSError:
            _close(readers + writers)
            raise
        for reader in readers:
            os.set_blocking(reader, False)
        self.close = weakref.finalize(self, _stop, self._process, readers + writers)

    @property
    def alive(self) -> bool:
        return self.close.alive and self._process.poll() is None

    async def run(self, command: str, stdin: str, timeout: float) -> AsyncGenerator[StreamEvent | StreamDone, None]:
        """Yield output as it comes. Unless the command ends by itself, the shell is killed along with it."""
        deadline, status, finished = time.monotonic() + timeout, b"", False
        decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]
        with TemporaryDirectory(prefix="nooa-shell-") as folder:
            try:
                self._start(Path(folder), command, stdin)
                while not finished and self.alive and time.monotonic() < deadline:
                    await _readable(self._readers, min(_EXIT_POLL_SECONDS, deadline - time.monotonic()))
                    status += self._read(2)
                    finished = status.count(b"\0") == 3
                    for event in self._output(decoders):
                        yield event
                for event in self._output(decoders):
                    yield event
                exit_code = self._process.poll()
            finally:
                if not finished:
                    self.close()
        if finished:
            code, cwd, self.exports, _ = os.fsdecode(status).split("\0")
            self.cwd = Path(cwd)
            yield StreamDone(int(code))
        else:
            yield StreamDone(TIMED_OUT, timed_out=True) if exit_code is None else StreamDone(exit_code)

    def _start(self, folder: Path, command: str, stdin: str) -> None:
        (folder / "command").write_text(command, encoding="utf-8")
        (folder / "stdin").write_text(stdin, encoding="utf-8")
        out, err, status = self._writers
        place = quote(str(folder))
        streams = f"<{place}/stdin >&{out} 2>&{err} {out}>&- {err}>&- {status}>&-"
        self._send(f'builtin eval "$(<{place}/command)" {streams}\n{_REPORT} >&{status}')

    def _send(self, script: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # a dead shell is noticed by its exit status
            self._process.stdin.write(os.fsencode(script + "\n"))

    def _read(self, pipe: int) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._readers[pipe], _PIPE_BYTES) if self.close.alive else b""
        return b""

    def _output(self, decoders: Sequence[codecs.IncrementalDecoder]) -> Iterator[StreamEvent]:
        if text := decoders[0].decode(self._read(0)):
            yield StreamEvent("stdout", text)
        if text := decoders[1].decode(self._read(1)):
            yield StreamEvent("stderr", text)


async def _readable(pipes: tuple[int, ...], timeout: float) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    timer = loop.call_later(timeout, ready.set)
    for pipe in pipes:
        loop.add_reader(pipe, ready.set)
    try:
        await ready.wait()
    finally:
        timer.cancel()
        for pipe in pipes:
            loop.remove_reader(pipe)


def _stop(process: subprocess.Popen[bytes], pipes: Iterable[int]) -> None:
    with suppress(ProcessLookupError, PermissionError):  # the group has ended already
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    _close(pipes)


def _close(pipes: Iterable[int]) -> None:
    for pipe in pipes:
        os.close(pipe)
