"""Lets any coding agent propose the edits, in a scratch folder that holds the source and a few search traces."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import signal
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from nooa.redact import redact
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.operators.base import Situation
from nooa_opt.operators.history import lessons
from nooa_opt.operators.kinds import choose_kind
from nooa_opt.operators.reflector import render
from nooa_opt.operators.traces import cut, quoted_traces
from nooa_opt.records import Proposal, Rejection
from nooa_opt.rewrite.blocks import with_line_ends_of

TASK, REASON, TRACES = "TASK.md", "REASON.md", "traces"
SECONDS = 1800.0
TRACE_ROOM = 400_000  # it reads what it needs, so the traces are hardly cut
_NOT_RUNNABLE = (126, 127)  # the shell's statuses
# Its input is a pipe that only this process holds open, so the command's group ends with the run, even after `kill -9`.
_TETHERED = f'exec 3<&0; (read _ <&3; kill -9 0) & exec sh -c "$1" <{TASK} 3<&-'
_WORD = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|<>()'"]+""")


class Command:
    """The command line is the user's own, and no text from a task or a model is ever put into it."""

    name = "command"

    def __init__(self, line: str, agent: str, seconds: float | None = None) -> None:
        self.agent, self.seconds = Path(agent), min(seconds or SECONDS, SECONDS)
        self.line = _WORD.sub(lambda word: self._located(word[0]), line)
        program = re.match(r"\s*([\w./-]*)(?:\s|$)", self.line)
        if program and program[1] not in ("cd", "exec", "export", "exit", ".") and not shutil.which(program[1]):
            raise BadInput(f"--reflector-command: there is no program {program[1]!r} to run.")

    def _located(self, word: str) -> str:
        """The command runs in another folder, so a file that it names needs its path. The agent means its copy."""
        path = Path(word.strip("'\""))
        if word in (TASK, REASON, self.agent.name) or not os.path.isfile(path):  # noqa: PTH113, as a word may be long
            return word
        return shlex.quote(self.agent.name if path.samefile(self.agent) else str(path.absolute()))

    def applies(self, situation: Situation) -> bool:
        return bool(situation.failures)

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        parent, shown = situation.parent, frozenset(rollout.task for rollout in situation.failures)
        with TemporaryDirectory(prefix="nooa-opt-edit-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            self._lay_out(folder, situation)
            try:
                output = await self._run(folder)
                source = (folder / self.agent.name).read_bytes().decode()
            except (OSError, UnicodeDecodeError) as error:
                return Rejection(self.name, parent.id, f"--reflector-command failed: {error}", shown=shown)
            written = folder / REASON
            reason = redact(written.read_text("utf-8", "replace")) if written.is_file() else output
        if source == parent.source:
            return Rejection(
                self.name, parent.id, f"--reflector-command left {self.agent.name} as it was.", shown=shown
            )
        source = with_line_ends_of(parent.source, source)
        return Proposal(source, cut(reason.strip(), 1000) or "The command gave no reason.", (parent.id,), shown)

    def _lay_out(self, folder: Path, situation: Situation) -> None:
        source = situation.parent.source
        fields = {"file": self.agent.name, "kind": choose_kind(situation), "lessons": lessons(situation)}
        files = {self.agent.name: source, TASK: render(self.name, situation, **fields)}
        for number, trace in enumerate(quoted_traces(situation, source, situation.failures, TRACE_ROOM), 1):
            files[f"{TRACES}/{number}.txt"] = trace
        (folder / TRACES).mkdir()
        for name, text in files.items():
            (folder / name).write_bytes(text.encode(errors="backslashreplace"))

    async def _run(self, folder: Path) -> str:
        """What the command printed. Its output goes to files, as a child left running would hold a pipe open."""
        far, near = os.pipe()
        with os.fdopen(far) as tether, os.fdopen(near, "w"), TemporaryFile() as out, TemporaryFile() as errors:
            shell = ("/bin/sh", "-c", _TETHERED, "sh", self.line)
            process = await asyncio.create_subprocess_exec(
                *shell, cwd=folder, stdin=tether, stdout=out, stderr=errors, start_new_session=True
            )
            try:
                status = await asyncio.wait_for(process.wait(), self.seconds)
            except TimeoutError:
                raise TimeoutError(f"it ran for more than {self.seconds:g} s.") from None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
            printed = errors if status and errors.tell() else out
            printed.seek(max(0, printed.tell() - 1000))
            text = redact(printed.read().decode(errors="replace").strip())
        if status in _NOT_RUNNABLE:
            raise RunStopped(f"--reflector-command could not be run: {text}")
        if status:
            raise ChildProcessError(f"it exited with status {status}. {text}".strip())
        return text
