"""`--allow-host` in a worker. The kernel lets it connect to nothing, so Python's sockets ask the gateway to."""

import asyncio
import errno
import json
import os
import socket
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

GATEWAY_FD = 3
_KEPT_OPTIONS = ((socket.IPPROTO_TCP, socket.TCP_NODELAY), (socket.SOL_SOCKET, socket.SO_KEEPALIVE))


def is_allowed(hosts: Iterable[Sequence[Any]], host: str, port: int | None) -> bool:
    """`hosts` holds names, each with its port, or None for any. With no `port`, the name alone is checked."""
    name = host.lower().removesuffix(".")
    return any(name == allowed and (port is None or its_port in (None, port)) for allowed, its_port in hosts)


def connect_through_gateway(hosts: Sequence[Sequence[Any]], refuse: Callable[[str], OSError]) -> None:
    """`refuse` makes the error for a HOST:PORT that is closed."""
    gateway, one_at_a_time = socket.socket(fileno=GATEWAY_FD), threading.Lock()
    gateway.set_inheritable(False)

    def checked(host: Any, port: Any) -> tuple[str, int]:
        name = os.fsdecode(host or "localhost")
        number = int(port or 0) if not port or str(port).isdigit() else socket.getservbyname(port)
        if not is_allowed(hosts, name, number or None):
            raise refuse((f"[{name}]" if ":" in name else name) + f":{number}" * bool(number))
        return name, number

    def getaddrinfo(host: Any, port: Any, family: int = 0, *_: Any, **__: Any) -> list[Any]:
        """A name stands as its own address, and only the gateway looks it up."""
        return [(family or socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", checked(host, port))]

    async def look_up(_: object, *args: Any, **kwargs: Any) -> list[Any]:
        return getaddrinfo(*args, **kwargs)

    def connect(own: socket.socket, address: Any) -> None:
        if not isinstance(address, tuple):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
        request = json.dumps([*checked(*address[:2]), own.gettimeout() or None]).encode()
        with one_at_a_time:
            gateway.send(request)
            reply, descriptors, _, _ = socket.recv_fds(gateway, 4096, 1)
        if not descriptors:
            raise OSError(*json.loads(reply))
        options, blocking = [own.getsockopt(*option) for option in _KEPT_OPTIONS], os.get_blocking(own.fileno())
        os.dup2(descriptors[0], own.fileno(), inheritable=False)
        os.close(descriptors[0])
        os.set_blocking(own.fileno(), blocking)
        for option, value in zip(_KEPT_OPTIONS, options, strict=True):
            own.setsockopt(*option, value)

    def connect_ex(own: socket.socket, address: Any) -> int:
        try:
            connect(own, address)
        except OSError as error:
            return error.errno or errno.EIO
        return 0

    for owner, name, function in (
        (socket, "getaddrinfo", getaddrinfo),
        (socket, "gethostbyname", lambda host: checked(host, None)[0]),
        (socket.socket, "connect", connect),
        (socket.socket, "connect_ex", connect_ex),
        (asyncio.BaseEventLoop, "getaddrinfo", look_up),
    ):
        setattr(owner, name, function)
