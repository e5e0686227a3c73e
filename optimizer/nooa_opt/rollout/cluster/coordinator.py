"""Places workers on a dask cluster. The coordinator opens no port: it fetches requests from workers that it started."""

import asyncio
import contextlib
import ipaddress
import itertools
import secrets
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from nooa_opt.errors import BadInput, RunStopped
from nooa_opt.rollout.cluster import node
from nooa_opt.rollout.sandbox.process import Completed, HostLost
from nooa_opt.rollout.worker.policy import Policy

BEAT_SECONDS = 2.0
CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 60.0  # for a cluster that has no workers


class Machine:
    """One dask worker."""

    def __init__(self, client: Any, address: str, threads: int) -> None:
        self._client, self.address, self._threads = client, address, threads
        self._token = secrets.token_hex(16)
        self.lost: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.numbers = itertools.count()
        self.busy = 0

    @property
    def load(self) -> float:
        return (self.busy + 1) / self._threads

    async def call(self, action: str, *arguments: Any) -> Any:
        reply = None
        if not self.lost.done():
            call = self._client.run(
                node.serve, self._token, action, *arguments, workers=[self.address], on_error="return"
            )
            calling: asyncio.Future[Any] = asyncio.gather(call, return_exceptions=True)
            await asyncio.wait({calling, self.lost}, return_when=asyncio.FIRST_COMPLETED)
        if not self.lost.done():
            (replies,) = calling.result()
            reply = replies if isinstance(replies, BaseException) else replies[self.address]
            if not isinstance(reply, BaseException):
                return reply
            self.lost.cancel()
        if isinstance(reply, BadInput | ImportError):
            advice = " Install this version of nooa-opt there." if isinstance(reply, ImportError) else ""
            raise BadInput(f"The dask worker {self.address} cannot run rollouts. {reply}{advice}")
        raise HostLost(f"the dask worker {self.address} was lost" + (f" ({reply})" if reply else ""))


class RemoteSession:
    def __init__(self, machine: Machine, imported: list[str], changes: dict[str, str]) -> None:
        self._changes = changes
        self._machine, self._imported, self._number = machine, imported, next(machine.numbers)
        self._opening: asyncio.Task[bytes | None] | None = None
        self._opened = False
        machine.busy += 1

    async def send(self, line: bytes) -> None:
        if self._opening:
            await self._machine.call("send", self._number, line)
        else:  # The first line starts the worker, and the same call brings back its first message.
            opening = self._machine.call("open", self._number, self._imported, self._changes, line)
            self._opening = asyncio.create_task(opening)

    async def receive(self) -> bytes:
        line = await asyncio.shield(self._opening) if self._opening and not self._opened else None
        self._opened = True
        while line is None:
            line = await self._machine.call("receive", self._number)
        return line

    async def finish(self) -> Completed:
        try:
            if not self._opening:
                return Completed(0, "")
            await self._opening
            ended: Completed = await self._machine.call("finish", self._number)
            return ended
        finally:
            self._machine.busy -= 1


class Cluster:
    def __init__(self, address: str, policy: Policy) -> None:
        self._address, self._policy = address if "://" in address else f"tcp://{address}", policy
        self._machines: dict[str, Machine] = {}
        self._stack = contextlib.AsyncExitStack()

    async def start(self) -> None:
        self._insist_on_trust(self._address)
        try:
            from distributed import Client
        except ImportError as error:
            raise BadInput("--cluster needs dask: install nooa-opt[cluster].") from error
        try:
            client = Client(self._address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
            self._client = await client
        except (OSError, TypeError, ValueError, RuntimeError) as error:
            advice = " Check dask's distributed.comm.tls settings." if self._address.startswith("tls") else ""
            raise BadInput(f"Cannot reach a dask scheduler at {self._address}: {error}{advice}") from error
        self._stack.push_async_callback(self._client.close)
        self._stack.push_async_callback(self._tell_all, "leave")
        await self._call_roll()
        self._rolling = asyncio.create_task(self._keep_calling_roll())
        self._stack.callback(self._rolling.cancel)
        self._stack.callback(asyncio.create_task(self._keep_renewing()).cancel)

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def open(self, imported: Iterable[str] = (), changes: Mapping[str, str] = {}) -> RemoteSession:
        for _ in range(round(PATIENCE_SECONDS / BEAT_SECONDS)):
            if self._rolling.done():
                self._rolling.result()
            if living := [machine for machine in self._machines.values() if not machine.lost.done()]:
                return RemoteSession(min(living, key=lambda machine: machine.load), list(imported), dict(changes))
            await asyncio.sleep(BEAT_SECONDS)
        raise RunStopped(f"The cluster at {self._address} has had no workers for {PATIENCE_SECONDS:g} seconds.")

    async def _call_roll(self) -> None:
        """Forget the machines that have gone, and set up those that have come."""
        present = await self._client.nthreads()
        for address, machine in list(self._machines.items()):
            if address not in present or machine.lost.done():
                self._machines.pop(address).lost.cancel()
        joining = [self._admit(address, present[address]) for address in present.keys() - self._machines.keys()]
        for outcome in await asyncio.gather(*joining, return_exceptions=True):
            if outcome and not isinstance(outcome, HostLost):
                raise outcome

    async def _admit(self, address: str, threads: int) -> None:
        self._insist_on_trust(address)
        machine = Machine(self._client, address, threads)
        await machine.call("start", self._policy)
        self._machines[address] = machine

    async def _keep_calling_roll(self) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            try:
                await self._call_roll()
            except (OSError, RuntimeError, AttributeError) as error:  # The last two are a closed client's.
                for machine in self._machines.values():
                    machine.lost.cancel()
                raise RunStopped(f"The dask scheduler at {self._address} was lost.") from error

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.gather(asyncio.sleep(BEAT_SECONDS), self._tell_all("renew"))

    async def _tell_all(self, action: str) -> None:
        calls = asyncio.gather(*(machine.call(action) for machine in self._machines.values()), return_exceptions=True)
        await asyncio.wait([calls], timeout=CONNECT_SECONDS)

    def _insist_on_trust(self, address: str) -> None:
        """Whoever can reach a cluster without TLS can run code on it, and so could spend through a rollout."""
        if address.startswith("tls://"):
            return
        if not _is_loopback(urlsplit(address).hostname or ""):
            raise BadInput(f"{address} is not on this machine, so the cluster must use TLS and a tls:// address.")
        if any(port is None and _is_loopback(host) for host, port in self._policy.hosts):
            raise BadInput("Give --allow-host a port, or use TLS, or candidates could run code on the cluster.")
        if self._policy.net and self._policy.confined:
            raise BadInput("With --allow-net the cluster must use TLS, or candidates could run code on it unconfined.")


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
