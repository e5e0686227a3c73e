"""Replace stretches of an agent's history with a summary that a model writes."""

import logging
from collections.abc import Callable, Sequence
from typing import Self

from nooa import tracing
from nooa.agent import Agent
from nooa.agentdoc import truncating_pformat
from nooa.call import LLMCallContext
from nooa.common.text import CHARS_PER_TOKEN
from nooa.config import MethodSummarizerConfig, TokenBudgetConfig
from nooa.events import Event, Summary
from nooa.frames import current_call_id
from nooa.invocation.dispatch import runtime_of
from nooa.results.replies import text_of
from nooa.state.hooks import AgentCallContext, Proceed
from nooa.unifiedllm import ProviderError, UnifiedLLM

_INSTRUCTIONS = (
    "Summarize this history of an agent's work in at most {chars} characters, so that the agent can go on without it."
    " Keep results, decisions, names of variables, exact figures and what is still to do. Reply with the summary alone."
)
_LONGEST_EVENT = 4000


class _Summarizer:
    uninstall: Callable[[], None]

    def __init__(self, agent: Agent, llm: UnifiedLLM | None) -> None:
        self._agent, self._llm = agent, llm

    async def _collapse(self, events: Sequence[Event], target_chars: int, call_id: str | None = None) -> None:
        """If no summary comes, the history stays as it is: the agent's own work must not fail for that."""
        llm = self._llm or self._agent.llm
        texts = (f"[{e.event_type}] {truncating_pformat(e.text, max_chars=_LONGEST_EVENT)}" for e in events if e.text)
        messages = [
            {"role": "system", "content": _INSTRUCTIONS.format(chars=target_chars)},
            {"role": "user", "content": "\n\n".join(texts)},
        ]
        try:
            response = await tracing.traced_request(llm, messages, runtime_of(self._agent).has_untraced_history)
        except ProviderError as error:
            logging.getLogger("nooa").warning("The history was not summarized: %s", error)
            return
        if summary := text_of(response):
            self._agent.runtime.log.replace(events, summary, call_id)


class TokenBudgetSummarizer(_Summarizer):
    """Before a request whose history is over budget, summarizes all but the latest events."""

    config: TokenBudgetConfig

    @classmethod
    def install(cls, agent: Agent, config: TokenBudgetConfig | None = None, *, llm: UnifiedLLM | None = None) -> Self:
        self = cls(agent, llm)
        self.config = config or TokenBudgetConfig()
        self.uninstall = agent.event_manager.intercept("llm_call", self._before_request)
        return self

    async def _before_request(self, request: LLMCallContext, proceed: Proceed[LLMCallContext]) -> LLMCallContext:
        view = request.view
        if view.stats and view.stats.events_chars > self.config.max_tokens * CHARS_PER_TOKEN:
            events = view.events()
            cut = max(0, len(events) - self.config.preserve_recent)
            while 0 < cut < len(events) and events[cut].tool_call_id:
                cut -= 1  # a tool's answer stays with its call
            older = [event for event in events[:cut] if event is not view.task]
            if not all(isinstance(event, Summary) for event in older):
                await self._collapse(older, self.config.target_chars)
                await request.render()
        return await proceed(request)


class MethodSummarizer(_Summarizer):
    """When a method returns, summarizes the events of that call."""

    config: MethodSummarizerConfig

    @classmethod
    def install(
        cls, agent: Agent, config: MethodSummarizerConfig | None = None, *, llm: UnifiedLLM | None = None
    ) -> Self:
        self = cls(agent, llm)
        self.config = config or MethodSummarizerConfig()
        self.uninstall = agent.event_manager.intercept("agent_call", self._after_call)
        return self

    async def _after_call(self, call: AgentCallContext, proceed: Proceed[AgentCallContext]) -> AgentCallContext:
        call = await proceed(call)
        if call.outermost and self.config.exclude_root:
            return call
        call_id = current_call_id()
        events = [event for event in self._agent.runtime.log.active if call_id in event.callers]
        if len(events) >= self.config.min_events:
            # Whoever could see the call may see its summary, and no other: a nested call stays hidden from its host.
            shallowest = min(events, key=lambda event: len(event.callers))
            await self._collapse(events, self.config.target_chars, shallowest.call_id)
        return call
