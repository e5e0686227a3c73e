"""What one call sees of its agent: which blocks, and which stretch of the history."""

import inspect
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nooa import local
from nooa.agentdoc import visible_fields
from nooa.agentdoc.preview import preview
from nooa.agentdoc.stubs import without_known
from nooa.common.text import CHARS_PER_TOKEN, paragraphs
from nooa.config import TruncationConfig
from nooa.context_blocks import Blocks, open_scopes
from nooa.events import Event, EventQuery, Summary, Task
from nooa.frames import Frame
from nooa.prompting.block_updates import BlockUpdates
from nooa.prompting.layout import Layout, as_messages, evict, joined, render_blocks
from nooa.prompting.templates import expand
from nooa.state.runtime import ContextStats, Runtime
from nooa.state.transcript import Transcript
from nooa.unifiedllm import ollama
from nooa.unifiedllm.turns import ChatMessage, alternating

_STATE_LIMITS = {"max_length": 50, "max_string": 500, "max_depth": 4}
_ASSUMED_WINDOW = 128_000


class View:
    """It is open from when the call's turn comes until `close`. `stats` describes its latest request."""

    def __init__(self, frame: Frame, runtime: Runtime, truncation: TruncationConfig, model: str) -> None:
        self._id, self._agent = frame.id, frame.agent
        self._runtime, self._truncation, self._model = runtime, truncation, model
        own = [each for each in frame.stack() if each.running and each.agent is frame.agent]
        self._scopes = [*(each.scope for each in reversed(own) if each.scope), *open_scopes.get()]
        self._hosts = [each.id for each in own[1:] if each.model_driven and frame.agent is not None]
        self._calls = runtime.log.open_call(self._id, self._hosts)
        self._updates = BlockUpdates()
        self.task: Task | None = None
        self.stats: ContextStats | None = None

    def close(self) -> None:
        if self.task:
            self.task.inputs = {}
        self._runtime.log.close_call(self._id, self._hosts)

    async def messages(self, layout: Layout, with_tools: bool) -> list[ChatMessage]:
        """The request as it now stands."""
        authored = self._runtime.context.within(self._scopes)
        texts, dropped = await self._block_texts(authored, layout)
        fixed = {"system_prompt", *layout.blocks, *(key for key, block in authored.items() if block and block.prefix)}
        system = joined({key: text for key, text in texts.items() if key in fixed})
        changing = {key: text for key, text in texts.items() if key not in fixed}
        block_chars = len(system) + len(joined(changing))
        system = paragraphs(system, layout.instructions)
        events = self.events()
        with self._transcript(with_tools) as transcript:
            transcript.update(events)
            messages = transcript.messages(self.task, as_messages(layout.examples), layout.task)
            self.stats = ContextStats(len(texts), block_chars, dropped, len(events), transcript.chars)
        self._runtime.context_stats = self.stats
        messages = alternating(as_messages(layout.demonstration) + messages)
        room = self._block_tokens() * CHARS_PER_TOKEN
        self._updates.add_to(messages, changing, last=layout.context_last, most_chars=room)
        if system:
            messages.insert(0, {"role": "system", "content": system})
        return messages

    def events(self) -> list[Event]:
        """The history that a request holds."""
        past, recent = self._runtime.log.seen_by(self._id, self._calls)
        if (query := self._query()) is None:
            events = past + recent
        elif query.call_id == "current":
            events = query.pick(reversed(recent))
        else:
            events = query.pick(itertools.chain(reversed(recent), reversed(past)))
        if self.task and self.task not in reversed(events):  # no query or summary may take the task away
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
        self._runtime.log.replace(events[:count], None)
        return True

    def _query(self) -> EventQuery | None:
        """The innermost scope's, else the agent's."""
        return next((scope.events for scope in reversed(self._scopes) if scope.events), self._runtime.event_query)

    @contextmanager
    def _transcript(self, with_tools: bool) -> Iterator[Transcript]:
        """That of the latest request of this kind. It is taken away meanwhile, so that no other thread uses it."""
        tool_user = self._model if with_tools else None
        kind = tool_user, self._query() is not None
        transcript = self._runtime.transcripts.pop(kind, None) or Transcript(tool_user)
        yield transcript
        self._runtime.transcripts[kind] = transcript

    async def _block_texts(self, authored: Blocks, layout: Layout) -> tuple[dict[str, str], int]:
        """Each block's text, and how many did not fit. An author's block replaces a built-in one of its name."""
        limits = self._truncation.context_block_format
        given = await render_blocks(authored, self._agent, self._runtime.context, limits)
        dropped = evict(given, self._block_tokens() * CHARS_PER_TOKEN)
        system_prompt = "" if "system_prompt" in authored else await self._system_prompt()
        known = paragraphs(system_prompt, *given.values())  # an author may have put doc(x) there
        own = {key: without_known(text, known) for key, text in layout.blocks.items()}
        built_in = {"system_prompt": system_prompt, **own, "state": self._state()}
        texts = built_in | dict.fromkeys(authored, "") | given
        return {key: text for key, text in texts.items() if text}, dropped

    def _block_tokens(self) -> int:
        window = ollama.CONTEXT_TOKENS if ollama.serves(self._model) else _ASSUMED_WINDOW
        window = local.CONTEXT_TOKENS if local.is_local(self._model) else window
        return self._truncation.max_context_tokens or max(0, window - self._truncation.response_reserve_tokens) // 2

    async def _system_prompt(self) -> str:
        docstrings = (vars(cls).get("__doc__") for cls in authored_classes(self._agent))
        docstring = next(filter(None, docstrings), "You are a careful assistant.")
        return await expand(inspect.cleandoc(docstring), {"self": self._agent})

    def _state(self) -> str:
        fields = visible_fields(self._agent) if self._agent is not None else []
        return "\n".join(f"self.{f.name} = {preview(f.value, **_STATE_LIMITS | f.spec.limits)}" for f in fields)


def authored_classes(agent: Any) -> list[type]:
    """The agent's classes, nearest first, without the runtime's and Python's own."""
    ours = ("nooa", "builtins", "abc", "typing")
    return [cls for cls in type(agent).__mro__ if cls.__module__.partition(".")[0] not in ours]
