"""Chooses a run's models and finds their prices, before anything is spent."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from nooa import local
from nooa.unifiedllm.providers import litellm
from nooa_opt.errors import BadInput
from nooa_opt.settings import Settings

_FOR_KEY = {"ANTHROPIC_API_KEY": "anthropic/claude-sonnet-4-5", "OPENAI_API_KEY": "openai/gpt-5-mini"}


@dataclass(frozen=True)
class Models:
    allowed: tuple[str, ...]  # those that candidates may call; the first is the default
    reflector: str | None  # None when there is no model strong enough to rewrite code
    prices: dict[str, tuple[float, float]]  # dollars per token, in and out
    why: str  # how the default was chosen, for the user
    api_base: str | None = None

    @property
    def free(self) -> bool:
        """Whether the agent's calls cost no money, so that the cost axis is tokens."""
        return not any(any(self.prices[model]) for model in self.allowed)

    @property
    def embedded(self) -> bool:
        return local.is_local(self.allowed[0])


def choose_models(settings: Settings, named_in_file: Sequence[str]) -> Models:
    choices = [(settings.model, "from --model"), (tuple(named_in_file), "named in the agent file")]
    choices += [((model,), f"as {key} is set") for key, model in _FOR_KEY.items() if os.environ.get(key)]
    allowed, why = next((choice for choice in choices if choice[0]), (("local",), "as no provider key is set"))
    reflector = settings.reflector or (None if local.is_local(allowed[0]) else allowed[0])
    given = dict(text.rsplit("=", 1) for text in settings.price)
    prices = {model: _price(model, given.get(model)) for model in (*allowed, reflector) if model}
    return Models(allowed, reflector, prices, why, settings.api_base)


def _price(model: str, given: str | None) -> tuple[float, float]:
    if given:
        read, written = (float(part) / 1e6 for part in given.split(","))
        return read, written
    if local.is_local(model):
        return 0.0, 0.0
    listed = litellm().model_cost.get(model) or litellm().model_cost.get(model.partition("/")[2])
    if not listed:
        raise BadInput(f"No price is known for {model}. Give one: --price {model}=IN,OUT (dollars per million tokens).")
    return listed["input_cost_per_token"], listed["output_cost_per_token"]
