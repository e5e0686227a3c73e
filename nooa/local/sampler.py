"""Picks the tokens of one reply, within a JSON schema if there is one."""

import ctypes
import json
import weakref
from typing import Any

import llama_cpp as llama
import numpy as np
from llama_cpp.llama_grammar import JSON_GBNF, json_schema_to_gbnf

_TOP_K, _MIN_P = 40, 0.05
_CANDIDATE = np.dtype([("id", np.intc), ("logit", np.single), ("p", np.single)])


class Sampler:
    def __init__(self, vocabulary: Any, schema: Any, temperature: float, top_p: float, seed: int | None) -> None:
        self._choice = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        weakref.finalize(self, llama.llama_sampler_free, self._choice)
        for step in (
            llama.llama_sampler_init_top_k(_TOP_K),
            llama.llama_sampler_init_top_p(top_p, 1),
            llama.llama_sampler_init_min_p(_MIN_P, 1),
            llama.llama_sampler_init_temp(temperature),
            llama.llama_sampler_init_dist(llama.LLAMA_DEFAULT_SEED if seed is None else seed),
        ):
            llama.llama_sampler_chain_add(self._choice, step)
        self._grammar = None if schema is None else _grammar(vocabulary, schema)
        if self._grammar:
            weakref.finalize(self, llama.llama_sampler_free, self._grammar)

    def __call__(self, logits: Any) -> int:
        """The grammar is slow, so it sees the whole vocabulary only if it refuses all of the likeliest tokens."""
        candidates = self._allowed(np.argpartition(logits, -_TOP_K)[-_TOP_K:], logits)
        if not len(candidates):
            candidates = self._allowed(np.arange(len(logits)), logits)
        if not len(candidates):
            raise ValueError("No reply can fit this schema.")
        token = int(candidates["id"][_apply(self._choice, candidates)])
        if self._grammar:
            llama.llama_sampler_accept(self._grammar, token)
        return token

    def _allowed(self, tokens: Any, logits: Any) -> Any:
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"], candidates["logit"] = tokens, logits[tokens]
        if self._grammar:
            _apply(self._grammar, candidates)
        return candidates[np.isfinite(candidates["logit"])]


def _apply(sampler: Any, candidates: Any) -> int:
    """Changes the candidates in place, and gives the index of the chosen one if the sampler chooses."""
    array = llama.llama_token_data_array(candidates.ctypes.data_as(llama.llama_token_data_p), len(candidates), -1)
    llama.llama_sampler_apply(sampler, ctypes.byref(array))
    return int(array.selected)


def _grammar(vocabulary: Any, schema: Any) -> Any:
    """That of any JSON object, for a schema that llama.cpp cannot express. Validation still enforces it."""
    try:
        rules = json_schema_to_gbnf(json.dumps(schema))
    except (ValueError, LookupError, TypeError, AssertionError, RecursionError):
        rules = JSON_GBNF
    exact = llama.llama_sampler_init_grammar(vocabulary, rules.encode(), b"root")
    return exact or llama.llama_sampler_init_grammar(vocabulary, JSON_GBNF.encode(), b"root")
