"""The limits that the kernel cannot hold for a group of processes. They are checked several times a second."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from nooa_opt.rollout.worker.policy import MAX_DISK_BYTES
from nooa_opt.rollout.worker.processes import family

MAX_TASKS = 256
MAX_FILES = 50_000
_BLOCK_BYTES = 512
_WANTED = (b"Threads:", b"VmRSS:", b"Pss:")


def excess(pid: int, folder: str, memory_mb: int) -> str | None:
    """Which limit a worker and its descendants are past, in words."""
    members = family(pid)
    statuses = [_figures(f"/proc/{member}/status") for member in members[: MAX_TASKS + 1]]
    if sum(status.get("Threads", 1) for status in statuses) > MAX_TASKS:
        return f"It started more than {MAX_TASKS} processes and threads."
    if sum(status.get("VmRSS", 0) for status in statuses) > memory_mb << 10:
        # That counts the pages that forks share many times over. The true figure is slow to get.
        shares = (_figures(f"/proc/{member}/smaps_rollup").get("Pss", 0) for member in members)
        if sum(shares) > memory_mb << 10:
            return f"It used more than {memory_mb} MB of memory (--memory-mb)."
    blocks = sum(_deleted_blocks(member) for member in members)
    for count, size in enumerate(_blocks(folder)):
        blocks += size
        if count > MAX_FILES:
            return f"It made more than {MAX_FILES:,} files."
    return f"It wrote more than {MAX_DISK_BYTES >> 20} MB to disk." if blocks * _BLOCK_BYTES > MAX_DISK_BYTES else None


def _figures(file: str) -> dict[str, int]:
    with contextlib.suppress(OSError):
        rows = (line.split() for line in Path(file).read_bytes().splitlines() if line.startswith(_WANTED))
        return {row[0][:-1].decode(): int(row[1]) for row in rows}
    return {}


def _blocks(root: str) -> Iterator[int]:
    folders = [root]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                yield entry.stat(follow_symlinks=False).st_blocks


def _deleted_blocks(pid: int) -> int:
    """A deleted file takes up room for as long as it is open."""
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        return sum(status.st_blocks for status in map(os.stat, descriptors) if status.st_nlink == 0)
    return 0
