"""A scripted client, for testing agents."""

import json
from collections import deque
from collections.abc import Iterable
from typing import Any, Self

from nooa.unifiedllm.client import LLMResponse, ToolCall, UnifiedLLM


class FakeLLMClient(UnifiedLLM):
    """Gives its responses in order, and then empty ones."""

    def __init__(self, scripted_responses: Iterable[LLMResponse] | None = None) -> None:
        self.model = "fake-model"
        self.call_count = 0
        self.last_messages: list[dict[str, Any]] = []
        self.last_tools: Any = None
        self._responses = deque(scripted_responses or ())

    async def acall(
        self, messages: list[dict[str, Any]], tools: Any = None, output_model: Any = None, **options: Any
    ) -> LLMResponse:
        self.call_count += 1
        self.last_messages, self.last_tools = messages, tools
        return self._responses.popleft() if self._responses else _response("")

    @classmethod
    def simple_message(cls, message: str) -> Self:
        return cls([_response(message)])

    @classmethod
    def with_tool_call(cls, tool_name: str, tool_args: dict[str, Any], message: str | None = None) -> Self:
        return cls([_response(message or "", ToolCall("call_1", tool_name, json.dumps(tool_args)))])

    @classmethod
    def with_code_responses(cls, code_strings: Iterable[str]) -> Self:
        """Each is the text of a reply, not a tool call."""
        return cls(map(_response, code_strings))

    @classmethod
    def with_reasoning(cls, reasoning: str, message: str) -> Self:
        return cls([_response(message, reasoning=reasoning)])


def _response(content: str, *calls: ToolCall, reasoning: str | None = None) -> LLMResponse:
    message = {"role": "assistant", "content": content}
    return LLMResponse(None, content, list(calls), "tool_calls" if calls else "stop", message, reasoning)
