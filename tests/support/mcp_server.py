"""A real MCP server: `python mcp_server.py` on stdio, or `python mcp_server.py FD` on an inherited socket."""

import asyncio
import os
import socket
import sys
from typing import Annotated, Literal

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

server = MCPServer("sample", log_level="CRITICAL")


@server.tool()
def add(a: Annotated[int, Field(description="the first term")], b: int = 10) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="read-env")
def read_env(name: str, case: Literal["upper", "lower"] = "lower") -> str:
    return getattr(os.environ.get(name, "unset"), case)()


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
async def slow() -> str:
    await asyncio.sleep(3600)
    return "late"


@server.tool()
def fail() -> str:
    raise ToolError("out of paper")


@server.tool()
def picture() -> Image:
    return Image(data=b"not really a picture", format="png")


if len(sys.argv) == 1:
    server.run()
else:
    app = server.streamable_http_app()
    app.router.routes.extend(server.sse_app().routes)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([socket.socket(fileno=int(sys.argv[1]))])
