"""What can be done with one owner's memories."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, get_args

from nooa.memory import reflection
from nooa.memory.config import MemoryConfig
from nooa.memory.index import Index
from nooa.memory.records import WEIGHTS, Access, Memory, MemoryType, Reflection, Status, number_of
from nooa.memory.references import resolve
from nooa.memory.store import Store

MAX_CONTENT_CHARS = 100_000
QUERY_CHARS = 2_000


class MemoryOperations:
    def __init__(self, agent: Any, config: MemoryConfig) -> None:
        self.agent, self.config = agent, config
        self.owner = config.owner or type(agent).__name__

    @cached_property
    def store(self) -> Store:
        if not self.config.enabled:
            raise RuntimeError("Memory is off: pass MemoryConfig(enabled=True).")
        return Store(self.config.path)

    @cached_property
    def index(self) -> Index:
        return Index(self.store, self.config)

    def remember(
        self,
        content: str,
        *,
        type: str = "info",
        importance: str = "MEDIUM",
        tags: list[str] | None = None,
        title: str | None = None,
        references: list[str] | None = None,
    ) -> str:
        fields = _checked(content=content, type=type, importance=importance, tags=tags or [])
        memory = Memory("", title=title, owner=self.owner, **fields)
        snapshots, vector = self._snapshots(references or []), self.index.embed(memory.text, self.owner)
        with self.store.transaction():
            for old, similarity in self.index.similar(memory, vector):
                is_close = similarity >= self.config.duplicate_similarity or old.content == content
                if is_close and reflection.says_the_same(old, memory):
                    number = old.number
                    self.store.save(reflection.combined(old, memory))
                    self.store.log([number], "reinforce")
                    break
            else:
                number = self.store.add(memory)
            self.store.refer(number, snapshots)
            if self.index.vectors:
                self.index.vectors.put(number, vector)
        return f"m{number}"

    def recall(self, query: str, k: int = 5, owner: str | None = None) -> list[Memory]:
        return self._find("recall", query, k, owner)

    def search(self, query: str, k: int = 5, owner: str | None = None) -> list[Memory]:
        return self._find("search", query, k, owner)

    def get(self, memory_id: str) -> Memory | None:
        """One of this owner's records, archived or not."""
        memory = self.store.get([number_of(memory_id)]).get(number_of(memory_id))
        return memory if memory and memory.owner == self.owner else None

    def update_memory(self, memory_id: str, *, references: list[str] | None = None, **changes: Any) -> bool:
        fields = _checked(**{name: value for name, value in changes.items() if value is not None})
        if not (old := self.get(memory_id)):
            return False
        snapshots, vector = self._snapshots(references or []), self.index.embed(replace(old, **fields).text, self.owner)
        with self.store.transaction():
            if not (old := self.get(memory_id)):  # read again: another writer may have changed it meanwhile
                return False
            self.store.save(replace(old, **fields))
            self.store.log([old.number], "update", ", ".join(fields))
            if references is not None:
                self.store.drop_references(old.number)
                self.store.refer(old.number, snapshots)
            if self.index.vectors:
                self.index.vectors.put(old.number, vector)
        return True

    def forget(self, memory_id: str) -> bool:
        with self.store.transaction():
            if memory := self.get(memory_id):
                self.store.log([memory.number], "forget")
                self.store.delete(memory.number)
        if memory:
            self.store.scrub()
        return memory is not None

    def associate(self, a_id: str, b_id: str, relation: str = "related") -> None:
        source, target = number_of(a_id), number_of(b_id)
        with self.store.transaction():
            found = self.store.get([source, target])
            if missing := [memory_id for memory_id in (a_id, b_id) if number_of(memory_id) not in found]:
                raise ValueError(f"There is no memory {missing[0]!r}.")
            if source == target:
                raise ValueError("A memory cannot be linked to itself.")
            self.store.link(source, target, relation, 1.0)

    def deref(self, ref: str) -> str:
        with suppress(LookupError):
            return resolve(ref, self.agent, self.store)
        snapshot = self.store.snapshot(ref, self.owner)
        return f"[{ref} does not exist]" if snapshot is None else f"[{ref} is gone; when saved it was] {snapshot}"

    def reflect(self, limit: int | None = None) -> Reflection:
        """Merge, link, rescore and archive this owner's records."""
        return reflection.reflect(self.store, self.index, self.config, self.owner, limit)

    def accesses(self, memory_id: str | None = None, *, call_id: str | None = None) -> list[Access]:
        """The access log, oldest first: all of it, one record's, or one agent call's."""
        return self.store.accesses(None if memory_id is None else number_of(memory_id), call_id)

    def _find(self, action: str, query: str, k: int, owner: str | None) -> list[Memory]:
        if not isinstance(query, str) or k < 0:
            raise ValueError("A search takes text as its query, and a k of 0 or more.")
        query = query[:QUERY_CHARS]
        memories = self.index.rank(query, owner or self.owner, k, follow_links=action != "search")
        self.store.log((memory.number for memory in memories), action, "" if action == "show" else query[:200])
        return memories

    def _snapshots(self, references: list[str]) -> dict[str, str]:
        snapshots = {}
        for reference in _listed(references):
            try:
                snapshots[reference] = resolve(reference, self.agent, self.store)
            except LookupError:
                raise ValueError(f"The reference {reference!r} leads to nothing visible.") from None
        return snapshots


def _checked(**fields: Any) -> dict[str, Any]:
    """A record's fields as they are stored, from the way that the tools take them."""
    choices = {"type": get_args(MemoryType), "importance": tuple(WEIGHTS), "status": get_args(Status)}
    for name in choices.keys() & fields.keys():
        matching = [choice for choice in choices[name] if choice.lower() == str(fields[name]).lower()]
        if not matching:
            raise ValueError(f"{name} must be one of {', '.join(choices[name])}, not {fields[name]!r}.")
        fields[name] = WEIGHTS.get(matching[0], matching[0])
    content = fields.get("content", "unchanged")
    if not isinstance(content, str) or not content.strip() or len(content) > MAX_CONTENT_CHARS:
        raise ValueError(f"A memory's content must be text of 1 to {MAX_CONTENT_CHARS:,} characters.")
    if "tags" in fields:
        tags = (" ".join(str(tag).split()) for tag in _listed(fields["tags"]))
        fields["tags"] = list(dict.fromkeys(filter(None, tags)))
    return fields


def _listed(values: str | list[str]) -> list[str]:
    return [values] if isinstance(values, str) else values
