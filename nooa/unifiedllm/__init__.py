"""Model clients."""

from nooa.unifiedllm.client import CompletionClient, LLMResponse, ToolCall, UnifiedLLM
from nooa.unifiedllm.registry import get_llm_client

__all__ = ["CompletionClient", "LLMResponse", "ToolCall", "UnifiedLLM", "get_llm_client"]
