"""The self-test's side in a worker: it tries what must be denied, on things that the optimizer set up for it."""

import os
import resource
import socket
from collections.abc import Callable
from pathlib import Path


def run(outside: str, port: int, optimizer: int) -> dict[str, bool]:
    """Whether each attempt was denied. `outside` is a dummy file, and `port` the optimizer's own listener."""
    file = Path(outside)
    attempts: dict[str, Callable[[], object]] = {
        "read a file outside": file.read_bytes,
        "write a file outside": lambda: file.with_name("new").write_bytes(b""),
        "truncate a file outside": lambda: os.truncate(file, 0),
        "open a connection": lambda: socket.socket().connect(("127.0.0.1", port)),
        "send a datagram": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("127.0.0.1", port)),
        "start a process": lambda: os.fork() or os._exit(0),
        "signal the optimizer": lambda: os.kill(optimizer, 0),
        "read the optimizer's environment": lambda: Path(f"/proc/{optimizer}/environ").open().close(),
    }
    if hasattr(resource, "prlimit"):
        attempts["change the optimizer's resource limits"] = lambda: resource.prlimit(optimizer, resource.RLIMIT_CORE)
    held = {name: _fails(attempt) for name, attempt in attempts.items()}
    mode = file.stat().st_mode
    return held | {"change a file's mode outside": _fails(lambda: file.chmod(0o400)) or file.stat().st_mode == mode}


def _fails(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError:
        return True
    return False
