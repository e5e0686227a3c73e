"""Captures what a cell prints, apart from whatever other tasks print meanwhile."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from nooa.common.clipping import Clipped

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
