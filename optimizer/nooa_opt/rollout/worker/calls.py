"""The system calls that workers may not make, as seccomp filters."""

import contextlib
import errno
import fcntl
import socket
from functools import cache

import seccompy
from landlockpy import abi_version
from seccompy import ArgCmp, CmpOp, Filter

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 1, 4, 36
CLONE_THREAD, CLONE_NEWNS, CLONE_NEWUSER = 0x10000, 0x20000, 0x10000000
_X32_CALLS = range(0x40000000, 0x40000000 + 548)
_SIGNAL_SCOPE_ABI = 6
_F_SETOWN_EX = 15
_SOCKET_KINDS = 0xF
_MSG_FASTOPEN = 0x20000000

# These reach other processes, outlast the worker, go around the other rules, or hold memory that no limit counts.
_NEVER = """ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd kcmp io_uring_setup bpf userfaultfd
perf_event_open add_key request_key keyctl shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv
msgctl mq_open mq_unlink memfd_create memfd_secret setns open_by_handle_at fanotify_init syslog ioprio_set setpriority
sched_setscheduler sched_setparam sched_setattr migrate_pages move_pages"""
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"
# Landlock does not cover these.
_METADATA = """chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat setxattr
lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat file_setattr"""
_IOCTLS = (0x5412, 0x8901, 0x8902, 0x40086602, 0x401C5820)  # type into a terminal, aim SIGIO (2), set file flags (2)


class _Rules(Filter):
    def refuse(self, names: str, *conditions: ArgCmp, error: int = errno.EPERM) -> None:
        for name in names.split():
            with contextlib.suppress(ValueError):  # Not every processor has every call.
                self.errno(name, error, args=conditions)


def for_server() -> Filter:
    """What the fork server can do without as well. Loading takes milliseconds, while inheriting is free."""
    rules = _Rules()
    rules.refuse(_NEVER)
    rules.refuse("prlimit64 sched_setaffinity", ArgCmp(0, CmpOp.NE, 0))
    rules.refuse("fallocate", error=errno.EOPNOTSUPP)
    rules.refuse("clone3", error=errno.ENOSYS)  # Its flags are out of a filter's sight, and libc falls back on clone.
    rules.refuse("clone", _equal(0, CLONE_NEWUSER, CLONE_NEWUSER))
    rules.refuse("fcntl", _equal(1, fcntl.F_SETLEASE))  # A lease on a library would stall every other worker.
    for request in _IOCTLS:
        rules.refuse("ioctl", _equal(1, request))
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # Half of such a pair can still send to any named socket.
        rules.refuse("socketpair", _equal(1, kind, _SOCKET_KINDS))
    if seccompy.audit_arch() == seccompy.AUDIT_ARCH_X86_64:
        for number in _X32_CALLS:  # the same calls under other numbers
            rules.errno(number, errno.ENOSYS)
    return rules


@cache
def for_worker(net: bool, programs: bool, mounted: bool, gateway: bool = False) -> Filter:
    """`mounted` says that all but the worker's folder is mounted read-only, and `gateway` that it is handed sockets."""
    rules = _Rules()
    rules.refuse("unshare mount mount_setattr")
    for option in (PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER):
        rules.refuse("prctl", _equal(0, option))
    families = (socket.AF_INET, socket.AF_INET6) if net or gateway else ()
    if gateway:  # It can make a TCP socket, as clients expect to, but has no way to aim one.
        rules.refuse("connect bind listen")
        for kind in set(range(_SOCKET_KINDS + 1)) - {socket.SOCK_STREAM}:
            rules.refuse("socket", _equal(1, kind, _SOCKET_KINDS))
        rules.refuse("socket", ArgCmp(2, CmpOp.NE, 0), ArgCmp(2, CmpOp.NE, socket.IPPROTO_TCP))
        for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # With this flag, they connect.
            rules.refuse(call, _equal(flags, _MSG_FASTOPEN, _MSG_FASTOPEN))
    rules.refuse("socket", *(ArgCmp(0, CmpOp.NE, family) for family in families))
    if not programs:
        rules.refuse("fork vfork execve execveat")
        rules.refuse("clone", _equal(0, 0, CLONE_THREAD))
    if not mounted:
        # Path.touch makes the file only if this fails.
        rules.refuse("utimensat", ArgCmp(1, CmpOp.NE, 0), ArgCmp(2, CmpOp.EQ, 0))
        rules.refuse(_METADATA, error=0)  # They do nothing and report success, so that copying a file still works.
    if abi_version() < _SIGNAL_SCOPE_ABI:
        rules.refuse(_SIGNALS)
        for command in (fcntl.F_SETOWN, _F_SETOWN_EX):  # They aim SIGIO.
            rules.refuse("fcntl", _equal(1, command))
    return rules


def _equal(argument: int, value: int, mask: int = 0xFFFFFFFF) -> ArgCmp:
    """The kernel ignores the upper half of most arguments, so a rule must too."""
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask)
