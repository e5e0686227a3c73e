"""A runtime for agents written as Python classes: a method whose body is `...` is run by a model."""

from nooa.agent import Agent
from nooa.agentdoc import hidden, spec
from nooa.cells.namespace import offer as _offer_to_cells
from nooa.context_blocks import Context, DynamicContext
from nooa.decorators import no_trace, strategy
from nooa.errors import (
    DynamicMethodAdditionError,
    GenerationError,
    InvariantError,
    NemoOOAgentsError,
    NemoOOAgentsRuntimeError,
    RestrictedCodeError,
    ValidationError,
)
from nooa.events import EventQuery
from nooa.invocation.dry_run import print_prompt
from nooa.media import Audio, File, Image, Media, Video
from nooa.skill import Skill, TextSkill
from nooa.strategies import CodeActStrategy, PredictStrategy
from nooa.strategy_validation import MethodPostcondition, MethodPrecondition
from nooa.unifiedllm import LLMResponse

__all__ = [
    "Agent",
    "Audio",
    "CodeActStrategy",
    "Context",
    "DynamicContext",
    "DynamicMethodAdditionError",
    "EventQuery",
    "File",
    "GenerationError",
    "Image",
    "InvariantError",
    "LLMResponse",
    "Media",
    "MethodPostcondition",
    "MethodPrecondition",
    "NemoOOAgentsError",
    "NemoOOAgentsRuntimeError",
    "PredictStrategy",
    "RestrictedCodeError",
    "Skill",
    "TextSkill",
    "ValidationError",
    "Video",
    "hidden",
    "no_trace",
    "print_prompt",
    "spec",
    "strategy",
]

_offer_to_cells(Agent, strategy, PredictStrategy, CodeActStrategy)
