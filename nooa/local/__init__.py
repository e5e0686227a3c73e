"""The embedded model: SmolLM2, or any GGUF file, on llama.cpp. It needs the extra `[local]`."""

CONTEXT_TOKENS = 8192


def is_local(model: str) -> bool:
    return model == "local" or model.startswith("local/")
