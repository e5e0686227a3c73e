"""The optimizer's side of the workers: starts the fork server, and holds one conversation for each job."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nooa_opt.errors import BadInput
from nooa_opt.rollout.broker import CallRefused
from nooa_opt.settings import Settings
from nooa_tasks import Signature

# Answers a worker's request. CallRefused is raised inside the candidate; any other exception ends the job.
Handler = Callable[[Any], Awaitable[Any]]


@dataclass(frozen=True)
class Job:
    source: str
    entry: str
    inputs: dict[str, Any]
    model: str  # for agents that name none


@dataclass(frozen=True)
class Result:
    answer: Any = None
    error: str | None = None
    output: str = ""


@dataclass(frozen=True)
class Description:
    methods: list[Signature]
    models: list[str]  # those that the file makes clients for as it loads


class Workers:
    def __init__(self, settings: Settings, private_paths: Sequence[str]) -> None:
        self._settings = settings

    async def __aenter__(self) -> "Workers":
        self._control, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", "nooa_opt.rollout.worker.server", str(theirs.fileno())]
            self._server = subprocess.Popen(command, env={}, pass_fds=[theirs.fileno()], stdout=subprocess.DEVNULL)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._control.close()
        self._server.wait()

    async def describe(self, source: str) -> Description:
        result = await self._converse(source, {}, {})
        if result.error:
            raise BadInput(f"{self._settings.agent} fails as it loads:\n{result.error}")
        return Description([Signature(**method) for method in result.answer["methods"]], result.answer["models"])

    async def run(self, job: Job, handlers: Mapping[str, Handler], waited: Callable[[], float]) -> Result:
        """`waited` gives the seconds so far that do not count against the timeout."""
        return await self._converse(
            job.source, {"entry": job.entry, "inputs": job.inputs, "model": job.model}, handlers
        )

    async def _converse(self, source: str, job: dict[str, Any], handlers: Mapping[str, Handler]) -> Result:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"f"], [theirs.fileno()])
        reader, writer = await asyncio.open_connection(sock=ours, limit=32 << 20)
        pid = json.loads(await reader.readline())["pid"]
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, Path(self._settings.agent).name)
            file.write_text(source)
            writer.write(json.dumps(job | {"file": str(file)}).encode() + b"\n")
            try:
                async with asyncio.timeout(self._settings.timeout):
                    while line := await reader.readline():
                        message = json.loads(line)
                        if message["kind"] == "done":
                            return Result(message.get("answer"), message.get("error"))
                        try:
                            reply = {"body": await handlers[message["kind"]](message["body"])}
                        except CallRefused as error:
                            reply = {"error": str(error)}
                        writer.write(json.dumps(reply | {"number": message["number"]}).encode() + b"\n")
                return Result(error="The process ended without an answer.")
            except TimeoutError:
                return Result(error=f"No answer within {self._settings.timeout:g} seconds.")
            finally:
                writer.close()
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
