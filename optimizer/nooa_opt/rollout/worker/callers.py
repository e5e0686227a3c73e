"""Tells from the stack whose code is asking for something."""

import enum
import sys
from collections.abc import Iterator
from types import FrameType

_TOOLS = ("nooa.tools", "nooa.mcp", "nooa.skill")
_PASSING_ON = {*sys.stdlib_module_names, "nooa_opt"}
_ENVIRONMENT = {"os", "collections", "nooa_opt"}  # the modules that `os.getenv` passes through
_LOOKING_FOR_CODE = ("linecache", "pkgutil", "importlib.metadata")


class CallerKind(enum.Enum):
    AGENT = enum.auto()  # its own code or tools, by themselves or through the standard library
    LIBRARY = enum.auto()  # an installed package that the agent called
    OTHER = enum.auto()  # a model's code, an import or the runtime


def asker(agent_files: set[str], *, of_variable: bool = False) -> CallerKind:
    """The standard library and our tools read variables for their own ends, so for those they count as libraries."""
    found, passing_on = CallerKind.AGENT, _ENVIRONMENT if of_variable else _PASSING_ON
    for frame in _frames():
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if file in agent_files or (module.startswith(_TOOLS) and not of_variable):
            return found
        if not file.startswith(("/", "<frozen")) or file.startswith("<frozen importlib"):
            break
        if module.startswith(_LOOKING_FOR_CODE):
            break
        if module.partition(".")[0] not in passing_on:
            found = CallerKind.LIBRARY
    return CallerKind.OTHER


def in_cell() -> bool:
    """Whether a model's code is among the callers."""
    return any(not frame.f_code.co_filename.startswith(("/", "<frozen")) for frame in _frames())


def is_async_client() -> bool:
    """Such a client connects in a task of its own, whose stack does not show who asked."""
    modules = {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in _frames()}
    return not modules.isdisjoint(("anyio", "aiohappyeyeballs")) and "importlib" not in modules and not in_cell()


def is_globbing() -> bool:
    """Whether a folder is being listed only to match a pattern."""
    modules = ((frame.f_globals.get("__name__"), frame.f_code.co_name) for frame in _frames())
    return any(module == "glob" or (module == "pathlib" and name in ("glob", "rglob")) for module, name in modules)


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back
