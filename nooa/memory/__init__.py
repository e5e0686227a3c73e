"""Long-term memory for any agent, in one SQLite file."""

from nooa.memory.config import MemoryConfig
from nooa.memory.manager import MemoryManager
from nooa.memory.records import Access, Memory, MemoryFileError, Reflection
from nooa.memory.tools import MemoryToolsMixin

__all__ = ["Access", "Memory", "MemoryConfig", "MemoryFileError", "MemoryManager", "MemoryToolsMixin", "Reflection"]
