"""Counts a rollout's calls of tools and skills."""

import builtins
import functools
import inspect
import sys
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from nooa_opt.rollout.worker.instrument import COUNT
from nooa_opt.rollout.worker.policy import MAX_TOOLS

used: Counter[str] = Counter()
# What a marked tool calls is not counted, as it is run in one rollout and replayed in the rest.
in_marked_tool = ContextVar("in_marked_tool", default=False)


def count(name: str | None) -> None:
    if name and not in_marked_tool.get():
        used[name] += 1


def counts() -> dict[str, int]:
    return dict(used.most_common(MAX_TOOLS))


def count_users_functions() -> None:
    setattr(builtins, COUNT, count)


def count_runtimes_tools() -> None:
    """Those of our runtime that the agent has imported. A skill counts when its guide, a file or a script is used."""
    for name, module in list(sys.modules.items()):
        if name.startswith("nooa.tools."):
            for kind in (x for x in vars(module).values() if isinstance(x, type) and x.__module__ == name):
                for method in [x for x, value in vars(kind).items() if x[0] != "_" and inspect.isfunction(value)]:
                    _watch(kind, method, functools.partial(_called, f"{kind.__name__}.{method}"))
    if skills := sys.modules.get("nooa.skill"):
        _watch(skills.Skill, "__agentdoc__", lambda skill, concise: None if concise else _skill(skill))
        _watch(skills.TextSkill, "read_file", _skill)
        _watch(skills.TextSkill, "run_script", _skill)
    if mcp := sys.modules.get("nooa.mcp.tool"):
        _watch(mcp.MCPTool, "_call", lambda server, tool, arguments: f"{type(server).__name__}.{tool}")


def _called(name: str, /, *_: Any, **__: Any) -> str:
    return name


def _skill(skill: Any, /, *_: Any, **__: Any) -> str:
    return f"skill {skill._name or type(skill).__name__}"


def _watch(kind: type, method: str, name_of: Callable[..., str | None]) -> None:
    function = getattr(kind, method)

    def plain(*args: Any, **kwargs: Any) -> Any:
        count(name_of(*args, **kwargs))
        return function(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    type.__setattr__(
        kind, method, functools.wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)
    )
