"""What a suite is made of."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Literal, NamedTuple

from nooa_tasks.inputs import Recipe, labelled

Split = Literal["search", "test"]


class SuiteError(ValueError):
    """A suite cannot be found, read or fitted to the agent."""


class Turn(NamedTuple):
    """What the agent was given in one turn of a conversation, and what it answered."""

    inputs: dict[str, Any]
    answer: Any


@dataclass(frozen=True, slots=True)
class Task:
    """One problem. Only `inputs` reach the agent: they are its entry method's arguments, by name.

    An input is plain data, `Live` or `Hosted`.
    """

    id: str
    inputs: dict[str, Any]
    expected: Any = None
    split: Split | None = None
    kind: str | None = None  # what splits are stratified by; by default the expected answer, where answers repeat
    notes: Mapping[str, Any] = field(default_factory=dict)  # for the scorer alone
    place: str = field(default="", compare=False)  # for a task from a file, as in "cases.csv, row 3"
    group: str = ""  # related tasks share one, and are one unit of evidence; empty for a task that stands alone
    must_pass: bool = False
    also_accepted: tuple[Any, ...] = ()  # answers that are as right as `expected`
    conversation: str = ""  # tasks that share one are its turns, and run in their order on one instance of the agent
    user: Callable[..., Any] | None = None  # `user(task, history)` gives the next message, or None to end
    turns: tuple["Task", ...] = ()  # of a whole conversation, which binding makes of those tasks
    history: tuple[Turn, ...] = ()  # for the scorer: the conversation up to the answer that it is given

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.user)

    @property
    def where(self) -> str:
        return self.place or f"task {self.id}"

    @property
    def plain(self) -> bool:
        """Whether it is one call with plain data, so that it can be written out as an example."""
        return not (self.turns or self.user or any(map(isinstance, self.inputs.values(), repeat(Recipe))))

    @property
    def shown_inputs(self) -> dict[str, Any]:
        """The inputs as JSON, with a short label for each that is not plain data."""
        return labelled(self.inputs)


@dataclass(frozen=True)
class Score:
    """A value from 0 to 1, and the reason in words, which the reflector reads."""

    value: float
    feedback: str = ""


# Called as `scorer(task, answer)`, and with `services=` if it has that parameter. The answer is plain JSON.
Scorer = Callable[..., Score | float | Awaitable[Score | float]]


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: Sequence[Task]
    scorer: Scorer | None = None  # by default, one that follows the entry method's return type
    needs_strong_model: bool = False
    private_paths: tuple[str, ...] = ()  # files and folders that hold answers, which no candidate may read
    scores_unfinished: bool = False  # after a crash or timeout, score what the environments hold, with answer None
    semicolons: bool = False  # it is from a file of that kind, where 1.234 can mean 1234
    remarks: tuple[str, ...] = ()  # what the user should know of how it was read
    answers_in_chats: bool = False  # its answers are the assistant's turns, and have no column of their own
    files_read: tuple[tuple[str, str], ...] = ()  # by its code as it loaded, each with the module that was running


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
