"""Captures what a cell prints, apart from whatever other tasks print meanwhile."""

import hashlib
import io
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from nooa.text import without_addresses


class Clipped(io.TextIOBase):
    """Keeps the head and tail of what is written, in bounded memory. With `spill`, a file keeps all of it."""

    def __init__(self, limit: int, tail: int | None = None, spill: bool = False) -> None:
        self._tail_size = limit // 2 if tail is None else min(tail, limit)
        self._head_size = limit - self._tail_size
        self._head, self._tail, self._size = io.StringIO(), io.StringIO(), 0
        self._file = tempfile.NamedTemporaryFile(delete=False) if spill else None  # noqa: SIM115

    def write(self, text: str) -> int:
        room = max(0, self._head_size - self._size)
        self._size += len(text)
        self._head.write(text[:room])
        self._tail.write(text[max(room, len(text) - self._tail_size) :])
        if self._tail.tell() > 2 * self._tail_size:
            kept, self._tail = self._kept_tail(), io.StringIO()
            self._tail.write(kept)
        if self._file:
            self._file.write(text.encode(errors="replace"))
        return len(text)

    def finish(self) -> str:
        self.close()
        head, tail = self._head.getvalue(), self._kept_tail()
        cut = self._size - len(head) - len(tail)
        where = self._keep_file(bool(cut))
        text = f"{head}\n...[{cut} characters cut{where}]...\n{tail}" if cut else head + tail
        return without_addresses(text).encode(errors="replace").decode()  # a lone surrogate cannot be sent

    def _kept_tail(self) -> str:
        return self._tail.getvalue()[-self._tail_size :] if self._tail_size else ""

    def _keep_file(self, needed: bool) -> str:
        if not self._file:
            return ""
        with self._file as file:
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        path = Path(self._file.name)
        if not needed:
            path.unlink()
            return ""
        return f"; all of it is in {path.replace(path.with_name(f'nooa-output-{digest[:16]}.txt'))}"


_targets: ContextVar[dict[str, Clipped]] = ContextVar("capture_targets")


def in_cell() -> bool:
    return bool(_targets.get(None))


class _Router:
    """Stands in for `sys.stdout` or `sys.stderr` while any cell runs."""

    def __init__(self, name: str) -> None:
        self._name, self.original = name, getattr(sys, name)

    def write(self, text: str) -> int:
        target = _targets.get({}).get(self._name)
        return (self.original if target is None or target.closed else target).write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def isatty(self) -> bool:
        return not in_cell() and self.original.isatty()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


_lock = threading.Lock()
_running: list[object] = []


@contextmanager
def capturing(**targets: Clipped) -> Iterator[None]:
    """Send `stdout` and `stderr` of this task, and of the tasks that it starts, to these targets."""
    with _lock:
        _running.append(token := _targets.set(targets))
        for name in targets:
            if not isinstance(getattr(sys, name), _Router):
                setattr(sys, name, _Router(name))
    try:
        yield
    finally:
        with _lock:
            _running.remove(token)
            _targets.reset(token)
            for name in targets:
                if not _running and isinstance(router := getattr(sys, name), _Router):
                    setattr(sys, name, router.original)
