"""The base class of agents."""

import inspect
from typing import Any, ClassVar

from nooa.decorators import is_model_driven, strategy
from nooa.unifiedllm.client import UnifiedLLM, inherited_llm


class Agent:
    """You are a careful assistant."""

    _class_llm: ClassVar[UnifiedLLM | None] = None

    def __init_subclass__(cls, llm: UnifiedLLM | None = None) -> None:
        if llm is not None:
            cls._class_llm = llm
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not hasattr(member, "__strategy__") and is_model_driven(member):
                setattr(cls, name, strategy()(member))

    def __init__(self, llm: UnifiedLLM | None = None) -> None:
        chosen = llm or self._class_llm or inherited_llm.get()
        if chosen is None:
            raise ValueError(f"{type(self).__name__} has no model: pass llm= to the class or its constructor.")
        self.llm = chosen
        self._history: list[dict[str, Any]] = []
