"""Runs workers and programs on this machine, through one fork server."""

import asyncio
import contextlib
import dataclasses
import json
import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from nooa_opt.errors import BadInput
from nooa_opt.paths import ANSWER_PACKAGES
from nooa_opt.rollout import worker
from nooa_opt.rollout.sandbox import interpreter, usage
from nooa_opt.rollout.sandbox.gateway import serve_gateway
from nooa_opt.rollout.sandbox.process import Completed, HostLost, Process
from nooa_opt.rollout.sandbox.secrets import Mask
from nooa_opt.rollout.sandbox.trees import Trees
from nooa_opt.rollout.worker.paths import is_secret
from nooa_opt.rollout.worker.policy import MAX_MESSAGE_BYTES, Policy, Start

WATCH_SECONDS = 0.1
WATCH_SHARE = 0.03  # of a core, at most
OPEN_FILES = 10_240
# What these folders are called in all that leaves a worker, so that requests can be replayed.
TREE_NAME, SCRATCH_NAME = "/nooa-opt/project", "/nooa-opt/work"


class Host:
    def __init__(self, policy: Policy) -> None:
        answers = [folder for name in ANSWER_PACKAGES if (folder := interpreter.folder_of(name))]
        self.policy = dataclasses.replace(policy, private=policy.private + answers)
        self._links, self.mask = _links(self.policy), Mask(policy)
        self._running: set[Process] = set()
        self._gateways: set[asyncio.Task[None]] = set()
        self._stack = contextlib.AsyncExitStack()

    async def start(self) -> None:
        python = interpreter.find_python(self.policy.python)
        _allow_open_files()
        self._stack.callback(_remove, home := _temporary_folder())
        self.home = Path(home.name).resolve()
        self.policy.save(self.home)
        self._trees = Trees(self.policy, self.home)
        (self.home / "lent.json").write_text(json.dumps(interpreter.loans()))
        self._control, theirs = socket.socketpair()
        self._stack.callback(self._control.close)
        with theirs, tempfile.TemporaryFile() as log:
            command = [python, str(Path(worker.__file__).with_name("boot.py")), str(self.home)]
            variables = interpreter.environment(self.policy, python)
            try:
                server = subprocess.Popen(
                    command, env=variables, stdin=theirs.fileno(), stdout=log, stderr=log, start_new_session=True
                )
            except OSError as error:
                raise BadInput(f"Workers cannot start in {python}: {error.strerror}.") from error
            self._stack.push_async_callback(self._stop, server)
            theirs.close()
            self._control.setblocking(False)
            if not await asyncio.get_running_loop().sock_recv(self._control, 1):
                log.seek(0)
                raise _cannot_start(python, log.read().decode(errors="replace"))
        self._control.setblocking(True)
        self._stack.callback(asyncio.create_task(self._watch()).cancel)

    async def aclose(self) -> None:
        await self._stack.aclose()
        for task in self._gateways:
            task.cancel()

    async def open(self, imported: Iterable[str] = (), changes: Mapping[str, str] = {}) -> "Session":
        """A fresh worker, with `changes` to the seed's files.

        The server first imports those of `imported` that it knows to be safe.
        """
        tree = self._trees.with_changes(changes) if self.policy.edited or changes else None
        scratch = _temporary_folder(self.home)
        start, mask = Start(scratch.name), self.mask
        if tree:
            start = Start(scratch.name, tree=str(tree), changed=list(changes))
            mask = mask.with_folders({str(tree): TREE_NAME, scratch.name: SCRATCH_NAME})
        for name, target in (self._links_into(tree) if tree else self._links).items():
            Path(scratch.name, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch.name, name).symlink_to(target)
        ours, theirs = socket.socketpair()
        with contextlib.ExitStack() as undo:
            undo.enter_context(scratch)
            undo.enter_context(ours)
            with theirs, self._gateway() as gateway:
                process = self._fork(start, theirs.fileno(), imported, gateway)
            undo.callback(process.stop)
            await process.started.wait()  # A queue at the fork server is not part of a rollout's time.
            streams = await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES)
            undo.pop_all()
        return Session(process, scratch, mask, *streams)

    @contextlib.contextmanager
    def _gateway(self) -> Iterator[list[int]]:
        """The worker's end of its channel to a gateway, which serves until that end is closed everywhere."""
        if not self.policy.hosts:
            yield []
            return
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._gateways.add(task := asyncio.create_task(serve_gateway(ours, self.policy.hosts)))
        task.add_done_callback(self._gateways.discard)
        with theirs:
            yield [theirs.fileno()]

    def _links_into(self, tree: Path) -> dict[Path, Path]:
        """Relative paths must lead to the candidate's files, and not to the user's."""
        edited = [Path(name) for name in self.policy.edited]
        if Path() in edited:
            edited = [Path(entry.name) for entry in tree.iterdir()]
        project = Path(self.policy.project)
        links = {name: tree / name if path == project / name else path for name, path in self._links.items()}
        return _outermost(links | {name: tree / name for name in edited})

    async def command(
        self, argv: Sequence[str], folder: Path, read: Iterable[Path], timeout: float, stdin: bytes
    ) -> Completed:
        with tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            process = self._fork(Start(str(folder), list(argv), [str(path) for path in read]), given.fileno())
        try:
            await process.started.wait()
            await asyncio.wait_for(process.gone.wait(), timeout)
        except TimeoutError:
            process.stop(f"It did not end within {timeout:g} seconds.")
            return dataclasses.replace(await process.finish(), timed_out=True)
        finally:
            process.stop()
        return await process.finish()

    def _fork(self, start: Start, given: int, imported: Iterable[str] = (), gateway: Sequence[int] = ()) -> Process:
        (lifeline, theirs), (output, their_output) = socket.socketpair(), os.pipe()
        process = Process(lifeline, output, start.folder)
        try:
            socket.send_fds(self._control, [b"w"], [theirs.fileno(), their_output, given, *gateway])
            lifeline.sendall(json.dumps({"start": vars(start), "preload": list(imported)}).encode() + b"\n")
        except ConnectionError as error:
            raise HostLost("the fork server ended") from error
        finally:
            theirs.close()
            os.close(their_output)
        self._running.add(process)
        return process

    async def _watch(self) -> None:
        def measure(processes: list[Process]) -> tuple[dict[Process, str | None], float]:
            began, limit = time.thread_time(), self.policy.memory_mb
            found = {process: usage.excess(pid, process.folder, limit) for process in processes if (pid := process.pid)}
            return found, time.thread_time() - began

        took = 0.0
        while True:
            old = list(self._running)
            await asyncio.sleep(min(1.0, max(WATCH_SECONDS, took / WATCH_SHARE)))
            self._running = {process for process in self._running if not process.gone.is_set()}
            watched = [process for process in old if process in self._running]
            found, took = await asyncio.to_thread(measure, watched) if watched else ({}, 0.0)
            for process, why in found.items():
                if why:
                    process.stop(why)

    async def _stop(self, server: subprocess.Popen[bytes]) -> None:
        self._control.close()
        await asyncio.to_thread(server.wait)


