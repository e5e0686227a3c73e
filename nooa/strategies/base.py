"""What every strategy is given."""

import inspect
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nooa.unifiedllm import LLMResponse, UnifiedLLM


@dataclass
class Call:
    """One call of a model-driven method."""

    agent: Any
    function: Callable[..., Any]
    arguments: dict[str, Any]
    llm: UnifiedLLM

    @cached_property
    def return_type(self) -> Any:
        return typing.get_type_hints(self.function, include_extras=True)["return"]

    @property
    def docstring(self) -> str:
        return inspect.getdoc(self.function) or ""

    def say(self, role: str, content: str, **extra: Any) -> None:
        self.agent._history.append({"role": role, "content": content, **extra})

    async def ask(self, guide: str = "", **options: Any) -> LLMResponse:
        system = {"role": "system", "content": f"{inspect.getdoc(self.agent)}\n\n{guide}".strip()}
        response = await self.llm.acall([system, *self.agent._history], **options)
        self.agent._history.append(response.assistant_message)
        return response


class Strategy(ABC):
    @abstractmethod
    async def run(self, call: Call) -> Any:
        """Produce the call's result."""
