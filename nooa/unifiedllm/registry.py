"""Makes a client from a model's name."""

from typing import Any

from nooa.unifiedllm.client import CompletionClient


def get_llm_client(name: str, **overrides: Any) -> CompletionClient:
    """A client for a litellm model string, or for the embedded model `local`."""
    return CompletionClient(name, **overrides)
