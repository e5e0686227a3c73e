"""One run's journal. Everything is written as it happens, so that a run can be resumed and reviewed."""

import dataclasses
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from nooa_opt.errors import BadInput
from nooa_opt.records import Candidate, Decision, Outcome, Purpose, Rejection, Rollout, Trace
from nooa_opt.store.disk import saving

FORMAT_VERSION = 2
ONE_FILE_VERSION = 1  # until a candidate has more files, so that earlier releases read all that they can apply whole
T = TypeVar("T")

# Large values have tables of their own, so that listing the small ones does not read them.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, body TEXT);
CREATE TABLE events (number INTEGER PRIMARY KEY, kind TEXT, candidate TEXT, brief TEXT);
CREATE INDEX events_by_candidate ON events (candidate);
CREATE TABLE event_bodies (number INTEGER PRIMARY KEY, body BLOB);
CREATE TABLE rollouts (number INTEGER PRIMARY KEY, candidate TEXT, task TEXT, sample INT, body TEXT,
    UNIQUE (candidate, task, sample));
CREATE TABLE traces (number INTEGER PRIMARY KEY, body BLOB);
CREATE TABLE calls (number INTEGER PRIMARY KEY, purpose TEXT, model TEXT, usd REAL, tokens INT);
CREATE TABLE replies (key TEXT PRIMARY KEY, call INT, body BLOB);
CREATE TABLE holds (number INTEGER PRIMARY KEY, usd REAL);
PRAGMA user_version = {ONE_FILE_VERSION};
COMMIT;
"""
_BULKY: dict[str, Any] = {"source": "", "draft": "", "shown": frozenset(), "files": {}}

_adapter: Any = cache(TypeAdapter)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return to_jsonable_python(value, fallback=repr, bytes_mode="base64")


def _dump(value: Any) -> str:
    # Not pydantic's writer, which loses infinities and fails on the lone surrogates that models can send.
    return json.dumps(value, default=_plain, skipkeys=True, separators=(",", ":"))


def _load(kind: type[T], body: str | bytes) -> T:
    try:
        value: T = _adapter(kind).validator.validate_json(body)
    except ValidationError:  # Its quicker parser refuses lone surrogates and deep nesting.
        value = _adapter(kind).validate_python(json.loads(body))
    return value


def _pack(value: Any) -> bytes:
    return zlib.compress(_dump(value).encode(), 1)


class Spending(NamedTuple):
    purpose: Purpose
    model: str
    calls: int
    usd: float
    tokens: int


class Journal:
    def __init__(self, path: Path | str, *, read_only: bool = False) -> None:
        self._place = path or "a temporary file"
        self.closed = False
        self._files: dict[str, Mapping[str, str]] = {}  # of the candidates read so far, which share their texts
        address = f"{Path(path).absolute().as_uri()}?mode=ro" if read_only else path
        with saving(self._place):
            self._db = sqlite3.connect(address, uri=read_only, timeout=30, check_same_thread=False)
            version = self._version()
            if version == 0 and not read_only:
                self._db.executescript(_SCHEMA)
            elif not ONE_FILE_VERSION <= version <= FORMAT_VERSION:
                self.close()
                newer = f"has format {version}, and this nooa-opt reads up to format {FORMAT_VERSION}. Upgrade nooa-opt"
                raise BadInput(f"{path} {newer if version > FORMAT_VERSION else 'is damaged, or is no journal'}.")
            self._db.execute("PRAGMA synchronous = NORMAL")

    @staticmethod
    def temporary() -> "Journal":
        """For work that is no run. SQLite keeps it in a file with no name, so replies do not pile up in memory."""
        return Journal("")

    def _version(self) -> int:
        try:
            return int(self._db.execute("PRAGMA user_version").fetchone()[0])
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            return -1

    def close(self) -> None:
        self.closed = True
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._sound(sqlite3.DatabaseError), saving(self._place), self._db:
            yield self._db

    def damaged(self, cause: object) -> BadInput:
        return BadInput(f"{self._place} is damaged ({cause}). Restore it, or delete its folder. Other runs are fine.")

    @contextmanager
    def _sound(self, *signs: type[Exception]) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except signs as error:
            raise self.damaged(str(error).partition("\n")[0]) from error

    def _reading(self) -> AbstractContextManager[None]:
        return self._sound(sqlite3.DatabaseError, zlib.error, ValueError, TypeError)

    def set_fact(self, name: str, value: Any) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", (name, _dump(value)))

    def forget_fact(self, name: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM facts WHERE name = ?", (name,))

    def fact(self, name: str, kind: type[T]) -> T | None:
        with self._reading():
            row = self._db.execute("SELECT body FROM facts WHERE name = ?", (name,)).fetchone()
            return _load(kind, row[0]) if row else None

    def outcome(self) -> Outcome | None:
        return self.fact("outcome", Outcome)

    def record(self, event: Candidate | Decision | Rejection) -> None:
        """Of a candidate's other files, only those that differ from its first parent's are written."""
        files = event.files if isinstance(event, Candidate) else {}
        if isinstance(event, Candidate) and files:
            inherited = self._files_of(event.parents)
            event = dataclasses.replace(event, files={x: text for x, text in files.items() if text != inherited.get(x)})
        brief = {name: _BULKY.get(name, value) for name, value in _plain(event).items()}
        row = (type(event).__name__, event.id if isinstance(event, Candidate) else None, _dump(brief))
        with self._transaction() as db:
            number = db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?)", row).lastrowid
            db.execute("INSERT INTO event_bodies VALUES (?, ?)", (number, _pack(event)))
            if files:
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        if isinstance(event, Candidate) and files:
            self._files[event.id] = files

    def events(self, *kinds: type[T], brief: bool = False) -> list[T]:
        """The events of these kinds, oldest first. Brief ones have no `source`, `files`, `draft` or `shown`."""
        named = {kind.__name__: kind for kind in kinds}
        columns = "brief FROM events" if brief else "body FROM events JOIN event_bodies USING (number)"
        query = f"SELECT kind, {columns} WHERE kind IN ({', '.join('?' * len(named))}) ORDER BY number"
        with self._reading():
            rows = self._db.execute(query, list(named))
            events = [_load(named[kind], body if brief else zlib.decompress(body)) for kind, body in rows]
        return cast(list[T], [self._whole(x) if isinstance(x, Candidate) and not brief else x for x in events])

    def candidate(self, name: str) -> Candidate | None:
        return self._whole(stored) if (stored := self._stored(name)) else None

    def _whole(self, stored: Candidate) -> Candidate:
        if stored.id not in self._files:
            self._files[stored.id] = {**self._files_of(stored.parents), **stored.files}
        return dataclasses.replace(stored, files=self._files[stored.id])

    def _files_of(self, parents: tuple[str, ...]) -> Mapping[str, str]:
        """The first one's. A line may be too long for recursion, so it is read from its oldest unknown member."""
        if not parents or self._version() == ONE_FILE_VERSION:
            return {}
        line: dict[str, Candidate] = {}
        names = parents
        while names and names[0] not in self._files:
            if names[0] in line or not (stored := self._stored(names[0])):
                raise self.damaged(f"an ancestor of {parents[0]} is missing")
            line[stored.id], names = stored, stored.parents
        for stored in reversed(line.values()):
            self._whole(stored)
        return self._files[parents[0]]

    def _stored(self, name: str) -> Candidate | None:
        query = "SELECT body FROM events JOIN event_bodies USING (number) WHERE candidate = ? ORDER BY number DESC"
        with self._reading():
            row = self._db.execute(query, (name,)).fetchone()
            return _load(Candidate, zlib.decompress(row[0])) if row else None

    def record_rollout(self, rollout: Rollout, trace: Trace) -> None:
        query = "INSERT INTO rollouts VALUES (NULL, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"
        row = (rollout.candidate, rollout.task, rollout.sample, _dump(rollout))
        with self._transaction() as db:
            [(number,)] = db.execute(f"{query} RETURNING number", row)
            db.execute("REPLACE INTO traces VALUES (?, ?)", (number, _pack(trace)))

    def rollouts(self, candidate: str | None = None) -> list[Rollout]:
        """One candidate's rollouts or all of them, oldest first."""
        where, values = ("WHERE candidate = ?", [candidate]) if candidate else ("", [])
        with self._reading():
            rows = self._db.execute(f"SELECT body FROM rollouts {where} ORDER BY number", values)
            return [_load(Rollout, body) for (body,) in rows]

    def rollout_count(self) -> int:
        with self._reading():
            return int(self._db.execute("SELECT count(*) FROM rollouts").fetchone()[0])

    def trace(self, rollout: Rollout) -> Trace:
        query = "SELECT traces.body FROM rollouts JOIN traces USING (number) WHERE (candidate, task, sample) = (?,?,?)"
        with self._reading():
            (body,) = self._db.execute(query, (rollout.candidate, rollout.task, rollout.sample)).fetchone()
            return _load(Trace, zlib.decompress(body))

    def traces(self, candidate: str) -> Iterator[Trace]:
        """In the order of `rollouts`."""
        query = "SELECT traces.body FROM rollouts JOIN traces USING (number) WHERE candidate = ? ORDER BY number"
        with self._reading():
            yield from (_load(Trace, zlib.decompress(body)) for (body,) in self._db.execute(query, (candidate,)))

    def hold(self, usd: float) -> int | None:
        """Notes the most that a call can cost before it is sent, in case its bill never arrives."""
        with self._transaction() as db:
            return db.execute("INSERT INTO holds VALUES (NULL, ?)", (usd,)).lastrowid

    def release(self, hold: int | None) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM holds WHERE number = ?", (hold,))

    def held_usd(self) -> float:
        """The most that providers can have charged for calls whose replies have not come."""
        with self._reading():
            return float(self._db.execute("SELECT total(usd) FROM holds").fetchone()[0])

    def record_call(
        self,
        key: str | None,
        purpose: Purpose,
        model: str,
        usd: float,
        tokens: int,
        reply: Any,
        hold: int | None = None,
    ) -> None:
        """Puts a call's bill in place of its hold. With no key, the reply is not kept for replay."""
        with self._transaction() as db:
            number = db.execute("INSERT INTO calls VALUES (NULL, ?, ?, ?, ?)", (purpose, model, usd, tokens)).lastrowid
            db.execute("DELETE FROM holds WHERE number = ?", (hold,))
            if key:
                db.execute("REPLACE INTO replies VALUES (?, ?, ?)", (key, number, _pack(reply)))

    def call(self, key: str) -> tuple[Any, float, int] | None:
        """A stored reply, with its dollars and tokens."""
        query = "SELECT body, usd, tokens FROM replies JOIN calls ON call = number WHERE key = ?"
        with self._reading():
            row = self._db.execute(query, (key,)).fetchone()
            return (json.loads(zlib.decompress(row[0])), row[1], row[2]) if row else None

    def spending(self) -> list[Spending]:
        """All that was really paid for, by purpose and model."""
        query = "SELECT purpose, model, count(*), total(usd), sum(tokens) FROM calls GROUP BY purpose, model"
        with self._reading():
            return [Spending(*row) for row in self._db.execute(query)]
