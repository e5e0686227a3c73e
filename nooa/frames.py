"""The stack of running agent methods. It follows tasks and threads, as context variables do."""

import os
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Frame:
    """One call of an agent's method, or of a standalone function, whose agent is None."""

    agent: Any
    method_name: str
    parent: "Frame | None"
    model_driven: bool = False
    scope: Any = None  # the method's ScopedContext, which only the prompt reads
    running: bool = True
    # For traces and queries only: a request never holds it.
    id: str = field(default_factory=lambda: os.urandom(8).hex())

    def stack(self) -> Iterator["Frame"]:
        """This frame, then its callers."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent


current_frame: ContextVar[Frame | None] = ContextVar("current_frame", default=None)


def running_frames() -> list[Frame]:
    """Innermost first. A background task may outlive the calls that started it: those are left out."""
    frame = current_frame.get()
    return [each for each in frame.stack() if each.running] if frame else []


def current_call_id() -> str | None:
    """The id of the innermost running agent method, as traces and events give it."""
    frame = current_frame.get()
    return frame.id if frame else None
