"""The part that runs in a dask worker. It only ever answers the coordinator, and never calls it."""

import asyncio
import contextlib
import logging
import os
import time
from typing import Any

from nooa_opt.errors import BadInput
from nooa_opt.rollout.sandbox.host import Host, Session
from nooa_opt.rollout.sandbox.process import Completed, HostLost
from nooa_opt.rollout.sandbox.selftest import insist_on_confinement
from nooa_opt.rollout.worker.policy import Policy

LEASE_SECONDS = 30.0
POLL_SECONDS = 5.0


class RunServer:
    """One run's fork server on this machine. It ends by itself when the coordinator falls silent."""

    def __init__(self, token: str, policy: Policy) -> None:
        self._token, self._host = token, Host(policy)
        self._sessions: dict[int, Session] = {}
        self._heard = time.monotonic()

    async def start(self) -> None:
        if unset := [name for name in self._host.policy.variables if name not in os.environ]:
            raise BadInput(f"--allow-env {unset[0]}: that variable is not set there.")
        async with contextlib.AsyncExitStack() as undo:
            undo.push_async_callback(self._host.aclose)
            await self._host.start()
            await insist_on_confinement(self._host)
            undo.pop_all()
        _tenancies[self._token] = self
        await self.renew()
        self._lease = asyncio.create_task(self._expire())  # The loop holds a task only weakly.

    async def renew(self) -> None:
        self._heard = time.monotonic()

    async def open(self, number: int, imported: list[str], changes: dict[str, str], order: bytes) -> bytes | None:
        self._sessions[number] = await self._host.open(imported, changes)
        await self.send(number, order)
        return await self.receive(number)

    async def send(self, number: int, line: bytes) -> None:
        if session := self._sessions.get(number):
            await session.send(line)

    async def receive(self, number: int) -> bytes | None:
        """None if nothing came for a while: a call that waited for ever would use up dask's connections."""
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(self._sessions[number].receive(), POLL_SECONDS)
        return None

    async def finish(self, number: int) -> Completed:
        return await self._sessions.pop(number).finish()

    async def leave(self) -> None:
        if _tenancies.pop(self._token, None):
            await asyncio.gather(*map(self.finish, list(self._sessions)), return_exceptions=True)
            await self._host.aclose()

    async def _expire(self) -> None:
        while self._token in _tenancies and time.monotonic() < self._heard + LEASE_SECONDS:
            await asyncio.sleep(1)
        await self.leave()


_tenancies: dict[str, RunServer] = {}


async def serve(token: str, action: str, *arguments: Any) -> Any:
    """Errors are returned, since dask would log a raised one with its arguments, the token among them."""
    try:
        if action == "start":
            logging.getLogger("distributed.worker").addFilter(_is_news)
            return await RunServer(token, *arguments).start()
        return await getattr(_tenancies[token], action)(*arguments)
    except KeyError:
        return HostLost("a dask worker has restarted, or has dropped this run")
    except (BadInput, HostLost) as error:
        return error


def _is_news(record: logging.LogRecord) -> bool:
    return record.args != ("serve",)
