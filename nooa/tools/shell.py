"""A shell and a file editor for an agent."""

import asyncio
import itertools
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from shlex import quote
from typing import Self

from nooa.agentdoc import hidden
from nooa.common.clipping import Clipped
from nooa.tools import files
from nooa.tools.bash import Bash, StreamDone, StreamEvent
from nooa.tools.files import Match

MAX_OUTPUT_CHARS = 1_000_000
_GREP_LINE = re.compile(r"^(.+?):(\d+):(.*?)\r?$", re.MULTILINE)


class ShellResult(str):
    """A command's output, followed by its exit status when it failed."""

    stdout: str
    stderr: str
    returncode: int
    timed_out: bool
    _cwd: Path

    @classmethod
    def _of(cls, stdout: str, stderr: str, done: StreamDone, cwd: Path) -> Self:
        stdout, stderr = stdout.rstrip("\n"), stderr.rstrip("\n")
        ending = f"[exit status {done.returncode}]" if done.returncode else ""
        if done.timed_out:
            ending = "[timed out: the shell restarts with the same folder and exported variables]"
        result = cls("\n".join(filter(None, [stdout, stderr, ending])))
        result.stdout, result.stderr, result._cwd = stdout, stderr, cwd
        result.returncode, result.timed_out = done.returncode, done.timed_out
        return result

    @property
    def success(self) -> bool:
        return self.returncode == 0

    @cached_property
    def matches(self) -> list[Match]:
        """The lines that `grep -Hn` found, ready for `replace`."""
        found: list[Match] = []
        for path, hits in itertools.groupby(_GREP_LINE.findall(self.stdout), key=lambda hit: hit[0]):
            with suppress(OSError, ValueError):  # not every line with two colons names a file
                if (file := self._cwd / path).is_file():
                    found += files.matching_lines(file, {int(number): text for _, number, text in hits})
        return found


class ShellTools:
    """A bash session that keeps its folder and variables. Relative paths start from its current folder."""

    def __init__(self, cwd: str | PathLike[str] = ".", init_command: str | None = None) -> None:
        self._home = Path(cwd).expanduser().resolve()
        if not self._home.is_dir():
            raise NotADirectoryError(f"The shell cannot start in {self._home}: there is no such folder.")
        self._init_command = init_command
        self._bash: Bash | None = None
        self._turns: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}

    @property
    def cwd(self) -> Path:
        return self._bash.cwd if self._bash and self._bash.cwd.is_dir() else self._home

    async def run(self, command: str, *, stdin: str | None = None, timeout: float = 30.0) -> ShellResult:
        """Run a command. The result is its output, with `.stdout`, `.stderr`, `.returncode` and `.success`."""
        return await self._collect(self.run_stream(command, timeout, stdin=stdin))

    @hidden
    async def run_stream(
        self, command: str, timeout: float = 30.0, *, stdin: str | None = None
    ) -> AsyncGenerator[StreamEvent | StreamDone, None]:
        """Yield a command's output as it comes, then its exit status."""
        async with self._turn():
            bash = self._bash if self._bash and self._bash.alive else await self._restart()
            async with aclosing(bash.run(command, stdin or "", timeout)) as events:
                async for event in events:
                    if isinstance(event, StreamEvent):
                        yield event
        yield event  # after the lock is free, as a reader may stop at the exit status

    async def read(self, path: str | PathLike[str], lines: tuple[int, int] | None = None) -> Match:
        """Read a file, or lines `(first, last)` counted from 1. The result has `.text` and `.numbered`."""
        return await asyncio.to_thread(files.read_lines, self._path(path), lines)

    async def replace(self, target: Match | str | PathLike[str], old_or_new: str, new: str | None = None) -> str:
        """`replace(path, old, new)` for text that occurs once, or `replace(match, new)` for lines from `read`."""
        if isinstance(target, Match) and new is None:
            files.replace_lines(target, old_or_new)
            return f"Replaced lines {target.start}-{target.end}."
        if isinstance(target, Match) or new is None:
            raise TypeError("Call replace(path, old, new) or replace(match, new).")
        files.replace_text(self._path(target), old_or_new, new)
        return f"Edited {target}."

    async def write_file(self, path: str | PathLike[str], content: str) -> str:
        """Create or overwrite a file."""
        files.write(self._path(path), content.encode())
        return f"Wrote {path}."

    @hidden
    async def close(self) -> None:
        """End the shell and its background jobs, once the running command is over."""
        async with self._turn():
            if self._bash:
                self._bash.close()
            self._bash = None

    def __repr__(self) -> str:
        return "ShellTools()"  # a scratch folder's name would make requests differ from run to run

    def _path(self, path: str | PathLike[str]) -> Path:
        return self.cwd / Path(path).expanduser()

    def _turn(self) -> asyncio.Lock:
        # A lock belongs to one event loop, and an agent may be used by one `asyncio.run` after another.
        loop = asyncio.get_running_loop()
        self._turns = {loop: self._turns.get(loop) or asyncio.Lock()}
        return self._turns[loop]

    async def _restart(self) -> Bash:
        bash = Bash(self._home)
        if self._init_command:
            result = await self._collect(bash.run(self._init_command, "", timeout=300))
            if not result.success:
                bash.close()
                raise RuntimeError(f"The shell's init_command failed:\n{result}")
        if self._bash:
            self._bash.close()
            await self._collect(bash.run(f"{self._bash.exports}\ncd -- {quote(str(self.cwd))}", "", timeout=30))
        self._bash = bash
        return bash

    async def _collect(self, events: AsyncGenerator[StreamEvent | StreamDone, None]) -> ShellResult:
        output = {"stdout": Clipped(MAX_OUTPUT_CHARS), "stderr": Clipped(MAX_OUTPUT_CHARS)}
        async for event in events:
            if isinstance(event, StreamEvent):
                output[event.kind].write(event.text)
        assert isinstance(event, StreamDone)
        return ShellResult._of(output["stdout"].finish(), output["stderr"].finish(), event, self.cwd)
