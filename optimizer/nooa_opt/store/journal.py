"""One run's journal. Everything is written as it happens, so that a run can be resumed and reviewed."""

import sqlite3
import zlib
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from nooa_opt.records import Candidate, Decision, Outcome, Purpose, Rejection, Rollout, Trace

FORMAT_VERSION = 1
T = TypeVar("T")

_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, kind TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS rollouts (candidate TEXT, task TEXT, sample INT, body BLOB, trace BLOB,
    PRIMARY KEY (candidate, task, sample));
CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, purpose TEXT, model TEXT, usd REAL, tokens INT, reply BLOB);
"""

_adapter: Any = cache(TypeAdapter)


def _dump(value: Any) -> bytes:
    return bytes(_adapter(type(value)).dump_json(value))


def _load(kind: type[T], body: bytes) -> T:
    value: T = _adapter(kind).validate_json(body)
    return value


class Journal:
    def __init__(self, path: Path | str) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript(
            f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA user_version={FORMAT_VERSION};{_SCHEMA}"
        )

    def close(self) -> None:
        self._db.close()

    def set_fact(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, _dump(value)))

    def fact(self, name: str, kind: type[T]) -> T | None:
        row = self._db.execute("SELECT body FROM facts WHERE name = ?", (name,)).fetchone()
        return _load(kind, row[0]) if row else None

    def outcome(self) -> Outcome | None:
        return self.fact("outcome", Outcome)

    def record(self, event: Candidate | Decision | Rejection) -> None:
        self._db.execute("INSERT INTO events (kind, body) VALUES (?, ?)", (type(event).__name__, _dump(event)))

    def events(self, *kinds: type[T]) -> list[T]:
        """The events of these kinds, oldest first."""
        named = {kind.__name__: kind for kind in kinds}
        rows = self._db.execute("SELECT kind, body FROM events ORDER BY number")
        return [_load(named[kind], body) for kind, body in rows if kind in named]

    def record_rollout(self, rollout: Rollout, trace: Trace) -> None:
        row = (rollout.candidate, rollout.task, rollout.sample, _dump(rollout), zlib.compress(_dump(trace), 1))
        self._db.execute("REPLACE INTO rollouts VALUES (?, ?, ?, ?, ?)", row)

    def rollouts(self, candidate: str | None = None) -> list[Rollout]:
        where, values = ("WHERE candidate = ?", [candidate]) if candidate else ("", [])
        rows = self._db.execute(f"SELECT body FROM rollouts {where} ORDER BY rowid", values)
        return [_load(Rollout, body) for (body,) in rows]

    def trace(self, rollout: Rollout) -> Trace:
        query = "SELECT trace FROM rollouts WHERE candidate = ? AND task = ? AND sample = ?"
        (body,) = self._db.execute(query, (rollout.candidate, rollout.task, rollout.sample)).fetchone()
        return _load(Trace, zlib.decompress(body))

    def record_call(self, key: str, purpose: Purpose, model: str, usd: float, tokens: int, reply: Any) -> None:
        self._db.execute(
            "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?)", (key, purpose, model, usd, tokens, _dump(reply))
        )

    def call(self, key: str) -> tuple[dict[str, Any], float, int] | None:
        """A stored reply, with its dollars and tokens."""
        row = self._db.execute("SELECT reply, usd, tokens FROM calls WHERE key = ?", (key,)).fetchone()
        return (_load(dict, row[0]), row[1], row[2]) if row else None

    def spending(self) -> list[tuple[Purpose, str, int, float, int]]:
        """Purpose, model, calls, dollars and tokens of all that was really paid for."""
        query = "SELECT purpose, model, count(*), total(usd), sum(tokens) FROM calls GROUP BY purpose, model"
        return self._db.execute(query).fetchall()
