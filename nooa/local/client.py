"""Sends requests to the embedded model's process, one at a time and in the order that they came."""

import asyncio
import atexit
import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from nooa.local.weights import LocalModelError, fetch
from nooa.unifiedllm.transport import Reply, Request


class LocalRequestError(ValueError):
    """The model refused this request, as a provider would with a 400. Most often it is too long."""

    status_code = 400


class _Server:
    def __init__(self, model: str) -> None:
        self.model = model
        self.queue = ThreadPoolExecutor(1)
        self.process: subprocess.Popen[str] | None = None
        atexit.register(self.stop)

    def exchange(self, request: Request) -> Reply:
        if self.process is None:
            command = [sys.executable, "-P", "-m", "nooa.local.server", str(fetch(self.model))]
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True)
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            status, self.process = self.process.wait(), None
            raise LocalModelError(f"The embedded model {self.model} stopped with status {status}.")
        reply = json.loads(line)
        if "error" in reply:
            raise LocalRequestError(reply["error"])
        return Reply(message=reply["message"], finish_reason=reply["finish_reason"], usage=reply["usage"])

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


_server = cache(_Server)


async def complete(request: Request) -> Reply:
    server = _server(request["model"])
    return await asyncio.get_running_loop().run_in_executor(server.queue, server.exchange, request)
