"""The settings of an agent's memory."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

Embed = Callable[[list[str]], Sequence[Sequence[float]]]


class MemoryConfig(BaseModel, frozen=True, extra="forbid"):
    enabled: bool = False
    path: Path = Path(".nooa/memory/memory.sqlite")
    owner: str | None = None

    embedding: str | Embed | None = "auto"
    embedding_options: dict[str, Any] = Field(default={}, repr=False)

    semantic_weight: float = Field(default=0.7, ge=0, le=1)
    recency_weight: float = Field(default=0.5, ge=0)
    importance_weight: float = Field(default=0.5, ge=0)
    spread_weight: float = Field(default=0.3, ge=0)

    auto_recall: int = Field(default=5, ge=0)
    auto_recall_chars: int = Field(default=2000, ge=100)
    auto_reflect: bool = True

    duplicate_similarity: float = Field(default=0.92, gt=0)
    merge_similarity: float = Field(default=0.95, gt=0)
    link_similarity: float = Field(default=0.8, gt=0)
    half_life_hours: float = Field(default=336, gt=0)
