"""The seven tools, as a model reads and calls them."""

from nooa.memory.operations import MemoryOperations
from nooa.memory.records import Importance, Memory, MemoryType, Status


class MemoryToolsMixin:
    # No docstring: it would become the system prompt of an agent that has none.

    _memory_manager: MemoryOperations | None = None

    def remember(
        self,
        content: str,
        *,
        type: MemoryType = "info",
        importance: Importance = "MEDIUM",
        tags: list[str] | None = None,
        title: str | None = None,
        references: list[str] | None = None,
    ) -> str:
        """Save a self-contained note and give its id. References: 'var:NAME', 'context:KEY', 'file:PATH'."""
        return self._memory().remember(
            content, type=type, importance=importance, tags=tags, title=title, references=references
        )

    def recall(self, query: str, k: int = 5, owner: str | None = None) -> list[Memory]:
        """The best matches and what is linked to them. owner='*' takes in other agents' memories."""
        return self._memory().recall(query, k, owner)

    def search(self, query: str, k: int = 5, owner: str | None = None) -> list[Memory]:
        """Like recall, without following links."""
        return self._memory().search(query, k, owner)

    def update_memory(
        self,
        memory_id: str,
        *,
        content: str | None = None,
        importance: Importance | None = None,
        type: str | None = None,
        tags: list[str] | None = None,
        status: Status | None = None,
        references: list[str] | None = None,
    ) -> bool:
        return self._memory().update_memory(
            memory_id,
            content=content,
            importance=importance,
            type=type,
            tags=tags,
            status=status,
            references=references,
        )

    def forget(self, memory_id: str) -> bool:
        return self._memory().forget(memory_id)

    def associate(self, a_id: str, b_id: str, relation: str = "related") -> None:
        """Link two memories, for example with 'causes' or 'derived_from'."""
        self._memory().associate(a_id, b_id, relation)

    def deref(self, ref: str) -> str:
        """The present value of a reference."""
        return self._memory().deref(ref)

    def _memory(self) -> MemoryOperations:
        if self._memory_manager is None:
            raise RuntimeError("Memory is off: call MemoryManager.install(agent, config=MemoryConfig(enabled=True)).")
        return self._memory_manager


class MemoryTools(MemoryToolsMixin):
    """Long-term memory."""

    def __repr__(self) -> str:
        return "MemoryTools()"
