"""Serves one worker's requests until it answers, fails or runs out of time. Nothing that it sends is trusted."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Annotated, Any, Protocol

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_jsonable_python

from nooa.common.redact import redactor
from nooa_opt.broker.vetting import CallRefused
from nooa_opt.rollout.sandbox.process import Completed
from nooa_opt.rollout.worker.policy import MAX_MESSAGE_BYTES, MAX_MISSES, MAX_TOOLS

MAX_PENDING = 256
MAX_ERROR_CHARS = 8000

# Answers a worker's request. CallRefused is raised inside the candidate; any other exception ends the job.
Handler = Callable[[Any], Awaitable[Any]]


class Session(Protocol):
    async def send(self, line: bytes) -> None: ...
    async def receive(self) -> bytes: ...
    async def finish(self) -> Completed: ...


class Message(BaseModel, strict=True):
    kind: str = Field(max_length=100)
    number: int
    body: Any


class Done(BaseModel, strict=True):
    answer: Any = None
    error: str | None = Field(default=None, min_length=1)
    denied: bool = False
    limited: bool = False
    misses: list[Annotated[tuple[str, str], Field(strict=False)]] = Field(default=[], max_length=2 * MAX_MISSES)
    imported: list[str] = Field(default=[], max_length=100)
    tools_used: dict[Annotated[str, Field(max_length=1000)], int] = Field(default={}, max_length=MAX_TOOLS)
    output: str = ""


class Conversation:
    def __init__(self, session: Session, handlers: Mapping[str, Handler], waited: Callable[[], float]) -> None:
        self._session, self._handlers, self._waited = session, handlers, waited
        self._pending: dict[asyncio.Task[None], int] = {}  # with the size of each request
        self._model_calls: set[asyncio.Task[None]] = set()
        self._fault: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def hold(self, order: Mapping[str, Any], timeout: float) -> Done:
        deadline = time.monotonic() + timeout - self._waited()
        late = Done(error=f"No answer within {timeout:g} seconds (--timeout).", limited=True)
        listening = asyncio.create_task(self._listen(order, deadline, late))
        try:
            try:
                done = await self._within(deadline, late, listening)
            finally:
                listening.cancel()
                ended = await self._session.finish()
            if done and not done.error:
                await self._settle_model_calls()
        finally:
            if not self._fault.cancel():
                self._fault.exception()  # Another error came first, and asyncio need not log this one.
            for task in self._pending:
                task.cancel()
            await asyncio.gather(*self._pending, return_exceptions=True)
        if ended.stopped or not done:
            why = ended.stopped or f"The process {ended.ending} before it gave an answer."
            done = Done(error=why, limited=bool(ended.stopped))
        redact = redactor() if ended.output or done.error else str
        error = done.error and redact(done.error[:MAX_ERROR_CHARS])
        return done.model_copy(update={"output": redact(ended.output), "error": error})

    async def _within(self, deadline: float, late: Done, listening: asyncio.Task[Done | None]) -> Done | None:
        while (left := self._left(deadline)) > 0:
            await self._wait_for({listening}, min(left, 1.0))  # The time waited can fall as well as rise.
            if listening.done():
                return listening.result()
        return late

    def _left(self, deadline: float) -> float:
        return deadline + self._waited() - time.monotonic()

    async def _settle_model_calls(self) -> None:
        """A call that the candidate did not wait for is still part of what its answer cost."""
        for call in list(self._model_calls):
            await self._wait_for({call})

    async def _wait_for(self, tasks: Iterable[asyncio.Future[Any]], seconds: float | None = None) -> None:
        await asyncio.wait({*tasks, self._fault}, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._fault.done():
            self._fault.result()

    async def _listen(self, order: Mapping[str, Any], deadline: float, late: Done) -> Done | None:
        await self._session.send(_line(order))
        while line := await self._session.receive():
            try:
                message = Message.model_validate_json(line)
                if message.kind == "done":
                    return Done.model_validate(message.body)
            except ValidationError:
                return Done(error="The process sent a message that is malformed, or nested too deeply.")
            if self._left(deadline) <= 0:
                return late  # A slow reply used up the time, and another call would be paid for and thrown away.
            task = asyncio.create_task(self._answer(message))
            self._pending[task] = len(line)
            if message.kind == "model":
                self._model_calls.add(task)
            task.add_done_callback(self._answered)
            while len(self._pending) >= MAX_PENDING or sum(self._pending.values()) > MAX_MESSAGE_BYTES:
                await asyncio.wait(self._pending, return_when=asyncio.FIRST_COMPLETED)
        return None

    async def _answer(self, message: Message) -> None:
        try:
            if message.kind not in self._handlers:
                raise CallRefused(f"This task serves no requests of the kind {message.kind!r}.")
            reply = {"body": await self._handlers[message.kind](message.body)}
        except CallRefused as error:
            reply = {"refused": str(error), "kind": error.kind}
        await self._session.send(_line(reply | {"number": message.number}))

    def _answered(self, task: asyncio.Task[None]) -> None:
        del self._pending[task]
        self._model_calls.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._fault.done():
            self._fault.set_exception(error)


def _line(message: Mapping[str, Any]) -> bytes:
    return json.dumps(message, default=to_jsonable_python).encode() + b"\n"
