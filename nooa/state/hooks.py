"""Lets a program watch an agent's events, and stand around its calls, requests and cells."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from nooa.events import Event, PythonOutput
from nooa.frames import running_frames
from nooa.state.event_log import EventLog

C = TypeVar("C")
Proceed = Callable[[C], Awaitable[C]]
Interceptor = Callable[[Any, Proceed[Any]], Any]


@dataclass
class AgentCallContext:
    """A call of an async or model-driven method."""

    agent: Any
    method_name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outermost: bool
    result: Any = None


@dataclass
class ExecutePythonContext:
    """A cell. To refuse it, return without proceeding, with the reason as `result`."""

    agent: Any
    code: str
    result: PythonOutput | str | None = None


class EventManager:
    def __init__(self, log: EventLog, agent: Any) -> None:
        self._log, self._agent = log, agent
        self._handlers: dict[str, list[Callable[[Any], object]]] = defaultdict(list)
        self._interceptors: dict[str, list[Interceptor]] = {"agent_call": [], "llm_call": [], "execute_python": []}

    def add(self, event: Event) -> str:
        """Append an event to the history, and give its tag."""
        frames = [frame for frame in running_frames() if frame.agent is self._agent]
        event.call_id = event.call_id or next((frame.id for frame in frames if frame.model_driven), None)
        event.callers = tuple(frame.id for frame in frames)
        self._log.append(event)
        for handler in (*self._handlers[event.event_type], *self._handlers["*"]):
            handler(event)
        return event.tag

    def on(self, event_type: str | type[Event], handler: Callable[[Any], object]) -> Callable[[], None]:
        """Call `handler(event)` for each new event of a type, or of every type with "*". Returns how to stop."""
        if inspect.iscoroutinefunction(handler):
            raise TypeError("An event handler must be synchronous. To await something, use intercept().")
        return _subscribe(self._handlers[event_type if isinstance(event_type, str) else event_type.__name__], handler)

    def intercept(self, kind: str, fn: Interceptor) -> Callable[[], None]:
        """Put `async def fn(context, proceed)` around each step of a kind, inside earlier ones. Returns how to stop."""
        if kind not in self._interceptors:
            raise ValueError(f"{kind!r} cannot be intercepted. The kinds are {', '.join(self._interceptors)}.")
        return _subscribe(self._interceptors[kind], fn)

    async def run(self, kind: str, context: C, step: Proceed[C]) -> C:
        """Take a step, inside its interceptors."""
        for interceptor in reversed(self._interceptors[kind]):
            step = functools.partial(_through, interceptor, step)
        return await step(context)


async def _through(interceptor: Interceptor, proceed: Proceed[C], context: C) -> C:
    given = interceptor(context, proceed)
    given = await given if inspect.isawaitable(given) else given
    return given if isinstance(given, type(context)) else context


def _subscribe(subscribers: list[C], subscriber: C) -> Callable[[], None]:
    def unsubscribe() -> None:
        if subscriber in subscribers:
            subscribers.remove(subscriber)

    subscribers.append(subscriber)
    return unsubscribe
