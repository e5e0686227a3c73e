"""What the runtime keeps for one agent."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nooa.config import ExecutionConfig, TruncationConfig
from nooa.context_blocks import ContextBlocks
from nooa.events import EventQuery
from nooa.state.event_log import EventLog
from nooa.state.hooks import EventManager
from nooa.state.transcript import Transcript
from nooa.unifiedllm import UnifiedLLM


class ContextStats(NamedTuple):
    """The make-up of the latest request. `prompt_tokens` is the provider's count, if it gave one."""

    context_blocks_count: int
    context_blocks_chars: int
    context_blocks_dropped: int
    events_count: int
    events_chars: int
    prompt_tokens: int | None = None


@dataclass(eq=False, repr=False)
class Runtime:
    """A standalone function gets a new one, with no agent, for each call."""

    agent: Any
    llm: UnifiedLLM
    truncation: TruncationConfig = field(default_factory=TruncationConfig)
    execution: ExecutionConfig = field(default_factory=ExecutionConfig)
    context: ContextBlocks = field(default_factory=ContextBlocks)
    event_query: EventQuery | None = None
    context_stats: ContextStats | None = None
    has_untraced_history: bool = False  # which a later request would carry into its span

    def __post_init__(self) -> None:
        self.log = EventLog()
        self.event_manager = EventManager(self.log, self.agent)
        # By the model that is offered tools, and by whether a query picks the events.
        self.transcripts: dict[tuple[str | None, bool], Transcript] = {}
        self._last_in_line: Future[None] | None = None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait for the calls ahead. Unlike an asyncio lock, this serves any thread and any event loop."""
        mine: Future[None] = Future()
        mine.set_running_or_notify_cancel()  # so that a cancelled waiter cannot cancel it
        ahead, self._last_in_line = self._last_in_line, mine
        try:
            if ahead and not ahead.done():
                await asyncio.wrap_future(ahead)
            yield
        finally:
            if ahead and not ahead.done():
                ahead.add_done_callback(lambda _: mine.set_result(None))
            else:
                if self._last_in_line is mine:
                    self._last_in_line = None
                mine.set_result(None)
