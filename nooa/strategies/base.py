"""The base class of strategies."""

from abc import ABC, abstractmethod
from typing import Any

from nooa.call import Call
from nooa.config import StrategyConfig
from nooa.errors import GenerationError, ValidationError
from nooa.strategy_validation import check_conditions


class Strategy(ABC):
    """A way for a model to run a method. Subclass it and write `run`. One instance serves many calls at once."""

    config = StrategyConfig.model_construct()

    def __init__(self, config: StrategyConfig | None = None) -> None:
        expected = type(self.config)
        if not isinstance(config, expected | None):
            raise TypeError(f"{type(self).__name__} takes a {expected.__name__}, not {type(config).__name__}.")
        self.config = config or self.config

    @abstractmethod
    async def run(self, call: Call) -> Any:
        """Produce the result: `call.begin` states the task, `call.ask` asks, and `call.accept` validates."""

    async def execute(self, call: Call) -> Any:
        """`run`, between the conditions. No result leaves unchecked, even if `run` never checks it."""
        check_conditions(self.config.preconditions, call.agent, call)
        result = await self.run(call)
        try:
            return result if result is call.accepted else call.accept(result)
        except ValidationError as error:
            raise GenerationError(f"{call.method_name}: {error}") from error
