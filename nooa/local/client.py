"""Sends requests to the embedded model's process, which it starts on first use and again after a crash."""

import asyncio
import atexit
import contextlib
import itertools
import json
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from nooa.common.chat import Reply, Request
from nooa.local.weights import LocalModelError, fetch, locate

_numbers = itertools.count()


class LocalRequestError(ValueError):
    """The model refused this request, as a provider would with a 400. Most often it is too long."""

    status_code = 400


class _Server:
    """Only the thread of `outbox` writes to the process, so no event loop waits for a download or a full pipe."""

    def __init__(self, weights: Path) -> None:
        self.outbox = ThreadPoolExecutor(1)
        self._weights = weights
        self._process: subprocess.Popen[str] | None = None
        self._replies: dict[int, Future[dict[str, Any]]] = {}
        self._lock = threading.Lock()
        atexit.register(self.stop)

    def ask(self, number: int, request: Request) -> Future[dict[str, Any]]:
        line, reply = json.dumps([number, request]), Future[dict[str, Any]]()
        reply.set_running_or_notify_cancel()
        with self._lock:
            self._process = self._process or self._start(request["model"])
            self._replies[number] = reply
        self._write(line)
        return reply

    def cancel(self, number: int) -> None:
        with self._lock:
            self._replies.pop(number, None)
        self._write(json.dumps([number, None]))

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()

    def _start(self, model: str) -> subprocess.Popen[str]:
        command, pipe = [sys.executable, "-P", "-m", "nooa.local.server", str(fetch(model))], subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True)
        threading.Thread(target=self._read, args=[process], daemon=True).start()
        return process

    def _write(self, line: str) -> None:
        if (process := self._process) and process.stdin:
            with contextlib.suppress(BrokenPipeError):
                print(line, file=process.stdin, flush=True)

    def _read(self, process: subprocess.Popen[str]) -> None:
        for line in process.stdout or ():
            if not line.endswith("\n"):  # it died while writing
                break
            number, reply = json.loads(line)
            with self._lock:
                if waiting := self._replies.pop(number, None):
                    waiting.set_result(reply)
        stopped = f"The embedded model {self._weights.stem} stopped with status {process.wait()}."
        with self._lock:
            self._process = None
            while self._replies:
                self._replies.popitem()[1].set_exception(LocalModelError(stopped))


_server = cache(_Server)


async def complete(request: Request) -> Reply:
    server, number = _server(locate(request["model"])), next(_numbers)
    try:
        sent = await asyncio.wrap_future(server.outbox.submit(server.ask, number, request))
        reply = await asyncio.wrap_future(sent)
    except asyncio.CancelledError:
        server.outbox.submit(server.cancel, number)
        raise
    if "error" in reply:
        raise LocalRequestError(reply["error"])
    return Reply(message=reply["message"], finish_reason=reply["finish_reason"], usage=reply["usage"])
