"""Converts a SmolLM2 or SmolLM3 checkpoint from safetensors to GGUF, with no torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from rich.console import Console
from rich.progress import track

# Below this width, four-bit weights cost too much accuracy for the little time that they save.
_WIDE = 2048
_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "llama-bpe"}
# SmolLM3 thinks aloud for minutes unless told not to, and today's date in its prompt would change its answers daily.
_SMOLLM3_SETTINGS = "{%- set enable_thinking = false -%}{%- macro strftime_now(_) -%}08 July 2025{%- endmacro -%}"


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, config["model_type"])
    _describe_model(writer, config)
    _describe_tokenizer(writer, source, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    kinds = gguf.GGMLQuantizationType
    tensors = [tensor for shard in sorted(source.glob("*.safetensors")) for tensor in _tensors(shard)]
    for name, halves in track(tensors, "Converting the model", console=Console(stderr=True)):
        weights = (halves.astype(np.uint32) << 16).view(np.float32)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates adjacent pairs, where the checkpoint rotates the two halves of a head.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        coarse = config["hidden_size"] >= _WIDE and "embed" not in name
        kind = kinds.F32 if weights.ndim == 1 else kinds.Q4_0 if coarse else kinds.Q8_0
        writer.add_tensor(str(names.get_name(name, [".weight"])), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """The bits of each, read directly, because the safetensors package cannot give bfloat16 to numpy."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int(data[:8].view("<u8")[0])
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        yield name, data[start + begin : start + end].view("<u2").reshape(entry["shape"])


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    vocabulary = tokenizer["model"]["vocab"] | special
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_template(source, config))


def _template(source: Path, config: dict[str, Any]) -> str:
    if config["model_type"] == "smollm3":
        return _SMOLLM3_SETTINGS + (source / "chat_template.jinja").read_text(encoding="utf-8")
    return str(json.loads((source / "tokenizer_config.json").read_bytes())["chat_template"])
