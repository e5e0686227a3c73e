"""Left to itself, Ollama reads about 4,000 tokens of a request and drops the rest in silence."""

from nooa.common.chat import Request

CONTEXT_TOKENS = 32_768


def serves(model: str) -> bool:
    return model.startswith(("ollama/", "ollama_chat/"))


def for_chat(request: Request) -> Request:
    """litellm's `ollama/` is the endpoint for plain text, which knows neither turns nor tools."""
    if not serves(request["model"]):
        return request
    model = f"ollama_chat/{request['model'].partition('/')[2]}"
    extra_body = {"truncate": False} | request.get("extra_body", {})
    return {"num_ctx": CONTEXT_TOKENS} | request | {"model": model, "extra_body": extra_body}
