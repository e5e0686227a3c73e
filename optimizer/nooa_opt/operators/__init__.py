"""The ways of proposing a rewrite."""

from nooa_opt.operators.base import Operator, Situation
from nooa_opt.operators.examples import Examples
from nooa_opt.operators.reflect import Reflect
from nooa_opt.settings import Settings

__all__ = ["Operator", "Situation", "choose_operators"]


def choose_operators(settings: Settings) -> list[Operator]:
    return [Reflect(), Examples()]
