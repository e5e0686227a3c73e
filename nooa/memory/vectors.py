"""Nearest neighbours: the signs of all vectors are compared in memory, then a shortlist exactly."""

import binascii
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nooa.memory.embedding import Embedder, EmbeddingError
from nooa.memory.store import FINDABLE, Store

Vector = NDArray[np.float32]

_SHORTLIST = 500
_BATCH = 64
_EMBEDDED_CHARS = 8_000  # within the window of hosted models; keywords still cover the rest


@dataclass
class _Signs:
    """One owner's vectors, up to a point in the file's sequence. Each row of `words` has 64 signs of every record."""

    sequence: int = 0
    numbers: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    words: NDArray[np.uint64] | None = None


class Vectors:
    def __init__(self, store: Store, embedder: Embedder) -> None:
        self._store, self._embedder = store, embedder
        self._signs: dict[str, _Signs] = {}
        self._embedded_up_to: dict[str, int] = {}

    def embed(self, texts: list[str]) -> Vector:
        vectors = np.asarray(self._embedder.embed([text[:_EMBEDDED_CHARS] for text in texts]), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise EmbeddingError(f"{self._embedder.name} must give one list of finite numbers for each text.")
        unit: Vector = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        return unit

    def put(self, number: int, vector: Vector) -> None:
        self._store.query(
            "INSERT OR REPLACE INTO vectors (memory, model, signs, vector)"
            " SELECT id, ?, ?, ? FROM memories WHERE id = ?",
            *(self._embedder.name, _signs_of(vector), vector.astype("<f2").tobytes(), number),
        )

    def catch_up(self, owner: str) -> None:
        """Embed the records that were written without this model."""
        [(newest,)] = self._store.query("SELECT coalesce(max(id), 0) FROM memories")
        missing = self._missing(owner)
        for start in range(0, len(missing), _BATCH):
            memories = self._store.get(missing[start : start + _BATCH])
            vectors = self.embed([memory.text for memory in memories.values()])
            with self._store.transaction():
                for number, vector in zip(memories, vectors, strict=True):
                    self.put(number, vector)
        self._embedded_up_to[owner] = newest

    def stored(self, number: int) -> Vector | None:
        rows = self._store.query(
            "SELECT vector FROM vectors WHERE memory = ? AND model = ?", number, self._embedder.name
        )
        return np.frombuffer(rows[0][0], "<f2").astype(np.float32) if rows else None

    def search(self, vector: Vector, owner: str, limit: int, also: Iterable[int]) -> dict[int, float]:
        """Cosines of the nearest records, and of those in `also`."""
        signs, wanted, size = self._load(owner), set(also), max(_SHORTLIST, 4 * limit)
        if signs.words is None:
            return {}
        query = np.frombuffer(_signs_of(vector), np.uint64)
        if len(query) != len(signs.words):
            raise EmbeddingError(f"{self._embedder.name} now gives vectors of another size than the stored ones.")
        distances = np.bitwise_count(signs.words ^ query[:, None]).sum(axis=0, dtype=np.int32)
        while True:  # deleted and archived records stay among the signs, and may crowd a shortlist
            is_all = size >= len(distances)
            shortlist = signs.numbers if is_all else signs.numbers[np.argpartition(distances, size)[:size]]
            cosines = self._cosines(vector, wanted.union(shortlist.tolist()), owner)
            if is_all or len(cosines) >= len(wanted) + 2 * limit:
                break
            size *= 4
        ranked = sorted(cosines, key=cosines.__getitem__, reverse=True)
        return {number: cosines[number] for place, number in enumerate(ranked) if place < limit or number in wanted}

    def _missing(self, owner: str) -> list[int]:
        """The records with no vector, among those that are new since the last catching up."""
        known, model = self._embedded_up_to.get(owner, 0), self._embedder.name
        # Counting is far quicker than going through the whole file, and mostly shows that none is missing.
        counts_agree = "SELECT (SELECT count(*) FROM memories) = (SELECT count(*) FROM vectors WHERE model = ?)"
        if not known and self._store.query(counts_agree, model) == [(True,)]:
            return []
        rows = self._store.query(
            f"SELECT id FROM memories m WHERE id > :known AND {FINDABLE}"
            " AND NOT EXISTS (SELECT 1 FROM vectors WHERE memory = m.id AND model = :model)",
            known=known,
            owner=owner,
            model=model,
        )
        return [number for (number,) in rows]

    def _cosines(self, vector: Vector, numbers: set[int], owner: str) -> dict[int, float]:
        rows = self._store.query(
            "SELECT m.id, vector FROM json_each(:numbers) CROSS JOIN memories m ON m.id = value"
            f" CROSS JOIN vectors ON memory = m.id AND model = :model WHERE {FINDABLE}",
            numbers=json.dumps(sorted(numbers)),
            model=self._embedder.name,
            owner=owner,
        )
        matrix = np.frombuffer(b"".join(blob for _, blob in rows), "<f2").reshape(len(rows), len(vector))
        cosines = np.einsum("ij,j->i", matrix.astype(np.float32), vector)
        return dict(zip((number for number, _ in rows), cosines.tolist(), strict=True))

    def _load(self, owner: str) -> _Signs:
        with self._store.lock:
            signs = self._signs.setdefault(owner, _Signs())
            # One row for all, as a Python object for each costs more than the scan. SQLite 3.35 joins only text.
            [(latest, listed, in_hex)] = self._store.query(
                "SELECT max(sequence), group_concat(memory), group_concat(hex(signs), '')"
                " FROM vectors CROSS JOIN memories m ON m.id = memory"
                " WHERE sequence > :known AND model = :model AND :owner IN (m.owner, '*')",
                known=signs.sequence,
                model=self._embedder.name,
                owner=owner,
            )
            if latest:
                numbers = np.fromstring(listed, np.int64, sep=",")
                words = np.frombuffer(binascii.unhexlify(in_hex), np.uint64).reshape(len(numbers), -1).T
                words = np.ascontiguousarray(words if signs.words is None else np.hstack([signs.words, words]))
                signs = self._signs[owner] = _Signs(latest, np.append(signs.numbers, numbers), words)
            return signs


def _signs_of(vector: Vector) -> bytes:
    packed = np.packbits(vector > 0).tobytes()
    return packed + bytes(-len(packed) % 8)
