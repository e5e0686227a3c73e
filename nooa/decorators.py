"""Turns a function whose body ends in `...` into a call to a model."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from nooa.common.source import prelude_of
from nooa.config import TruncationConfig
from nooa.context_blocks import ScopedContext
from nooa.errors import require_kind
from nooa.invocation.dispatch import Plan, model_driven, ordinary
from nooa.prompting.examples import Example
from nooa.prompting.methods import Method
from nooa.strategies import CodeActStrategy, Strategy
from nooa.tracing import no_trace
from nooa.unifiedllm.client import UnifiedLLM, as_client

__all__ = ["no_trace", "strategy"]

F = TypeVar("F", bound=Callable[..., Any])


def strategy(
    strategy_instance: Strategy | None = None,
    context: Mapping[str, Any] | ScopedContext | None = None,
    *,
    llm: UnifiedLLM | Callable[[Any], UnifiedLLM] | None = None,
    truncation: TruncationConfig | None = None,
    examples: Callable[..., Sequence[Example]] | None = None,
) -> Callable[[F], F]:
    """Choose how a model runs this function, with what context, and which model does.

    `examples` takes a call's arguments by name, and gives worked examples to show after those in the docstring.
    """
    if not isinstance(strategy_instance, Strategy | None):
        raise TypeError("strategy takes an instance, as in `@strategy(PredictStrategy())` or `@strategy()`.")
    if llm is not None and not callable(llm):
        as_client(llm)
    require_kind("truncation", truncation, TruncationConfig)
    if examples is not None and not callable(examples):
        raise TypeError("examples takes a function, as in `examples=EXAMPLES.nearest`.")
    scope = context if isinstance(context, ScopedContext | None) else ScopedContext(context)
    plan = Plan(strategy_instance or CodeActStrategy(), scope, llm, truncation, examples)

    def decorate(function: F) -> F:
        if hasattr(function, "__strategy__"):
            raise ValueError(f"{function.__qualname__} has @strategy twice. Keep one.")
        if not inspect.isfunction(inspect.unwrap(function)) or isinstance(function, staticmethod | classmethod):
            raise TypeError(f"@strategy goes directly on a function, not on a {type(function).__name__}.")
        wrapper = implement(function, plan)
        wrapper.__strategy__ = plan.strategy  # type: ignore[attr-defined]
        return cast(F, wrapper)

    return decorate


def implement(function: Callable[..., Any], plan: Plan) -> Callable[..., Any]:
    """Hand a `...` function to a model. Any other runs as Python, with the plan's context for the calls it makes."""
    inner = inspect.unwrap(function)
    prelude = prelude_of(inner)
    if prelude is None:
        return ordinary(function, plan.scope)
    method = Method(inner, prelude)
    if plan.llm_depends_on_agent and not method.takes_self:
        raise TypeError(f"{method.name} has no `self`, so its llm= must be a client and not a function.")
    wrapper = model_driven(method, plan)
    return wrapper if inner is function else _beneath_decorators(function, inner, wrapper)


def _beneath_decorators(outer: Any, inner: Any, replacement: Any) -> Any:
    """Make the author's own decorators call `replacement` where they would have called the empty function."""
    layer = outer
    while layer.__wrapped__ is not inner:
        layer = layer.__wrapped__
    closed = inspect.getclosurevars(layer).nonlocals if inspect.isfunction(layer) else {}
    names = [name for name, value in closed.items() if value is inner]
    if not names:
        raise TypeError(f"Put `@strategy()` directly above `def {inner.__name__}`, beneath its other decorators.")
    for name in names:
        layer.__closure__[layer.__code__.co_freevars.index(name)].cell_contents = replacement
    outer.__method__, outer.__plan__, outer.__doc__ = replacement.__method__, replacement.__plan__, replacement.__doc__
    return outer
