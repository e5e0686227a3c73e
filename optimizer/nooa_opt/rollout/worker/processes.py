"""Finds a process's descendants. It finds none where there is no /proc."""

import contextlib
from pathlib import Path


def children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                found += map(int, (thread / "children").read_bytes().split())
    return found


def family(pid: int) -> list[int]:
    """The process itself, and then its descendants."""
    members = [pid]
    for member in members:
        members += children(member)
    return members
