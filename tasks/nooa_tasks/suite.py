"""What a suite is made of."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


class SuiteError(ValueError):
    """A suite cannot be found, read or fitted to the agent."""


@dataclass(frozen=True)
class Task:
    """One problem. Only `inputs` reach the agent: they are its entry method's arguments, by name."""

    id: str
    inputs: dict[str, Any]
    expected: Any = None
    split: Literal["search", "test"] | None = None


@dataclass(frozen=True)
class Score:
    """A value from 0 to 1, and the reason in words, which the reflector reads."""

    value: float
    feedback: str = ""


Scorer = Callable[[Task, Any], Score | float | Awaitable[Score | float]]


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: Sequence[Task]
    scorer: Scorer | None = None  # by default, one that follows the entry method's return type
    needs_strong_model: bool = False
    private_paths: tuple[str, ...] = ()  # files and folders that hold answers, which no candidate may read


@dataclass(frozen=True)
class Signature:
    """A method that a suite can call, with its types as JSON schemas. A type with no schema has `{}`."""

    owner: str
    method: str
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    returns: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.owner}.{self.method}"