class Session:
    """The lines to and from one worker. The secrets that it holds get no further than this."""

    def __init__(
        self,
        process: Process,
        scratch: tempfile.TemporaryDirectory[str],
        mask: Mask,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process, self._scratch, self._reader, self._writer = process, scratch, reader, writer
        self._mask, self._has_order = mask, False

    async def send(self, line: bytes) -> None:
        if not self._writer.is_closing():
            # The first line holds the source, where a placeholder would work here and fail once it was applied.
            self._writer.write(self._mask.reveal_in_json(line) if self._has_order else line)
            self._has_order = True
        if self._writer.transport.get_write_buffer_size() > 4 * MAX_MESSAGE_BYTES:
            self._process.stop("It did not read the replies to its requests.")

    async def receive(self) -> bytes:
        """The next line, or nothing once the worker has ended."""
        try:
            return self._mask.hide_in_json(await self._reader.readuntil())
        except asyncio.LimitOverrunError:
            self._process.stop(f"It sent a message of more than {MAX_MESSAGE_BYTES >> 20} MB.")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        return b""

    async def finish(self) -> Completed:
        try:
            ended = await self._process.finish()
        finally:
            self._writer.transport.abort()
            await asyncio.to_thread(_remove, self._scratch)
        return dataclasses.replace(ended, output=self._mask.hide(ended.output.replace(self._scratch.name, ".")))


def _temporary_folder(parent: Path | None = None) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="nooa-opt-", dir=parent, ignore_cleanup_errors=True)


def _remove(scratch: tempfile.TemporaryDirectory[str]) -> None:
    with contextlib.suppress(RecursionError):  # Folders nested past all reason must not end the run.
        scratch.cleanup()


def _links(policy: Policy) -> dict[Path, Path]:
    """What to link into each working folder, so that a granted file is found by its usual path.

    That folder stands in for both the user's working folder and their home folder.
    """
    project, home = Path(policy.project), Path.home()
    granted = [Path(path) for path in policy.readable] if policy.confined else [project]
    if project.is_dir() and any(project.is_relative_to(path) for path in granted):
        granted = [entry for entry in project.iterdir() if not is_secret(entry)]
    at_home = [path for path in granted if home in path.parents and not path.is_relative_to(project)]
    links = {path.relative_to(home): path for path in at_home}
    links |= {path.relative_to(project): path for path in granted if path.is_relative_to(project)}
    return _outermost(links)


def _outermost(links: dict[Path, Path]) -> dict[Path, Path]:
    return {name: path for name, path in links.items() if links.keys().isdisjoint(name.parents)}


def _allow_open_files() -> None:
    """Each worker in flight takes three descriptors here, and a usual limit is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(OPEN_FILES, hard), hard))


def _cannot_start(python: str, log: str) -> BadInput:
    last = log.strip().rpartition("\n")[2] or "it ended at once"
    if "landlock" in log or "seccomp" in log:
        return BadInput(f"This system cannot confine candidates ({last}). --no-sandbox runs them with all your rights.")
    return BadInput(f"Workers cannot start in {python}: {last}")
