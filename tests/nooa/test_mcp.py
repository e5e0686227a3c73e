import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from nooa.agentdoc import doc
from nooa.mcp import MCPManager, MCPTool, MCPToolError
from nooa.media import Image

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    file = tmp_path_factory.mktemp("mcp") / ".mcp.json"
    entry = {"type": "stdio", "command": sys.executable, "args": [SERVER], "env": {"COLOUR": "Red"}}
    file.write_text(json.dumps({"mcpServers": {"my-sample": entry}}), encoding="utf-8-sig")
    tools = MCPManager.create_from_server("my-sample", mcp_file=file)
    yield tools
    asyncio.run(tools.aclose())


@pytest.fixture(scope="module")
def address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen([sys.executable, SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.kill()
        server.wait()


async def test_tools_are_methods_with_defaults(tools):
    assert await asyncio.gather(tools.add(1, 2), tools.add(a=1)) == ["3", "11"]
    assert await tools.read_env("COLOUR", case="upper") == "RED"
    assert await tools.picture() == Image.from_bytes(b"not really a picture", media_type="image/png")


def test_the_model_sees_signatures_and_descriptions(tools):
    text = doc(tools)
    assert 'async def add(self, a: int, b: int = 10):\n        """Add two numbers."""\n        # a: the first' in text
    assert "case: Literal['upper', 'lower'] = 'lower'" in text
    assert "aclose" not in text

    class Holder:
        server: MCPTool = tools

    assert "async def add(" in doc(Holder())


async def test_failures_are_raised(tools):
    with pytest.raises(MCPToolError, match="out of paper"):
        await tools.fail()
    with pytest.raises(TypeError, match="'a'"):
        await tools.add(b=1)


async def test_a_slow_tool_times_out_and_the_session_goes_on(tools, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tools, "_timeout", 0.1)
        with pytest.raises(TimeoutError, match=r"slow gave no answer in 0\.1 seconds"):
            await tools.slow()
    assert await tools.add(2, 2) == "4"


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "/mcp"), ("sse", "/sse")])
async def test_http_transports_send_headers_and_keep_the_timeout(address, transport, path):
    tools = await MCPManager.create_url_server(
        "web", address + path, transport=transport, headers={"x-team": "blue"}, tool_call_timeout=1.5
    )
    assert await tools.header("x-team") == "blue"
    with pytest.raises(TimeoutError):
        await tools.slow()
    await tools.aclose()
    with pytest.raises(MCPToolError, match="closed"):
        await tools.add(1)


@pytest.mark.parametrize("command", ["./no-such-program", "false"])
async def test_a_server_that_does_not_start_is_named(command):
    with pytest.raises(ConnectionError, match="'broken'"):
        await MCPManager.create_stdio_server("broken", command)


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_a_wrong_path_is_a_connection_error(address, transport):
    with pytest.raises(ConnectionError, match="'web'"):
        MCPManager.create_from_server("web", url=f"{address}/nothing", transport=transport)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "mcpServers"),
        ('{"mcpServers": {"other": {}}}', "It has: other"),
        ('{"mcpServers": {"x": {}}}', "needs a command"),
        ('{"mcpServers": {"x": {"type": "sse"}}}', "needs a url"),
        ('{"mcpServers": {"x": {"command": "a", "args": "b"}}}', "args"),
    ],
)
def test_a_bad_settings_file_is_explained(content, message):
    Path(".mcp.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        MCPManager.create_from_server("x")
