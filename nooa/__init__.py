"""A runtime for agents written as Python classes: a method whose body is `...` is run by a model."""

from nooa.agent import Agent
from nooa.agentdoc import hidden, spec
from nooa.context_blocks import Context, DynamicContext
from nooa.decorators import no_trace, strategy
from nooa.errors import GenerationError, InvariantError
from nooa.events import EventQuery
from nooa.media import Audio, File, Image, Media, Video
from nooa.skill import Skill, TextSkill
from nooa.strategies import CodeActStrategy, PredictStrategy
from nooa.unifiedllm import LLMResponse

__all__ = [
    "Agent",
    "Audio",
    "CodeActStrategy",
    "Context",
    "DynamicContext",
    "EventQuery",
    "File",
    "GenerationError",
    "Image",
    "InvariantError",
    "LLMResponse",
    "Media",
    "PredictStrategy",
    "Skill",
    "TextSkill",
    "Video",
    "hidden",
    "no_trace",
    "spec",
    "strategy",
]
