"""A GGUF model on llama.cpp: its tokens, its chat template, and what it remembers of several sequences."""

import ctypes
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any

import llama_cpp as llama
import numpy as np
from llama_cpp.llama_chat_format import CHATML_CHAT_TEMPLATE, Jinja2ChatFormatter

from nooa.local import CONTEXT_TOKENS
from nooa.local.rows import SLOTS, Row


class Model:
    def __init__(self, path: str) -> None:
        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        llama.llama_backend_init()
        loading = llama.llama_model_default_params()
        loading.n_gpu_layers = 0
        weights = llama.llama_model_load_from_file(os.fsencode(path), loading)
        context = llama.llama_init_from_model(weights, _context_settings()) if weights else None
        if not (weights and context):
            raise ValueError(f"{path} is not a whole GGUF file that llama.cpp can read.")
        self.vocabulary: Any = llama.llama_model_get_vocab(weights)
        self.can_rewind = not (llama.llama_model_is_recurrent(weights) or llama.llama_model_is_hybrid(weights))
        self._context = context
        self._memory: Any = llama.llama_get_memory(context)
        self._batch = llama.llama_batch_init(CONTEXT_TOKENS, 0, 1)
        template = llama.llama_model_chat_template(weights, None)
        ends = llama.llama_vocab_eos(self.vocabulary), llama.llama_vocab_bos(self.vocabulary)
        eos, bos = (self.piece(token, special=True).decode() if token >= 0 else "" for token in ends)
        self._format: Any = Jinja2ChatFormatter(template.decode() if template else CHATML_CHAT_TEMPLATE, eos, bos)

    def prompt(self, messages: list[dict[str, str]]) -> list[int]:
        text = self._format(messages=messages).prompt.encode(errors="replace")
        tokens: Any = (llama.llama_token * (len(text) + 1))()
        return list(tokens[: llama.llama_tokenize(self.vocabulary, text, len(text), tokens, len(tokens), False, True)])

    def piece(self, token: int, special: bool = False) -> bytes:
        buffer: Any = ctypes.create_string_buffer(1024)
        return bytes(buffer[: llama.llama_token_to_piece(self.vocabulary, token, buffer, len(buffer), 0, special)])

    def ends_reply(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self.vocabulary, token))

    def read(self, rows: Sequence[Row]) -> bool:
        """False, with nothing read, if the memory has no room for them."""
        batch = self._batch
        batch.n_tokens = len(rows)
        for index, row in enumerate(rows):
            batch.token[index], batch.pos[index], batch.logits[index] = row.token, row.position, row.predicts
            batch.n_seq_id[index], batch.seq_id[index][0] = 1, row.slot
        status = llama.llama_decode(self._context, batch)
        if status not in (0, 1):
            raise RuntimeError(f"llama.cpp failed with status {status}.")
        return bool(status == 0)

    def logits(self, row: int) -> Any:
        size = llama.llama_vocab_n_tokens(self.vocabulary)
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(self._context, row), (size,))

    def forget(self, slot: int, start: int) -> None:
        llama.llama_memory_seq_rm(self._memory, slot, start, -1)

    def share(self, source: int, target: int) -> None:
        """The two slots then hold the same tokens, which take room only once."""
        llama.llama_memory_seq_cp(self._memory, source, target, -1, -1)


def _context_settings() -> Any:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    settings = llama.llama_context_default_params()
    settings.n_ctx = settings.n_batch = CONTEXT_TOKENS
    settings.n_seq_max, settings.kv_unified = SLOTS, True
    settings.n_threads = settings.n_threads_batch = min(cores or 1, 8)
    settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
    return settings
