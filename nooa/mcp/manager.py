"""Connecting to a server, as described by arguments or by `.mcp.json`."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from datetime import timedelta
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from nooa.common.redact import redact
from nooa.mcp.tool import MCPTool, tool_class

_CONNECT_SECONDS = 60.0
_IDLE_SECONDS = 86_400.0


class _Server(BaseModel, hide_input_in_errors=True, coerce_numbers_to_str=True):
    """An entry of `.mcp.json`. Other programs keep their own keys there too."""

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] | None = None
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] | None = None
    transport: Literal["stdio", "sse", "streamable-http", "http"] | None = Field(
        None, validation_alias=AliasChoices("transport", "type")
    )


class MCPManager:
    """Makes an `MCPTool` from a server."""

    @staticmethod
    def create_from_server(
        server_name: str,
        command: str | None = None,
        args: list[str] | None = None,
        env: dict[str, str] | None = None,
        url: str | None = None,
        headers: dict[str, str] | None = None,
        transport: str | None = None,
        mcp_file: str | PathLike[str] | None = None,
        *,
        tool_call_timeout: float | timedelta = 60.0,
    ) -> MCPTool:
        """Connect, and list the tools. With no `command` or `url`, the server is looked up in `.mcp.json`."""
        if not find_spec("mcp"):
            raise ImportError("MCP needs its SDK: pip install 'nooa-opt[mcp]'")
        given = {"command": command, "args": args, "env": env, "url": url, "headers": headers, "transport": transport}
        saved = {} if (command or url) and not mcp_file else _saved_entry(Path(mcp_file or ".mcp.json"), server_name)
        try:
            server = _Server.model_validate(saved | {key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            raise ValueError(f"The settings of MCP server {server_name!r} are wrong: {error}") from None
        needed = "url" if (server.transport or ("http" if server.url else "stdio")) != "stdio" else "command"
        if not getattr(server, needed):
            raise ValueError(f"MCP server {server_name!r} needs a {needed}.")
        seconds = tool_call_timeout.total_seconds() if isinstance(tool_call_timeout, timedelta) else tool_call_timeout
        return _connect(server_name, server, seconds)

    @staticmethod
    async def create_stdio_server(server_name: str, command: str, *args: Any, **options: Any) -> MCPTool:
        """`create_from_server` for a command, without blocking the event loop."""
        return await asyncio.to_thread(MCPManager.create_from_server, server_name, command, *args, **options)

    @staticmethod
    async def create_url_server(server_name: str, url: str, **options: Any) -> MCPTool:
        """`create_from_server` for a URL, without blocking the event loop."""
        return await asyncio.to_thread(MCPManager.create_from_server, server_name, url=url, **options)


def _saved_entry(file: Path, name: str) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except FileNotFoundError:
        raise FileNotFoundError(f"There is no {file}: give MCP server {name!r} a command= or a url=.") from None
    except ValueError as error:
        raise ValueError(f"{file} is not valid JSON: {error}") from None
    match content:
        case {"mcpServers": dict(servers)} if isinstance(servers.get(name), dict):
            return dict(servers[name])
        case {"mcpServers": dict(servers)}:
            raise ValueError(f"{file} describes no server {name!r}. It has: {', '.join(servers) or 'none'}.")
    raise ValueError(f'{file} must hold an object with the key "mcpServers".')


def _connect(name: str, server: _Server, timeout: float) -> MCPTool:
    """The session lives on a thread of its own, so it serves plain code and any number of event loops."""
    from anyio.from_thread import start_blocking_portal
    from httpx2 import HTTPError
    from mcp import Client, MCPError

    with ExitStack() as resources:
        portal = resources.enter_context(start_blocking_portal())
        try:
            session = Client(_transport(server), read_timeout_seconds=_CONNECT_SECONDS)
            client = resources.enter_context(portal.wrap_async_context_manager(session))
            tools = portal.call(_list_tools, client)
        except (OSError, MCPError, ExceptionGroup, HTTPError) as error:
            raise ConnectionError(f"Could not connect to MCP server {name!r}: {_cause(error)}") from error
        return tool_class(name, tools)(portal, client, timeout, resources.pop_all())


def _cause(error: BaseException) -> str:
    return _cause(error.exceptions[0]) if isinstance(error, ExceptionGroup) else redact(str(error) or repr(error))


@asynccontextmanager
async def _transport(server: _Server) -> AsyncIterator[Any]:
    import httpx2
    from mcp import StdioServerParameters, stdio_client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    async with AsyncExitStack() as stack:
        if server.transport == "stdio" or not server.url:
            parameters = StdioServerParameters(**server.model_dump(include={"command", "args", "env", "cwd"}))
            # `sys.stderr` may be a cell's capture, which a child process cannot write to.
            streams = stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)
        elif server.transport == "sse":
            streams = sse_client(server.url, server.headers, sse_read_timeout=_IDLE_SECONDS)
        else:
            http = httpx2.AsyncClient(headers=server.headers, timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None))
            streams = streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
        yield await stack.enter_async_context(streams)


async def _list_tools(client: Any) -> list[Any]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools
