"""Finds the GGUF file for a model name, downloading and converting SmolLM on first use."""

import importlib.util
import os
import tempfile
from pathlib import Path

SIZES = {
    "135M": "SmolLM2-135M-Instruct",
    "360M": "SmolLM2-360M-Instruct",
    "1.7B": "SmolLM2-1.7B-Instruct",
    "3B": "SmolLM3-3B",
}
DEFAULT_SIZE = "3B"


class LocalModelError(RuntimeError):
    """The embedded model cannot be found, loaded or run."""


def locate(model: str) -> Path:
    """Where the weights of `model` are, or will be. Nothing is downloaded."""
    if importlib.util.find_spec("llama_cpp") is None:
        raise LocalModelError("The embedded model is not installed. Install nooa-opt again with the extra [local].")
    name = model.partition("/")[2] or DEFAULT_SIZE
    if name.endswith(".gguf"):
        if not Path(name).expanduser().is_file():
            raise LocalModelError(f"There is no model file at {name}.")
        return Path(name).expanduser()
    size = name.upper().removeprefix("SMOLLM2-").removeprefix("SMOLLM3-").removesuffix("-INSTRUCT")
    if size not in SIZES:
        choices = ", ".join(f"local/{size}" for size in SIZES)
        raise LocalModelError(f"Unknown embedded model {model!r}. Use {choices} or local/PATH.gguf.")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "nooa" / f"{SIZES[size]}.gguf"


def fetch(model: str) -> Path:
    """The weights of `model`, made now if this is their first use."""
    path = locate(model)
    if not path.exists():
        from huggingface_hub import snapshot_download

        from nooa.local.convert import convert

        files = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "model*.safetensors"]
        try:
            source = snapshot_download(f"HuggingFaceTB/{path.stem}", allow_patterns=files)
        except OSError as error:
            raise LocalModelError(f"Could not download {path.stem}: {error}") from error
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            convert(Path(source), Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    return path
