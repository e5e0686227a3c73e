"""Makes a worker's connections for it, to the hosts of `--allow-host` alone, and hands it each socket."""

import asyncio
import contextlib
import errno
import json
import re
import socket
import sys
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from nooa_opt.errors import BadInput
from nooa_opt.rollout.worker.hosts import is_allowed
from nooa_opt.settings import Settings

CONNECT_SECONDS = 10.0
_REQUEST = TypeAdapter(tuple[str, int, float | None])


def allowed_hosts(settings: Settings) -> list[tuple[str, int | None]]:
    if settings.allow_host and (settings.allow_net or settings.no_sandbox):
        wider = "--allow-net" if settings.allow_net else "--no-sandbox"
        raise BadInput(f"--allow-host opens only the hosts that it names, and {wider} opens all. Use only one.")
    if settings.allow_host and sys.platform != "linux" and not settings.cluster:
        raise BadInput("--allow-host needs Linux. Use --stand-in for the agent's tools, or --allow-net.")
    return list(map(_host_and_port, settings.allow_host))


def _host_and_port(given: str) -> tuple[str, int | None]:
    with contextlib.suppress(ValueError):
        if re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\])(:[1-9]\d*)?", given.strip()):
            parts = urlsplit(f"//{given.strip()}")
            return str(parts.hostname).removesuffix(".").encode("idna").decode(), parts.port
    raise BadInput(f"--allow-host takes HOST or HOST:PORT, such as api.example.com:443 or [::1]:80, not {given!r}.")


async def serve_gateway(channel: socket.socket, hosts: Sequence[Sequence[Any]]) -> None:
    """Until the worker ends, or sends what is no request. Nothing that it says is trusted."""
    loop = asyncio.get_running_loop()
    with channel, contextlib.suppress(OSError, ValidationError):
        channel.setblocking(False)
        while request := await loop.sock_recv(channel, 4096):
            host, port, seconds = _REQUEST.validate_json(request)
            try:
                if not (0 < port < 1 << 16 and is_allowed(hosts, host, port)):
                    raise PermissionError(errno.EPERM, "That host is not allowed")
                connection = await asyncio.wait_for(_connect(host, port), min(CONNECT_SECONDS, seconds or 1e9))
            except OSError as error:
                channel.send(json.dumps([error.errno or errno.ETIMEDOUT, error.strerror or "timed out"]).encode())
            else:
                with connection:
                    socket.send_fds(channel, [b"!"], [connection.fileno()])


async def _connect(host: str, port: int) -> socket.socket:
    loop, failure = asyncio.get_running_loop(), OSError(errno.EHOSTUNREACH, "It has no address")
    for family, kind, protocol, _, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        try:
            with contextlib.ExitStack() as undo:
                connection = undo.enter_context(socket.socket(family, kind, protocol))
                connection.setblocking(False)
                await loop.sock_connect(connection, address)
                undo.pop_all()
                return connection
        except OSError as error:
            failure = error
    raise failure
