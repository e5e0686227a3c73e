"""What one call sees of its agent: which blocks, and which stretch of the history."""

import inspect
import itertools
from typing import Any

from nooa import history, local, prompt
from nooa.agentdoc import pformat, visible_fields
from nooa.config import TruncationConfig
from nooa.context_blocks import Blocks, open_scopes
from nooa.events import Event, Summary, Task
from nooa.frames import Frame
from nooa.prompt import ChatMessage, Layout
from nooa.runtime import ContextStats, Runtime
from nooa.templates import expand
from nooa.text import CHARS_PER_TOKEN

_STATE_LIMITS = {"max_length": 50, "max_string": 500, "max_depth": 4}
_ASSUMED_WINDOW = 128_000


class View:
    """A call sees the calls that ended before it began, those that it runs inside, and itself."""

    def __init__(self, frame: Frame, runtime: Runtime, truncation: TruncationConfig, model: str) -> None:
        self._id, self._agent = frame.id, frame.agent
        self._runtime, self._truncation, self._model = runtime, truncation, model
        own = [each for each in frame.stack() if each.running and each.agent is frame.agent]
        self._scopes = [*(each.scope for each in reversed(own) if each.scope), *open_scopes.get()]
        self._hosts = [each.id for each in own[1:] if each.model_driven and frame.agent is not None]
        earlier = (runtime.finished.get(host, ()) for host in (None, *self._hosts))
        self._calls = {None, frame.id, *self._hosts, *itertools.chain(*earlier)}
        self.task: Task | None = None

    def close(self) -> None:
        """Let later calls see this one. Like a stack frame, a nested call is gone once its caller ends."""
        if self.task:
            self.task.inputs = {}
        self._runtime.finished.pop(self._id, None)
        self._runtime.finished.setdefault(self._hosts[0] if self._hosts else None, []).append(self._id)

    async def messages(self, layout: Layout, with_tools: bool) -> list[ChatMessage]:
        """The request as it now stands."""
        authored = self._authored_blocks()
        texts, dropped = await self._block_texts(authored, layout)
        fixed = {"system_prompt", *layout.blocks, *(key for key, block in authored.items() if block and block.prefix)}
        system = prompt.joined({key: text for key, text in texts.items() if key in fixed})
        changing = prompt.joined({key: text for key, text in texts.items() if key not in fixed})
        events = self.events()
        messages = prompt.transcript(events, self.task, layout, self._model if with_tools else None)
        if changing:
            messages.insert(len(messages) if layout.context_last else -1, {"role": "user", "content": changing})
        self._runtime.context_stats = ContextStats(
            len(texts), len(system) + len(changing), dropped, len(events), sum(len(event.text) for event in events)
        )
        return [{"role": "system", "content": system}, *messages] if system else messages

    def events(self) -> list[Event]:
        """Call by call, so that calls which ran side by side are not interleaved."""
        groups: dict[str | None, list[Event]] = {}
        owner = None
        for event in history.active(self._runtime.events):
            if event.call_id in self._calls:
                owner = event.call_id or owner
                groups.setdefault(owner, []).append(event)
        own = groups.pop(self._id, [])
        events = [*itertools.chain(*groups.values()), *own]
        queries = [self._runtime.event_query, *(scope.events for scope in self._scopes)]
        if query := next(filter(None, reversed(queries)), None):
            events = query.apply(events)
        if self.task and self.task not in events:  # no query or summary may take the task away
            place = next((index for index, event in enumerate(events) if event.call_id == self._id), len(events))
            events.insert(place, self.task)
        return events

    def archive_oldest(self) -> bool:
        """Collapse the older half of the history, by size. False if none is left to give up."""
        events = [event for event in self.events() if event is not self.task]
        sizes = [0 if isinstance(e, Summary) and not e.summary_text else len(e.text) + 1 for e in events]
        if not (total := sum(sizes)):
            return False
        count = next(n for n, so_far in enumerate(itertools.accumulate(sizes), 1) if so_far >= total / 2)
        history.replace(self._runtime.events, events[:count], None)
        return True

    def _authored_blocks(self) -> Blocks:
        blocks = dict(self._runtime.context._blocks)
        for scope in self._scopes:
            blocks |= scope.context
        return blocks

    async def _block_texts(self, authored: Blocks, layout: Layout) -> tuple[dict[str, str], int]:
        """Each block's text, and how many did not fit. An author's block replaces a built-in one of its name."""
        limits = self._truncation.context_block_format
        given = await prompt.render_blocks(authored, self._agent, self._runtime.context, limits)
        dropped = prompt.evict(given, self._block_tokens() * CHARS_PER_TOKEN)
        built_in = {"system_prompt": await self._system_prompt(), **layout.blocks, "state": self._state()}
        texts = built_in | dict.fromkeys(authored, "") | given
        return {key: text for key, text in texts.items() if text}, dropped

    def _block_tokens(self) -> int:
        window = local.CONTEXT_TOKENS if local.is_local(self._model) else _ASSUMED_WINDOW
        return self._truncation.max_context_tokens or max(0, window - self._truncation.response_reserve_tokens) // 2

    async def _system_prompt(self) -> str:
        docstrings = (vars(cls).get("__doc__") for cls in authored_classes(self._agent))
        docstring = next(filter(None, docstrings), "You are a careful assistant.")
        return await expand(inspect.cleandoc(docstring), {"self": self._agent})

    def _state(self) -> str:
        fields = visible_fields(self._agent) if self._agent is not None else []
        return "\n".join(f"self.{f.name} = {pformat(f.value, **_STATE_LIMITS | f.spec.limits)}" for f in fields)


def authored_classes(agent: Any) -> list[type]:
    """The agent's classes, nearest first, without the runtime's and Python's own."""
    ours = ("nooa", "builtins", "abc", "typing")
    return [cls for cls in type(agent).__mro__ if cls.__module__.partition(".")[0] not in ours]
