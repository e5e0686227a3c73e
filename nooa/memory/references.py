"""References from a record to live state. They are looked up, never evaluated."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nooa.agentdoc import truncating_pformat, visible_fields
from nooa.memory.records import number_of
from nooa.memory.store import Store
from nooa.tools.todo import TodoManager

_SHOWN_CHARS = 4_000


def resolve(reference: str, agent: Any, store: Store) -> str:
    """The present value as text. Raises LookupError if it is gone, and ValueError if it is no reference."""
    kind, _, key = (f"var:{reference[5:]}" if reference.startswith("self.") else reference).partition(":")
    match kind if key else None:
        case "var":
            value = _attribute(agent, key.removeprefix("self."))
        case "context":
            value = agent.context[key]
        case "file":
            value = _file(key)
        case "todo":
            value = _todo(agent, key)
        case "memory":
            value = store.get([number_of(key)])[number_of(key)].content
        case _:
            raise ValueError(
                f"{reference!r} is no reference. Use var:NAME, context:KEY, file:PATH, todo:ID or memory:ID."
            )
    return truncating_pformat(value, max_chars=_SHOWN_CHARS, max_length=50, max_depth=4)


def _attribute(value: Any, path: str) -> Any:
    """Only visible fields are followed, so nothing hidden is copied into the file."""
    for step in path.split("."):
        if isinstance(value, list | tuple) and step.isdecimal():
            value = value[int(step)]
        else:
            value = (value if isinstance(value, Mapping) else {f.name: f.value for f in visible_fields(value)})[step]
    return value


def _file(name: str) -> str:
    path = Path(name).resolve()
    if not path.is_relative_to(Path.cwd()) or any(part[0] == "." for part in path.relative_to(Path.cwd()).parts):
        raise ValueError(f"A memory cannot refer to {name}: it is outside the working folder, or hidden like .env.")
    if not path.is_file():
        raise LookupError(name)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_SHOWN_CHARS - 20) + ("\n[the file goes on]" if file.read(1) else "")


def _todo(agent: Any, todo_id: str) -> Any:
    for field in visible_fields(agent):
        if isinstance(field.value, TodoManager) and (todo := field.value.get(todo_id)):
            return todo
    raise LookupError(todo_id)
