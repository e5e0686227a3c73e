"""The client that strategies talk to."""

from abc import ABC, abstractmethod
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from nooa.common.chat import Reply
from nooa.unifiedllm import transport
from nooa.unifiedllm.schema import response_format


@dataclass
class ToolCall:
    """`arguments` is JSON text."""

    id: str
    name: str
    arguments: str

    def as_message_part(self) -> dict[str, Any]:
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": self.arguments}}


@dataclass
class LLMResponse:
    raw_response: Any
    content: str
    tool_calls: list[ToolCall]
    finish_reason: str
    assistant_message: dict[str, Any]
    reasoning: str | None = None
    usage: dict[str, Any] | None = None

    @classmethod
    def from_reply(cls, reply: Reply) -> "LLMResponse":
        message = reply["message"]
        calls = [
            ToolCall(
                call.get("id") or f"call_{number}", call["function"]["name"], call["function"].get("arguments") or "{}"
            )
            for number, call in enumerate(message.get("tool_calls") or ())
        ]
        content, reasoning = message.get("content") or "", message.get("reasoning_content")
        return cls(reply, content, calls, reply["finish_reason"], message, reasoning, reply["usage"])


class UnifiedLLM(ABC):
    """Subclass it, with `model` and `acall`, to reach a model in a way of your own."""

    model: str

    @property
    def calls_tools(self) -> bool:
        """If not, CodeAct asks for fenced code."""
        return True

    @abstractmethod
    async def acall(
        self, messages: list[dict[str, Any]], tools: Any = None, output_model: Any = None, **options: Any
    ) -> LLMResponse:
        """Send one chat request. `tools` are in OpenAI's format, and `output_model` is a pydantic model."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"


def as_client(llm: Any) -> UnifiedLLM:
    if not hasattr(llm, "acall"):
        example = llm if isinstance(llm, str) else "local"
        raise TypeError(f"llm= takes a client, such as get_llm_client({example!r}), not {type(llm).__name__}.")
    client: UnifiedLLM = llm
    return client


# The model of an agent that names none: that of the running agent, or the one that a host program sets.
inherited_llm: ContextVar[UnifiedLLM | None] = ContextVar("inherited_llm", default=None)


class CompletionClient(UnifiedLLM):
    """`overrides`, such as `api_base` or `temperature`, join every request. A call's own options beat them."""

    def __init__(self, model: str, *, tool_calling: bool | None = None, **overrides: Any) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ValueError(f"A model is named by text, such as 'openai/gpt-5-mini', not by {model!r}.")
        self.model, self._tool_calling = model, tool_calling
        self._overrides = {name: value for name, value in overrides.items() if value is not None}
        transport.current().announce(model)

    @property
    def calls_tools(self) -> bool:
        return self._tool_calling is not False and transport.current().calls_tools(self.model)

    async def acall(
        self, messages: list[dict[str, Any]], tools: Any = None, output_model: Any = None, **options: Any
    ) -> LLMResponse:
        request = {"model": self.model, "messages": messages, **self._overrides, **options}
        if tools:
            request["tools"] = tools
        if output_model:
            request["response_format"] = response_format(output_model)
        return LLMResponse.from_reply(await transport.current().send(request))
