"""What is kept in memory, and what is reported of it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from nooa.agentdoc import hidden, pformat

MemoryType = Literal["info", "skill", "episode", "intent", "todo", "reflection", "scratch"]
Importance = Literal["TRIVIAL", "LOW", "MEDIUM", "HIGH", "CRITICAL"]
Status = Literal["open", "done", "dropped", "archived"]

WEIGHTS: dict[Importance, int] = {"TRIVIAL": 1, "LOW": 3, "MEDIUM": 5, "HIGH": 8, "CRITICAL": 10}


class MemoryFileError(RuntimeError):
    """A file is not a memory file that this version can read."""


@dataclass(frozen=True)
class Memory:
    """One record."""

    id: str
    content: str
    type: str = "info"
    importance: Annotated[int, "1 to 10"] = 5
    title: str | None = None
    tags: list[str] = field(default_factory=list)
    status: str = "open"
    references: list[str] = field(default_factory=list)
    owner: Annotated[str, hidden] = ""

    @property
    @hidden
    def number(self) -> int:
        return number_of(self.id)

    @property
    @hidden
    def text(self) -> str:
        """What is searched."""
        return searchable(self.title, self.content, self.tags)

    def __repr__(self) -> str:
        usual = Memory(self.id, self.content)
        details = ("type", "importance", "title", "tags", "status", "references")
        unusual = [f"{key}={getattr(self, key)!r}" for key in details if getattr(self, key) != getattr(usual, key)]
        return f"Memory({', '.join([repr(self.id), pformat(self.content, max_string=2000), *unusual])})"


@dataclass(frozen=True)
class Access:
    """A line of the access log. `call_id` is the id of the agent call in traces."""

    memory_id: str
    action: str
    detail: str
    call_id: str | None
    at: float


@dataclass(frozen=True)
class Reflection:
    """How many records a reflection pass changed."""

    merged: int
    linked: int
    rescored: int
    archived: int


def searchable(title: str | None, content: str, tags: list[str]) -> str:
    return "\n".join(filter(None, [title, content, " ".join(tags)]))


def number_of(memory_id: str) -> int:
    """The row of an id such as `m12`; 0, which is no row, for anything else."""
    if not isinstance(memory_id, str):
        raise TypeError(f"Give a memory's id, such as 'm12', not a {type(memory_id).__name__}.")
    digits = memory_id.removeprefix("m")
    return int(digits) if digits.isdecimal() and len(digits) < 18 else 0
