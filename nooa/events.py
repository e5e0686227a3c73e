"""What has happened on an agent. Each event knows the text that a model reads of it."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal, Self

from nooa.common.text import fenced
from nooa.errors import require_kind
from nooa.frames import current_call_id
from nooa.media import Media


@dataclass(eq=False)
class Event:
    """`call_id` is the model-driven call that it belongs to; `callers` are all the calls that were running."""

    _: KW_ONLY
    tag: str = ""
    span: tuple[int, int] = field(default=(0, 0), repr=False)  # the first and last number in its tag
    # Ids are left out of the repr, which a model may print.
    call_id: str | None = field(default=None, repr=False)
    callers: tuple[str, ...] = field(default=(), repr=False)
    tool_call_id: str | None = field(default=None, repr=False)
    media: tuple[Media, ...] = field(default=(), repr=False)
    sent: bool = field(default=False, init=False, repr=False)
    # Requests reuse the text of events that were sent before, for as long as this count stands still.
    late_edits: ClassVar[int] = 0

    def __setattr__(self, name: str, value: Any) -> None:
        if self.sent and name not in ("sent", "inputs"):
            Event.late_edits += 1
        super().__setattr__(name, value)

    @property
    def event_type(self) -> str:
        return type(self).__name__

    @property
    def text(self) -> str:
        return repr(self)


@dataclass(eq=False)
class Task(Event):
    """A model-driven call began. `inputs` holds its visible arguments while it runs, and lets them go afterwards."""

    prompt: str
    inputs: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def text(self) -> str:
        return self.prompt


@dataclass(eq=False)
class Message(Event):
    """Text that the program tells the model."""

    content: str

    @property
    def text(self) -> str:
        return self.content


@dataclass(eq=False)
class Error(Message):
    """Why a reply or a result was not accepted, or that a call ended without one."""


@dataclass(eq=False)
class LLMOutput(Event):
    """A model's reply. `message` is the form in which the provider of `model` takes it back."""

    content: str
    message: dict[str, Any] = field(default_factory=dict, repr=False)
    code: tuple[str, ...] = field(default=(), repr=False)
    model: str = field(default="", repr=False)

    @property
    def text(self) -> str:
        """With its tool calls written as code, for a request that has no tools."""
        return "\n".join(filter(None, [self.content, *map(fenced, self.code)]))


@dataclass(eq=False)
class ToolCallEvent(Event):
    """The model called a tool. The reply already shows the call, so only a `result` adds any text."""

    name: str
    arguments: Any
    result: str = ""

    @property
    def text(self) -> str:
        return self.result


@dataclass(eq=False)
class PythonOutput(Event):
    """What a cell gave. `value` is a preview of its last expression, or of what it returned."""

    code: str = ""
    stdout: str = ""
    stderr: str = ""
    error: str = ""
    value: str = ""
    execution_count: int = 0
    explicit_return: bool = False
    is_prelude: bool = field(default=False, repr=False)

    @property
    def execution_status(self) -> Literal["complete", "error"]:
        return "error" if self.error else "complete"

    @property
    def text(self) -> str:
        value = self.value and f"{'Returned' if self.explicit_return else f'Out[{self.execution_count}]'}: {self.value}"
        parts = [self.stdout.rstrip(), self.stderr and f"stderr: {self.stderr.rstrip()}", value, self.error]
        output = "\n".join(filter(None, parts)) or "(no output)"
        if self.is_prelude:
            return f"This cell has already run:\n{fenced(self.code)}\nOutput:\n{output}"
        return output if self.tool_call_id else f"Output:\n{output}"


@dataclass(eq=False)
class Summary(Event):
    """Stands for events that were collapsed. They can still be read by their tags."""

    summary_text: str | None = None
    children_tags: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        if self.summary_text:
            return f"Summary of events {self.tag}: {self.summary_text}"
        return f"Events {self.tag} were archived. In Python, self.events.query(query=...) searches them."


@dataclass(frozen=True)
class EventQuery:
    """Picks events. `query` is text to find, whatever its case; `limit` keeps the latest."""

    type: str | None = None
    call_id: str | None = None
    query: str | None = None
    regex: bool = False
    limit: int | None = None

    def __post_init__(self) -> None:
        require_kind("An event query's type, such as 'Task',", self.type, str)
        if self.limit is not None and self.limit < 0:
            raise ValueError(f"An event query's limit cannot be negative: {self.limit}.")

    @classmethod
    def current_call(cls, limit: int | None = None) -> Self:
        return cls(call_id="current", limit=limit)

    @classmethod
    def by_type(cls, event_type: str, limit: int | None = None) -> Self:
        return cls(type=event_type, limit=limit)

    @classmethod
    def last_n(cls, n: int) -> Self:
        return cls(limit=n)

    def pick(self, newest_first: Iterable[Event]) -> list[Event]:
        """The matches, oldest first. It reads no further back than its limit needs."""
        call_id = current_call_id() if self.call_id == "current" else self.call_id
        pattern = self.query and re.compile(self.query if self.regex else re.escape(self.query), re.IGNORECASE)
        matches = (
            event
            for event in newest_first
            if self.type in (None, event.event_type)
            and (self.call_id is None or call_id in (event.call_id, *event.callers))
            and (not pattern or pattern.search(event.text))
        )
        return list(itertools.islice(matches, self.limit))[::-1]
