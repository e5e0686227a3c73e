"""Text to vectors: all-MiniLM-L6-v2 on this machine, a litellm model, or the user's own function."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from nooa.common.redact import redact
from nooa.memory.config import Embed, MemoryConfig

_LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_LOCAL_TOKENS = 256  # the length that the model was published for
_LOCAL_LIBRARIES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")


class EmbeddingError(RuntimeError):
    """The embedding model gave no vectors."""


@dataclass(frozen=True)
class Embedder:
    """Vectors are comparable only under the same `name`."""

    name: str
    embed: Embed


def choose_embedder(config: MemoryConfig) -> Embedder | None:
    """None means keywords alone."""
    choice = config.embedding
    if callable(choice):
        _require("numpy")
        return Embedder(getattr(choice, "__qualname__", type(choice).__qualname__), choice)
    choice = os.environ.get("NOOA_MEMORY_EMBEDDING") or choice
    if choice is None or choice == "none" or (choice == "auto" and not all(map(find_spec, _LOCAL_LIBRARIES))):
        return None
    if choice in ("auto", "local"):
        _require(*_LOCAL_LIBRARIES)
        try:
            return Embedder(_LOCAL_MODEL, _local_model())
        except OSError as error:
            if choice == "local":
                raise
            logging.getLogger(__name__).warning(
                "Memory uses keywords alone: %s is out of reach (%s)", _LOCAL_MODEL, error
            )
            return None
    _require("numpy")
    size = config.embedding_options.get("dimensions")
    return Embedder(f"{choice}:{size}" if size else choice, partial(_ask_litellm, choice, config.embedding_options))


def _require(*libraries: str) -> None:
    if missing := [name for name in libraries if not find_spec(name)]:
        raise ImportError(f"Embeddings need {', '.join(missing)}: pip install 'nooa-opt[memory]'")


@cache
def _local_model() -> Embed:
    import numpy as np
    import onnxruntime
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer

    def fetch(file: str) -> str:
        cached = try_to_load_from_cache(_LOCAL_MODEL, file)
        return cached if isinstance(cached, str) else hf_hub_download(_LOCAL_MODEL, file)

    tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
    tokenizer.enable_truncation(_LOCAL_TOKENS)
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # spinning starves a busy machine
    session = onnxruntime.InferenceSession(fetch("onnx/model.onnx"), options, providers=["CPUExecutionProvider"])

    def embed_one(text: str) -> Any:
        # One text at a time wastes nothing on padding, and gives a vector that does not depend on its batch.
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, inputs)[0][0].mean(axis=0)

    return lambda texts: [embed_one(text) for text in texts]


def _ask_litellm(model: str, options: dict[str, Any], texts: list[str]) -> Sequence[Sequence[float]]:
    import openai

    from nooa.unifiedllm.providers import litellm

    try:
        response = litellm().embedding(model=model, input=texts, **{"timeout": 60} | options)
    except openai.OpenAIError as error:  # the base of litellm's errors for every provider
        raise EmbeddingError(redact(f"{model}: {error}", also=[options.get("api_key")])) from None
    return [item["embedding"] for item in sorted(response.data, key=lambda item: item["index"])]
