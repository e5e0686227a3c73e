"""Lets any coding agent propose the edits, in a scratch folder that holds all that the reflector could see."""

import asyncio
import base64
import contextlib
import mimetypes
import os
import re
import shlex
import shutil
import signal
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from nooa.common.redact import redact
from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.escaping import as_csv
from nooa_opt.operators.base import Situation
from nooa_opt.operators.material import labelled, results
from nooa_opt.operators.recipes.data import with_named_data
from nooa_opt.operators.reflector import render
from nooa_opt.operators.traces import compact, cut, images_in, quoted
from nooa_opt.records import Proposal, Rejection, Rollout
from nooa_opt.rewrite.edits.blocks import with_line_ends_of
from nooa_opt.rewrite.trees.project import Project, entry_path
from nooa_opt.tree import ENTRY, Tree, is_plain_path

TASK, REASON, TRACES = "TASK.md", "REASON.md", "traces"
PROJECT = "project"
SECONDS = 1800.0
MOST_TRACES = 2000  # the latest candidates', so that laying the folder out stays quick
TRACE_ROOM = 100_000  # it reads what it needs, so the traces are hardly cut
_NOT_RUNNABLE = (126, 127)  # the shell's statuses
# Its input is a pipe that only this process holds open, so the command's group ends with the run, even after `kill -9`.
_TETHERED = f'exec 3<&0; (read _ <&3; kill -9 0) & exec sh -c "$1" <{TASK} 3<&-'
_WORD = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|<>()'"]+""")


class Command:
    """The command line is the user's own, and no text from a task or a model is ever put into it."""

    name = "command"

    def __init__(self, line: str, agent: str, seconds: float | None = None) -> None:
        self.agent, self.seconds = Path(agent), min(seconds or SECONDS, SECONDS)
        self.line = line
        program = re.match(r"\s*([\w./-]*)(?:\s|$)", self._line_for({}))
        if program and program[1] not in ("cd", "exec", "export", "exit", ".") and not shutil.which(program[1]):
            raise BadInput(f"--reflector-command: there is no program {program[1]!r} to run.")

    def _line_for(self, editable: Collection[str]) -> str:
        return _WORD.sub(lambda word: self._located(word[0], editable), self.line)

    def _located(self, word: str, editable: Collection[str]) -> str:
        """The command runs in another folder, so a file that it names needs its path. One to edit means its copy."""
        path = Path(word.strip("'\""))
        if word in (TASK, REASON, self.agent.name) or not os.path.isfile(path):  # noqa: PTH113, as a word may be long
            return word
        if entry_path(path) in editable:
            return shlex.quote(f"{PROJECT}/{entry_path(path)}")
        return shlex.quote(self.agent.name if path.samefile(self.agent) else str(path.absolute()))

    def applies(self, situation: Situation) -> bool:
        return bool(situation.failures)

    async def propose(self, situation: Situation) -> Proposal | Rejection:
        parent, shown = situation.parent, frozenset(rollout.task for rollout in situation.failures)
        with TemporaryDirectory(prefix="nooa-opt-edit-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            self._lay_out(folder, situation)
            try:
                output = await self._run(folder, self._line_for(parent.files))
                after = with_named_data(situation, self._collect(folder, situation.scope().project, parent.tree))
            except (OSError, UnicodeDecodeError) as error:
                return Rejection(self.name, parent.id, f"--reflector-command failed: {error}", shown=shown)
            written = folder / REASON
            reason = redact(written.read_text("utf-8", "replace")) if written.is_file() else output
            explained = written.is_file() and bool(reason.strip())
        reason = cut(reason.strip(), 1000) or "The command gave no reason."
        if not after.since(parent.tree):
            why = reason if explained else f"--reflector-command left {self.agent.name} as it was."
            return Rejection(self.name, parent.id, why, shown=shown, finding=explained)
        # Nothing says which other traces it read, so the hidden tasks are what keep its edits honest.
        return Proposal(parent.source, reason, (parent.id,), shown, targets=shown).making(after, parent.tree)

    def _collect(self, folder: Path, project: Project, parent: Tree) -> Tree:
        """Any change to a file that it was given goes to the gates, as does each new file that may be added."""
        known = {**project.readable, **parent}
        places = {ENTRY: folder / self.agent.name} | {path: folder / PROJECT / path for path in parent.files}
        for file in sorted((folder / PROJECT).rglob("*")):
            path = file.relative_to(folder / PROJECT).as_posix()
            is_hidden = file.name.startswith(".")
            if (
                file.is_file()
                and not file.is_symlink()
                and (path in known or (project.editable(path) and not is_hidden))
            ):
                places[path] = file
        texts = {path: file.read_bytes().decode() for path, file in places.items()}
        changed = {path: text for path, text in texts.items() if text != known.get(path)}
        return parent | {path: with_line_ends_of(known.get(path, parent.source), x) for path, x in changed.items()}

    def _lay_out(self, folder: Path, situation: Situation) -> None:
        def write(name: str, content: str | bytes) -> None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )

        def write_trace(stem: str, rollout: Rollout) -> None:
            trace = situation.trace(rollout)
            write(f"{stem}.txt", quoted(rollout, trace, situation.candidates[rollout.candidate].source, TRACE_ROOM))
            for number, url in enumerate(images_in(trace), 1):
                kind, _, data = url.removeprefix("data:").partition(";base64,")
                with contextlib.suppress(ValueError):
                    write(f"{stem}-{number}{mimetypes.guess_extension(kind) or ''}", base64.b64decode(data))

        write(self.agent.name, situation.parent.source)
        project = situation.scope().project
        for path, text in {**project.readable, **situation.parent.files}.items():
            if is_plain_path(path):
                write(f"{PROJECT}/{path}", text)
        write(TASK, render(self.name, situation, file=self.agent.name))
        write("MANUAL.md", render("manual", situation))
        for name, candidate in situation.candidates.items():
            write(f"sources/{name}.py", candidate.source)
            for path, text in candidate.tree.files_since(project.seed).items():
                write(f"sources/{name}/{path}", text)
        for number, failure in enumerate(situation.failures, 1):
            write_trace(f"{TRACES}/{number}", failure)
        write("tasks.jsonl", "".join(f"{compact(row)}\n" for row in labelled(situation.tasks.values())))
        rows = results(situation)
        for number, row in list(enumerate(rows, 1))[-MOST_TRACES:]:
            write_trace(f"all-traces/{number}", situation.rollouts(row["candidate"])[row["task"]])
            row["trace"] = f"all-traces/{number}.txt"
        write("results.csv", as_csv([{"trace": ""} | row for row in rows]))

    async def _run(self, folder: Path, line: str) -> str:
        """What the command printed. Its output goes to files, as a child left running would hold a pipe open."""
        far, near = os.pipe()
        with os.fdopen(far) as tether, os.fdopen(near, "w"), TemporaryFile() as out, TemporaryFile() as errors:
            shell = ("/bin/sh", "-c", _TETHERED, "sh", line)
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
