"""A runtime for agents written as Python classes: a method whose body is `...` is run by a model."""

from nooa.agent import Agent
from nooa.decorators import strategy
from nooa.errors import GenerationError, InvariantError
from nooa.strategies import CodeActStrategy, PredictStrategy
from nooa.unifiedllm import LLMResponse

__all__ = [
    "Agent",
    "CodeActStrategy",
    "GenerationError",
    "InvariantError",
    "LLMResponse",
    "PredictStrategy",
    "strategy",
]
