"""Confinement on Linux: Landlock for files and signals, seccomp for the rest, and no capabilities."""

import contextlib
import ctypes
import errno
import fcntl
import os
import signal
import socket
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import seccompy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version
from seccompy import CmpOp, Filter

from nooa_opt.rollout.worker.paths import Reach, carve, existing
from nooa_opt.rollout.worker.policy import Policy, Start

_libc = ctypes.CDLL(None, use_errno=True)
_prctl, _capset = _libc.prctl, _libc.capset
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_CLONE_THREAD, _CLONE_NEWNS, _CLONE_NEWUSER = 0x10000, 0x20000, 0x10000000
_X32 = 0x40000000
_SIGNAL_SCOPE_ABI = 6

_READ_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE
_READ = _READ_FILE | AccessFS.READ_DIR
_SINK = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_WRITE = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV)

# These reach other processes, outlast the worker, go around the other rules, or hold memory that no limit counts.
_NEVER = """ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd kcmp io_uring_setup bpf userfaultfd
perf_event_open add_key request_key keyctl shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv
msgctl mq_open mq_unlink memfd_create memfd_secret unshare setns mount mount_setattr open_by_handle_at fanotify_init
syslog ioprio_set setpriority sched_setscheduler sched_setparam sched_setattr migrate_pages move_pages"""
_PROGRAMS = "fork vfork execve execveat"
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"
# Landlock does not cover these.
_METADATA = """chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat setxattr
lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat file_setattr"""
_IOCTLS = (0x5412, 0x8901, 0x8902, 0x40086602, 0x401C5820)  # type into a terminal, aim SIGIO (2), set file flags (2)


class Jail:
    """Prepared once in the fork server, and entered by each worker."""

    def __init__(self, policy: Policy, reach: Reach, home: Path) -> None:
        self._policy, self._reach = policy, reach
        # Landlock allows what all layers allow. The long list that leaves out secrets is built only here;
        # each worker adds a short one that leaves out the other workers' folders.
        roots = reach.libraries + reach.granted
        self._shared = _ruleset(carve(roots, reach.private), roots + reach.listed, home)
        self._roots = _with_rights(carve(roots, {home}))
        self._listed = [path for path in roots + reach.listed if path in home.parents or path in reach.listed]
        for net, programs in ((policy.net, policy.programs), (False, True)):
            for mounted in {False, programs}:
                _ = _filter(net, programs, mounted).program

    def enter(self, start: Start) -> None:
        folder, programs = Path(start.folder), bool(start.argv) or self._policy.programs
        mounted = programs and _mount_read_only_but(folder)
        if start.argv:
            libraries = self._reach.libraries
            readable = [*carve(libraries, self._reach.private), *existing(start.readable or ())]
            _restrict(_ruleset(readable, libraries, folder))
        else:
            own = _ruleset((), self._listed, folder)
            for path, rights in self._roots:
                with contextlib.suppress(OSError):
                    own.allow_path(path, rights)
            _restrict(own)
            _restrict(self._shared)
        _check(_capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()))
        _filter(self._policy.net and not start.argv, programs, mounted).load()


def adopt_orphans() -> None:
    """Keep every descendant in this process's tree, even one that detaches itself."""
    _check(_prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def die_with_parent() -> None:
    _check(_prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0))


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
    if _libc.unshare(_CLONE_NEWNS) and _libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS):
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


@cache
def _filter(net: bool, programs: bool, mounted: bool) -> Filter:
    calls = Filter()
    ruled = set()

    def refuse(names: str, *conditions: tuple[int, ...], error: int = errno.EPERM) -> None:
        for name in names.split():
            with contextlib.suppress(ValueError):  # Not every processor has every call.
                ruled.add(seccompy.syscall_nr(name))
                calls.errno(name, error, args=conditions)  # type: ignore[arg-type]

    def equal(argument: int, value: int, mask: int = 0xFFFFFFFF) -> tuple[int, ...]:
        return argument, CmpOp.MASKED_EQ, value, mask

    refuse(_NEVER)
    refuse("prlimit64 sched_setaffinity", (0, CmpOp.NE, 0))
    refuse("fallocate", error=errno.EOPNOTSUPP)
    refuse("clone3", error=errno.ENOSYS)  # Its flags are out of a filter's sight, and libc falls back on clone.
    refuse("clone", equal(0, _CLONE_NEWUSER, _CLONE_NEWUSER))
    for option in (_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER):
        refuse("prctl", equal(0, option))
    refuse("fcntl", equal(1, fcntl.F_SETLEASE))  # A lease on a library would stall every other worker.
    for request in _IOCTLS:
        refuse("ioctl", equal(1, request))
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # Half of such a pair can still send to any named socket.
        refuse("socketpair", equal(1, kind, 0xF))
    refuse("socket", *([(0, CmpOp.NE, socket.AF_INET), (0, CmpOp.NE, socket.AF_INET6)] if net else []))
    if not programs:
        refuse(_PROGRAMS)
        refuse("clone", equal(0, 0, _CLONE_THREAD))
    if not mounted:
        # Path.touch makes the file only if this fails.
        refuse("utimensat", (1, CmpOp.NE, 0), (2, CmpOp.EQ, 0))
        refuse(_METADATA, error=0)  # They do nothing and report success, so that copying a file still works.
    if abi_version() < _SIGNAL_SCOPE_ABI:
        refuse(_SIGNALS)
        for command in (fcntl.F_SETOWN, 15):  # It and F_SETOWN_EX aim SIGIO.
            refuse("fcntl", equal(1, command))
    if seccompy.audit_arch() == seccompy.AUDIT_ARCH_X86_64:
        for number in {*ruled, *range(512, 548)}:  # The x32 interface has the same calls under other numbers.
            calls.errno(number | _X32, errno.ENOSYS)
    return calls
