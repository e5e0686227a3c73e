"""Makes a client from a model's name."""

from typing import Any

from nooa.unifiedllm.client import CompletionClient

# The model to use when none is named, by the first of these keys that is set.
MODEL_FOR_KEY = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai/gpt-6.1-terra",
    "GEMINI_API_KEY": "gemini/gemini-3.8-flash",
    "MISTRAL_API_KEY": "mistral/mistral-large-latest",
    "GROQ_API_KEY": "groq/openai/gpt-oss-120b",
}
_aliases: dict[str, tuple[str, dict[str, Any]]] = {}


def register_alias(alias: str, model: str, **overrides: Any) -> None:
    """Let `get_llm_client(alias)` stand for a model and its settings."""
    _aliases[alias] = model, overrides


def get_llm_client(name: str, *, client_type: str | None = None, **overrides: Any) -> CompletionClient:
    """A client for an alias, a litellm model string, or the embedded model `local`."""
    if client_type not in (None, "completion", "responses"):
        raise ValueError(f"client_type is 'completion' or 'responses', not {client_type!r}.")
    model, preset = _aliases.get(name, (name, {}))
    if client_type:
        overrides["client_type"] = client_type
    return CompletionClient(model, **preset | overrides)
