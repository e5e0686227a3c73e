"""The client that strategies talk to."""

from abc import ABC, abstractmethod
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from nooa.unifiedllm import transport


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class LLMResponse:
    raw_response: Any
    content: str
    tool_calls: list[ToolCall]
    finish_reason: str
    assistant_message: dict[str, Any]
    reasoning: str | None = None
    usage: dict[str, Any] | None = None


class UnifiedLLM(ABC):
    model: str

    @abstractmethod
    async def acall(
        self, messages: list[dict[str, Any]], tools: Any = None, output_model: Any = None, **options: Any
    ) -> LLMResponse:
        """Send one chat request."""


# The model of an agent that names none: that of the running agent, or the one that a host program sets.
inherited_llm: ContextVar[UnifiedLLM | None] = ContextVar("inherited_llm", default=None)


class CompletionClient(UnifiedLLM):
    def __init__(self, model: str, **overrides: Any) -> None:
        self.model, self.overrides = model, overrides
        transport.current().announce(model)

    async def acall(
        self, messages: list[dict[str, Any]], tools: Any = None, output_model: Any = None, **options: Any
    ) -> LLMResponse:
        request = {"model": self.model, "messages": messages, **self.overrides, **options}
        if tools:
            request["tools"] = tools
        if output_model:
            schema = {"name": output_model.__name__, "schema": output_model.model_json_schema()}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        reply = await transport.current().send(request)
        message = reply["message"]
        calls = [ToolCall(call["id"], **call["function"]) for call in message.get("tool_calls", ())]
        return LLMResponse(
            reply, message["content"] or "", calls, reply["finish_reason"], message, usage=reply["usage"]
        )
