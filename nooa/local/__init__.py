"""The embedded model: SmolLM, or any GGUF file, on llama.cpp. It needs the extra `[local]`."""

CONTEXT_TOKENS = 8192
MOST_AT_ONCE = 8  # requests answered together. More would be little faster in all, and slower for each


def is_local(model: str) -> bool:
    return model == "local" or model.startswith("local/")
