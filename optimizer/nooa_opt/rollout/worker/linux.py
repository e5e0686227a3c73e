"""Confinement on Linux: Landlock for files and signals, filters for other system calls, and no capabilities."""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterable
from pathlib import Path

import seccompy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from nooa_opt.rollout.worker import calls
from nooa_opt.rollout.worker.paths import ReadablePaths, carve, existing
from nooa_opt.rollout.worker.policy import Policy, Start

_libc = ctypes.CDLL(None, use_errno=True)
_prctl, _capset = _libc.prctl, _libc.capset

_READ_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE
_READ = _READ_FILE | AccessFS.READ_DIR
_SINK = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_WRITE = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV)


class Confinement:
    """Prepared once in the fork server, and entered by each worker."""

    def __init__(self, policy: Policy, reach: ReadablePaths, home: Path) -> None:
        self._policy, self._reach = policy, reach
        # Landlock allows what all layers allow. The long list that leaves out secrets is built only here;
        # each worker adds a short one that leaves out the other workers' folders.
        roots = reach.libraries + reach.granted
        self._shared = _ruleset(carve(roots, reach.private), roots + reach.listed, home)
        self._roots = _with_rights(carve(roots, {home}))
        self._listed = [path for path in roots + reach.listed if path in home.parents or path in reach.listed]
        # Each filter that a worker or a program may need is compiled now, and cached.
        for net, programs, gateway in ((policy.net, policy.programs, bool(policy.hosts)), (False, True, False)):
            for mounted in {False, programs}:
                _ = calls.for_worker(net, programs, mounted, gateway).program
        calls.for_server().load()

    def enter(self, start: Start) -> None:
        folder, programs = Path(start.folder), bool(start.argv) or self._policy.programs
        mounted = programs and _mount_read_only_but(folder)
        if start.argv:
            libraries = self._reach.libraries
            readable = [*carve(libraries, self._reach.private), *existing(start.readable or ())]
            _restrict(_ruleset(readable, libraries, folder))
        else:
            own = _ruleset([Path(start.tree)] if start.tree else [], self._listed, folder)
            for path, rights in self._roots:
                with contextlib.suppress(OSError):
                    own.allow_path(path, rights)
            _restrict(own)
            _restrict(self._shared)
        _drop_capabilities()
        net, gateway = (False, False) if start.argv else (self._policy.net, bool(self._policy.hosts))
        calls.for_worker(net, programs, mounted, gateway).load()


def adopt_orphans() -> None:
    """Keep every descendant in this process's tree, even one that detaches itself."""
    _check(_prctl(calls.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def die_with_parent() -> None:
    _check(_prctl(calls.PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0))


def _drop_capabilities() -> None:
    version_3, this_process = 0x20080522, 0
    _check(_capset((ctypes.c_uint32 * 2)(version_3, this_process), (ctypes.c_uint32 * 6)()))


def _check(status: int) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _with_rights(paths: Iterable[Path]) -> list[tuple[Path, AccessFS]]:
    return [(path, _READ if path.is_dir() else _READ_FILE) for path in paths]


def _ruleset(readable: Iterable[Path], listed: Iterable[Path], writable: Path) -> Ruleset:
    rules = Ruleset(handled_net=AccessNet.NONE, scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
    for path, rights in [*_with_rights(readable), *((path, AccessFS.READ_DIR) for path in listed if path.is_dir())]:
        with contextlib.suppress(OSError):  # What is gone, or closed to the user, stays closed.
            rules.allow_path(path, rights)
    rules.allow_path(os.devnull, _SINK)
    rules.allow_path(writable, _WRITE)
    return rules


def _restrict(rules: Ruleset) -> None:
    with rules:  # Left open, a shared ruleset could be widened for later workers.
        rules.restrict()


def _mount_read_only_but(folder: Path) -> bool:
    """Let programs change modes and times in `folder` alone. False where the system allows no user namespaces."""
    user, group, name = os.getuid(), os.getgid(), bytes(folder)
    if _libc.unshare(calls.CLONE_NEWNS) and _libc.unshare(calls.CLONE_NEWUSER | calls.CLONE_NEWNS):
        return False
    bind, private, recursive, here, read_only = 0x1000, 0x40000, 0x8000, -100, 1

    def set_attributes(path: bytes, flags: int, add: int, clear: int) -> None:
        attributes = (ctypes.c_uint64 * 4)(add, clear, private, 0)
        _check(_libc.syscall(seccompy.syscall_nr("mount_setattr"), here, path, flags, attributes, ctypes.c_size_t(32)))

    try:
        if os.getuid() != user:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        set_attributes(b"/", recursive, 0, 0)  # From here on, no mount is seen outside this namespace.
        _check(_libc.mount(name, name, None, ctypes.c_ulong(bind), None))
        set_attributes(b"/", recursive, read_only, 0)
    except OSError:
        return False
    set_attributes(name, 0, 0, read_only)
    if not folder.is_relative_to("/dev/shm"):  # multiprocessing keeps its locks there
        _libc.mount(name, b"/dev/shm", None, ctypes.c_ulong(bind), None)
    os.chdir(folder)
    return True
