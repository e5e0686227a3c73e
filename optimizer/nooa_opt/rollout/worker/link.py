"""A worker's one way out: lines of JSON to and from the optimizer. It serves any thread and any event loop."""

import asyncio
import itertools
import json
import os
import socket
import threading
from concurrent.futures import Future
from typing import Any

from pydantic_core import to_json

from nooa_opt.rollout.worker.policy import MAX_MESSAGE_BYTES


class Refused(RuntimeError):
    """The optimizer turned a request down."""

    def __init__(self, why: str, kind: Any) -> None:
        super().__init__(why)
        self.kind = kind


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._lines = connection, connection.makefile("rb")
        self._waiting: dict[int, Future[Any]] = {}
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self.order: dict[str, Any] = json.loads(self._lines.readline())
        threading.Thread(target=self._listen, daemon=True).start()

    async def __call__(self, kind: str, body: Any) -> Any:
        """Ask the optimizer's handler of this kind."""
        return await asyncio.wrap_future(self.ask(kind, body))

    def ask(self, kind: str, body: Any) -> Future[Any]:
        number = next(self._numbers)
        future = self._waiting[number] = Future()
        future.set_running_or_notify_cancel()  # It is then safe to settle, even if the asker has given up.
        self.tell(kind, body, number)
        return future

    def tell(self, kind: str, body: Any, number: int = 0) -> None:
        line = to_json({"kind": kind, "number": number, "body": body}, fallback=_plain) + b"\n"
        if len(line) > MAX_MESSAGE_BYTES:
            raise ValueError(f"An answer or a request may take {MAX_MESSAGE_BYTES >> 20} MB as JSON, and no more.")
        with self._sending:
            self._connection.sendall(line)

    def _listen(self) -> None:
        try:
            for line in self._lines:
                reply = json.loads(line)
                future = self._waiting.pop(reply["number"])
                if "refused" in reply:
                    future.set_exception(Refused(reply["refused"], reply["kind"]))
                else:
                    future.set_result(reply["body"])
        finally:
            os._exit(1)


def _plain(value: Any) -> Any:
    """What JSON can hold of an array, a table or a plain object."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        return value.to_dict("records")
    if fields := {name: field for name, field in getattr(value, "__dict__", {}).items() if name[0] != "_"}:
        return fields
    raise TypeError(f"a {type(value).__name__} cannot leave the agent's process, as it has no JSON form")
