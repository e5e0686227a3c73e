"""Finding and ranking records, by keywords and, when there is a model, by meaning."""

import time
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nooa.memory import keywords
from nooa.memory.config import MemoryConfig
from nooa.memory.embedding import choose_embedder
from nooa.memory.records import Memory
from nooa.memory.store import Store

if TYPE_CHECKING:
    from nooa.memory.vectors import Vectors

_CANDIDATES = 50
_SIMILAR = 10
_LINKS_FOLLOWED = 5
_CAUSAL = {"causes", "caused_by", "derived_from", "depends_on"}
_NON_CAUSAL_SHARE = 0.6


class Index:
    def __init__(self, store: Store, config: MemoryConfig) -> None:
        self._store, self._config = store, config

    @cached_property
    def vectors(self) -> "Vectors | None":
        """Made at first use, since a model may have to be loaded."""
        if embedder := choose_embedder(self._config):
            from nooa.memory.vectors import Vectors

            return Vectors(self._store, embedder)
        return None

    def embed(self, text: str, owner: str) -> Any:
        """A vector to compare with all of an owner's records, or None under keywords alone."""
        if not self.vectors:
            return None
        self.vectors.catch_up(owner)
        return self.vectors.embed([text])[0]

    def rank(self, query: str, owner: str, k: int, *, follow_links: bool) -> list[Memory]:
        if not query.strip() or k == 0:
            return []
        relevance = self._relevance(query, owner, max(_CANDIDATES, k))
        memories, now = self._store.get(relevance), time.time()
        scores = {number: relevance[number] + self._standing(memory, now) for number, memory in memories.items()}
        if follow_links:
            boosts = self._spread({number: scores[number] for number in _best(scores, max(k, _LINKS_FOLLOWED))}, owner)
            memories |= self._store.get(boosts.keys() - scores.keys())
            for number in boosts.keys() & memories.keys():
                scores[number] = boosts[number] + (scores.get(number) or self._standing(memories[number], now))
        return [memories[number] for number in _best(scores, k)]

    def similar(self, memory: Memory, vector: Any) -> list[tuple[Memory, float]]:
        """The owner's other records that are most alike: by cosine, or else by the share of words in common."""
        if self.vectors and vector is not None:
            scores = self.vectors.search(vector, memory.owner, _SIMILAR, also=())
            others = self._store.get(scores)
        else:
            others = self._store.get(keywords.search(self._store, memory.text, memory.owner, _SIMILAR))
            scores = {number: _overlap(memory.text, other.text) for number, other in others.items()}
        return [
            (others[number], scores[number])
            for number in _best(scores, _SIMILAR)
            if number in others and number != memory.number
        ]

    def _relevance(self, query: str, owner: str, limit: int) -> dict[int, float]:
        by_words = _scaled(keywords.search(self._store, query, owner, limit))
        if not self.vectors:
            return by_words
        by_meaning = _scaled(self.vectors.search(self.embed(query, owner), owner, limit, also=by_words))
        share = self._config.semantic_weight
        blend = {n: share * by_meaning.get(n, 0) + (1 - share) * by_words.get(n, 0) for n in by_words | by_meaning}
        return _scaled(blend)

    def _standing(self, memory: Memory, now: float) -> float:
        """On fixed scales: scaling over the candidates would let a second's difference in age outweigh relevance."""
        fresh = recency(now - at for at in self._store.use_times(memory.number))
        return self._config.recency_weight * fresh + self._config.importance_weight * memory.importance / 10

    def _spread(self, sources: dict[int, float], owner: str) -> dict[int, float]:
        """What each neighbour gains from its best link. A sum would let a cluster of look-alikes lift itself."""
        boosts: dict[int, float] = {}
        for source, score in sources.items():
            for other, relation, weight in self._store.neighbours(source, owner, _LINKS_FOLLOWED):
                boost = self._config.spread_weight * score * weight * (1 if relation in _CAUSAL else _NON_CAUSAL_SHARE)
                # A record is lifted towards the one that led to it, and never by a weaker one.
                if sources.get(other, 0) < score:
                    boosts[other] = max(boosts.get(other, 0), boost)
        return boosts


def recency(ages_in_seconds: Iterable[float]) -> float:
    """sigmoid(ln(sum of age^-0.5)), over the distinct whole hours of use, so that a rerun ranks alike."""
    activation: float = sum((1 + hours) ** -0.5 for hours in {max(age, 0) // 3600 for age in ages_in_seconds})
    return activation / (1 + activation)


def _best(scores: dict[int, float], k: int) -> list[int]:
    return sorted(scores, key=lambda number: (scores[number], number), reverse=True)[:k]


def _scaled(scores: dict[int, float]) -> dict[int, float]:
    top = max(scores.values(), default=0)
    return {number: score / top for number, score in scores.items() if score > 0}


def _overlap(first: str, second: str) -> float:
    a, b = set(keywords.terms(first)), set(keywords.terms(second))
    return len(a & b) / len(a | b) if a else 0.0
