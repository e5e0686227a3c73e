"""Finds out that a model has no key before any request is sent.

Left alone, litellm would send OPENAI_API_KEY to many a provider whose own key is missing.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from nooa.unifiedllm import endpoint
from nooa.unifiedllm.providers import litellm
from nooa_opt.broker.prices import ON_THIS_MACHINE, charges
from nooa_opt.errors import BadInput

# These sign in by means of their own, and only a call can show whether those work.
_SIGN_IN = ("bedrock", "sagemaker", "vertex_ai", "databricks", "oci", "sap", "github_copilot", "chatgpt")
_OWN_SERVERS = ("hosted_vllm", "litellm_proxy", *ON_THIS_MACHINE)
_AZURE = ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_CLIENT_ID")
# Where litellm reads more than PROVIDER_API_KEY, or something else, and has no function that says so.
_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "azure": _AZURE,
    "azure_ai": ("AZURE_AI_API_KEY", *_AZURE),
    "cohere_chat": ("COHERE_API_KEY", "CO_API_KEY"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "lambda_ai": ("LAMBDA_API_KEY",),
    "meta_llama": ("LLAMA_API_KEY",),
    "opencode_go": ("OPENCODE_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "replicate": ("REPLICATE_API_KEY", "REPLICATE_API_TOKEN"),
    "snowflake": ("SNOWFLAKE_JWT",),
    "watsonx": ("WATSONX_API_KEY", "WATSONX_APIKEY", "WX_API_KEY", "WATSONX_TOKEN", "WATSONX_ZENAPIKEY"),
}


def is_set(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())


def check_key(model: str, route: Mapping[str, str]) -> str | None:
    """Raises if the model needs a key and has none. If it has none but may need none, gives the variable for one."""
    if endpoint.serves({"model": model, **route}):
        variable = endpoint.KEY_VARIABLES[model.partition("/")[0]]
        return None if "api_key" in route or is_set(variable) else variable
    library = litellm()
    try:
        _, provider, found, address = library.get_llm_provider(model)
    except library.BadRequestError:
        hint = f"openai/{model} for an OpenAI-style endpoint" if route else "openai/NAME, anthropic/NAME or local"
        raise BadInput(f"Cannot tell which provider serves {model!r}. Put the provider first, as in {hint}.") from None
    if "api_key" in route or (found or "").strip() or provider.startswith(_SIGN_IN):
        return None
    provider = provider.removeprefix("text-completion-").removesuffix("_text")  # These routes share a key.
    # litellm's own check knows only some providers. It also asks for settings that are no keys.
    asked_for = [name for name in library.validate_environment(model)["missing_keys"] if name.endswith("_API_KEY")]
    variables = _variables(provider) or asked_for or [f"{provider.upper()}_API_KEY"]
    if any(map(is_set, variables)):
        return None
    hosted = asked_for or charges(provider) or (address or "").startswith("https://")
    if provider in _OWN_SERVERS or not hosted:
        return variables[0]
    aside = " Keys come from the environment: .env is not read." if Path(".env").is_file() else ""
    raise BadInput(f"{model} needs a key. Set {variables[0]}, or use --model local, which needs none.{aside}")


def _variables(provider: str) -> Sequence[str]:
    from litellm.llms.openai_like.json_loader import JSONProviderRegistry

    described = JSONProviderRegistry.get(provider)
    return described.api_key_envs if described else _VARIABLES.get(provider, ())
