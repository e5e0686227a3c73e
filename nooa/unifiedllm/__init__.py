"""Model clients."""

from nooa.unifiedllm.client import CompletionClient, LLMResponse, ToolCall, UnifiedLLM
from nooa.unifiedllm.failures import ProviderError
from nooa.unifiedllm.fake import FakeLLMClient
from nooa.unifiedllm.registry import get_llm_client, register_alias
from nooa.unifiedllm.retry import RetryConfig

__all__ = [
    "CompletionClient",
    "FakeLLMClient",
    "LLMResponse",
    "ProviderError",
    "RetryConfig",
    "ToolCall",
    "UnifiedLLM",
    "get_llm_client",
    "register_alias",
]
