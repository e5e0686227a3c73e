"""The fork server. It never runs candidate code, and leaves no process behind when the optimizer goes.

The optimizer asks for a worker by sending descriptors: a lifeline, the worker's output, its link or input, and
with --allow-host its gateway.
On the lifeline it sends a `Start`, and is sent the worker's id and, once all its processes are gone, its exit status.
Closing the lifeline, or sending more on it, ends the worker.
"""

import contextlib
import gc
import json
import os
import resource
import selectors
import shutil
import signal
import socket
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from nooa_opt.rollout.worker import job, processes, warm
from nooa_opt.rollout.worker.hosts import GATEWAY_FD
from nooa_opt.rollout.worker.loader import Sources
from nooa_opt.rollout.worker.paths import survey
from nooa_opt.rollout.worker.policy import MAX_DISK_BYTES, Policy, Start

if sys.platform == "linux":
    from nooa_opt.rollout.worker.linux import Confinement, adopt_orphans, die_with_parent
else:
    from nooa_opt.rollout.worker.macos import Confinement

MAX_OPEN_FILES = 1024
CANNOT_START = 127


class Server:
    def __init__(self, home: Path) -> None:
        self._home, self._policy = home, Policy.load(home)
        self._control = socket.socket(fileno=os.dup(0))
        self._lifelines: dict[int, socket.socket] = {}
        self._events = selectors.DefaultSelector()
        self._may_have_strays = self._policy.programs
        self._reach = survey(self._policy, home)
        self._sources = Sources(self._policy)
        self._jail = Confinement(self._policy, self._reach, home) if self._policy.confined else None
        warm.up(self._policy)

    def serve(self) -> None:
        if sys.platform == "linux":
            adopt_orphans()
        woken, wake = socket.socketpair()
        wake.setblocking(False)
        signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        self._events.register(self._control, selectors.EVENT_READ)
        self._events.register(woken, selectors.EVENT_READ)
        try:
            self._control.sendall(b"!")
            while self._step(woken):
                pass
        finally:
            for pid in self._lifelines:
                self._kill(pid)
                os.waitpid(pid, 0)
            self._lifelines.clear()
            self._sweep()
            shutil.rmtree(self._home, ignore_errors=True)

    def _step(self, woken: socket.socket) -> bool:
        for key, _ in self._events.select(1 if self._lifelines else None):
            if key.fileobj is self._control:
                if not (descriptors := socket.recv_fds(self._control, 1, 4)[1]):
                    return False
                self._fork(*descriptors)
            elif key.fileobj is woken:
                woken.recv(4096)
            else:
                self._events.unregister(key.fileobj)
                self._kill(key.data)
        self._bury()
        return True

    def _fork(self, line: int, output: int, given: int, *gateway: int) -> None:
        lifeline = socket.socket(fileno=line)
        with lifeline.makefile("rb") as reader:
            order = json.loads(reader.readline())
        warm.preload(order["preload"])
        start = Start(**order["start"])
        self._may_have_strays |= bool(start.argv)
        gc.freeze()  # A collection in the worker would copy every page that it looked at.
        if (pid := os.fork()) == 0:
            self._become_worker(start, output, given, gateway)
        for descriptor in (output, given, *gateway):
            os.close(descriptor)
        self._lifelines[pid] = lifeline
        self._events.register(lifeline, selectors.EVENT_READ, pid)
        _report(lifeline, pid)

    def _become_worker(self, start: Start, output: int, given: int, gateway: Sequence[int]) -> NoReturn:
        try:
            _detach(output, given)
            # A Python built without close_range, as conda's is, closes each number in turn, so the end must be near.
            inherited = max(int(entry.name) for entry in Path("/dev/fd").iterdir())
            _furnish(start, self._policy)
            if self._jail:
                self._jail.enter(start)
            for descriptor in gateway:
                os.dup2(descriptor, GATEWAY_FD)
            os.closerange(GATEWAY_FD + len(gateway), max(inherited + 1, MAX_OPEN_FILES))
            if start.argv:
                for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
                    signal.signal(ignored, signal.SIG_DFL)
                os.execvp(start.argv[0], start.argv)
            job.serve(self._policy, self._sources, self._reach.private, start)
        except OSError as error:
            print(f"Cannot start {start.argv[0] if start.argv else 'a worker'}: {error.strerror}.", file=sys.stderr)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(CANNOT_START)

    def _kill(self, pid: int) -> None:
        """End a child that has not been waited for, so that its id is still its own, and its process group."""
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(pid, signal.SIGKILL)

    def _bury(self) -> None:
        ended = {}
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if lifeline := self._lifelines.pop(child[0], None):
                    ended[lifeline] = os.waitstatus_to_exitcode(child[1])
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.killpg(child[0], signal.SIGKILL)  # Without /proc, this is all the sweeping there is.
        if self._may_have_strays:
            self._sweep()
        for lifeline, status in ended.items():
            with contextlib.suppress(KeyError):
                self._events.unregister(lifeline)
            _report(lifeline, status)
            lifeline.close()

    def _sweep(self) -> None:
        """A worker's descendants become our children when it ends, and theirs when they do."""
        while strays := set(processes.children(os.getpid())) - self._lifelines.keys():
            for pid in strays:
                self._kill(pid)
            for pid in strays:
                os.waitpid(pid, 0)


def work_alone(home: Path, start: str) -> None:
    policy = Policy.load(home)
    job.serve(policy, Sources(policy), set(map(Path, policy.private)), Start(**json.loads(start)))


def _report(lifeline: socket.socket, number: int) -> None:
    with contextlib.suppress(OSError):
        lifeline.sendall(b"%d\n" % number)


def _detach(output: int, given: int) -> None:
    signal.set_wakeup_fd(-1)
    for handled in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(handled, signal.SIG_DFL)
    for target, source in enumerate((given, output, output)):
        os.dup2(source, target)
    os.setsid()
    if sys.platform == "linux":
        adopt_orphans()
        die_with_parent()


def _furnish(start: Start, policy: Policy) -> None:
    os.chdir(start.folder)
    os.environ.update(HOME=start.folder, TMPDIR=start.folder)
    if start.argv:
        for name in {*policy.variables, *policy.stand_ins} - {"PATH"}:
            os.environ.pop(name, None)
    caps = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: MAX_DISK_BYTES, resource.RLIMIT_NOFILE: MAX_OPEN_FILES}
    if sys.platform == "linux":
        inherited = int(Path("/proc/self/statm").read_bytes().split()[5]) * resource.getpagesize()
        caps[resource.RLIMIT_DATA] = inherited + (policy.memory_mb << 20)
    for kind, cap in caps.items():
        with contextlib.suppress(ValueError):  # The user's own limit is lower already.
            resource.setrlimit(kind, (cap, cap))
