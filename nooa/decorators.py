"""Turns a function whose body is `...` into a call to a model."""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from nooa.strategies import CodeActStrategy
from nooa.strategies.base import Call, Strategy
from nooa.unifiedllm import UnifiedLLM


def is_model_driven(function: Callable[..., Any]) -> bool:
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    return ast.unparse(definition.body[-1]) == "..."


def strategy(strategy_instance: Strategy | None = None, *, llm: UnifiedLLM | None = None) -> Callable[[Any], Any]:
    """Choose how a model runs this method, and which model does."""
    chosen = strategy_instance or CodeActStrategy()

    def decorate(function: Any) -> Any:
        if not is_model_driven(function):
            return function

        @functools.wraps(function)
        async def run(agent: Any, *args: Any, **kwargs: Any) -> Any:
            bound = inspect.signature(function).bind(agent, *args, **kwargs)
            bound.apply_defaults()
            arguments = dict(list(bound.arguments.items())[1:])
            return await chosen.run(Call(agent, function, arguments, llm or agent.llm))

        run.__strategy__ = chosen  # type: ignore[attr-defined]
        return run

    return decorate
