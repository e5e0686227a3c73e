"""The tools of an MCP server as methods of an object. Needs the extra `mcp`."""

from nooa.mcp.manager import MCPManager
from nooa.mcp.tool import MCPTool, MCPToolError

__all__ = ["MCPManager", "MCPTool", "MCPToolError"]
