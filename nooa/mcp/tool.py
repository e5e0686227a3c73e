"""A server's tools as methods with real signatures."""

import asyncio
import base64
import keyword
import operator
import re
import threading
import weakref
from collections.abc import Iterable
from contextlib import ExitStack
from functools import reduce
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal

from pydantic_core import to_jsonable_python

from nooa.agentdoc import hidden, pformat
from nooa.media import Audio, Image

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict, "null": type(None)}


class MCPToolError(RuntimeError):
    """A tool reported a failure, or its server did not take the call."""


class MCPTool:
    """One async method for each tool of a connected server."""

    def __init__(self, portal: Any, client: Any, timeout: float, resources: ExitStack) -> None:
        self._portal, self._client, self._timeout = portal, client, timeout
        self._disconnect = weakref.finalize(self, _release, resources)

    @hidden
    async def aclose(self) -> None:
        """Disconnect, and stop a server that was started here. This also happens at exit."""
        await asyncio.to_thread(self._disconnect)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> Any:
        from mcp import MCPError, RequestTimeoutError

        if not self._disconnect.alive:
            raise MCPToolError(f"Cannot call {tool}: the connection was closed.")
        call = self._portal.start_task_soon(self._client.call_tool, tool, to_jsonable_python(arguments), self._timeout)
        try:
            result = await asyncio.wait_for(asyncio.wrap_future(call), self._timeout)
        except (TimeoutError, RequestTimeoutError):
            raise TimeoutError(f"The MCP tool {tool} gave no answer in {self._timeout:g} seconds.") from None
        except MCPError as error:
            raise MCPToolError(f"{tool}: {error}") from error
        parts = [_value(block) for block in result.content]
        if result.is_error:
            raise MCPToolError(f"{tool}: {' '.join(map(str, parts))}")
        if not parts:
            return result.structured_content
        return parts[0] if len(parts) == 1 else parts


def _release(resources: ExitStack) -> None:
    """The garbage collector may call this inside an event loop, even the session's own, which must not wait."""
    if asyncio._get_running_loop():
        threading.Thread(target=resources.close).start()
    else:
        resources.close()


def tool_class(server_name: str, tools: list[Any]) -> type[MCPTool]:
    names = _identifiers((tool.name for tool in tools), taken=dir(MCPTool))
    methods = {name: _method(name, tool) for name, tool in zip(names, tools, strict=True)}
    [title] = _identifiers([re.sub(r"[\W_]", "", server_name.title()) + "Tool"], taken=[])
    return type(title, (MCPTool,), methods)


def _method(name: str, tool: Any) -> Any:
    schemas = tool.input_schema.get("properties") or {}
    required = tool.input_schema.get("required") or []
    keys = sorted(dict.fromkeys([*schemas, *required]), key=lambda key: key not in required)
    wire_names = dict(zip(_identifiers(keys, taken=["self"]), keys, strict=True))
    parameters = [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)] + [
        _parameter(python_name, schemas.get(key), key in required) for python_name, key in wire_names.items()
    ]
    if tool.input_schema.get("additionalProperties"):
        parameters.append(Parameter("_more", Parameter.VAR_KEYWORD))
    signature = Signature(parameters)

    async def method(self: MCPTool, /, *args: Any, **kwargs: Any) -> Any:
        given = signature.bind(self, *args, **kwargs).arguments
        arguments = given.get("_more", {}) | {
            key: given[python_name]
            for python_name, key in wire_names.items()
            # None, where it stands for "no default", means that the argument is left out.
            if python_name in given and (given[python_name], signature.parameters[python_name].default) != (None, None)
        }
        return await self._call(tool.name, arguments)

    definitions = tool.input_schema.get("$defs")
    method.__doc__ = (tool.description or "") + (f"\n$defs: {pformat(definitions)}" if definitions else "")
    method.__name__ = method.__qualname__ = name
    vars(method)["__signature__"] = signature
    return method


def _parameter(name: str, schema: Any, required: bool) -> Parameter:
    schema = schema if isinstance(schema, dict) else {}
    shape = {key: schema[key] for key in ("properties", "required", "$ref", "items", "anyOf") if key in schema}
    is_nested = "'properties'" in str(shape) or "$ref" in str(shape)
    note = " ".join(filter(None, [schema.get("description"), pformat(shape) if is_nested else ""]))
    annotation = Annotated[_annotation(schema), note] if note else _annotation(schema)
    default = Parameter.empty if required else schema.get("default")
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)


def _annotation(schema: Any) -> Any:
    match schema:
        case {"enum": [_, *_] as choices}:
            return Literal[tuple(choices)]
        case {"anyOf": [_, *_] as options}:
            return reduce(operator.or_, map(_annotation, options))
        case {"type": [_, *_] as kinds}:
            return _annotation({"anyOf": [schema | {"type": kind} for kind in kinds]})
        case {"type": "array"}:
            return list[_annotation(schema.get("items"))]  # type: ignore[misc]
        case {"type": str(kind)}:
            return _TYPES.get(kind, Any)
    return Any


def _identifiers(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Distinct, public Python names for names such as `get-time` and `from`."""
    used, result = set(taken), []
    for name in names:
        name = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
        name = name if name.isidentifier() else f"x{name}"
        while name in used or keyword.iskeyword(name):
            name += "_"
        used.add(name)
        result.append(name)
    return result


def _value(block: Any) -> Any:
    if block.type == "text":
        return block.text
    if block.type in ("image", "audio"):
        kind = Image if block.type == "image" else Audio
        return kind.from_bytes(base64.b64decode(block.data), media_type=block.mime_type)
    return block.model_dump(mode="json", exclude_none=True)
